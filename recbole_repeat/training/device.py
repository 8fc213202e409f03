"""What a device can do, and what to say when it runs out of memory."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from dataset_atomic import InputError


def suits_mixed_precision(model: nn.Module, device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32, so mixed precision needs it in hardware."""
    if any(getattr(module, "needs_float32", False) for module in model.modules()):
        return False
    if device.type == "cuda":
        # Autocast runs cuDNN's recurrent layers in float16, in which small gradients vanish.
        is_recurrent = any(isinstance(module, nn.RNNBase) for module in model.modules())
        return torch.cuda.get_device_capability(device) >= (8, 0) and not is_recurrent
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


@contextmanager
def explaining_full_memory(advice: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(f"the GPU ran out of memory: {advice}, or pass --use_gpu=false") from error
