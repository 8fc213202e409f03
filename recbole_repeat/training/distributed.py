"""Shares a run among the processes that `torchrun` starts. A lone process is a team of one."""

import atexit
import gc
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self, TypeVar

import torch
from recbole.data.interaction import Interaction
from torch import Tensor, nn
from torch import distributed as dist
from torch.nn.parallel import DistributedDataParallel

from dataset_atomic import InputError
from recbole_repeat.models.base import ClickModel, SelfFittingModel
from recbole_repeat.training.optimizer import make_gradient_dense

T = TypeVar("T")
Loss = Callable[[Interaction, Tensor], Tensor]

# What makes a model's loss on a batch more than the sum of its losses on the parts.
NEEDS_WHOLE_BATCH = {
    "BERT4Rec": "its loss is a mean over the whole batch's masked clicks",
    "CSRM": "its memory holds the latest sessions of whole batches",
    "FEARec": "its attention takes a mean over the whole batch",
}


@dataclass(frozen=True)
class Team:
    """This process's place. Every process must make the same calls, in the same order."""

    size: int = 1
    rank: int = 0
    local_rank: int = 0  # on its own machine

    @classmethod
    def launched(cls) -> Self:
        if not dist.is_torchelastic_launched():
            return cls()
        return cls(*(int(os.environ[name]) for name in ("WORLD_SIZE", "RANK", "LOCAL_RANK")))

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @contextmanager
    def connected(self) -> Iterator[None]:
        if self.size > 1 and not dist.is_initialized():  # it stays open for a script's next run
            # PyTorch would import this later, and its default arguments would then hold the group.
            import_module("torch.distributed.nn")
            dist.init_process_group("gloo")
            atexit.register(_disconnect)
        try:
            yield
        except RuntimeError as error:
            if self.size == 1 or "gloo/transport" not in str(error):
                raise
            raise ConnectionError(
                f"process {self.rank} lost contact with another: "
                "run the command again with --resume and --output"
            ) from error

    def lead(self, task: Callable[..., T], *arguments: Any) -> T:
        """The first process does the task, and all get its result or its fault."""
        outcome: list[Any] = [None]
        if self.leads:
            try:
                outcome = [task(*arguments)]
            except (InputError, OSError) as error:
                outcome = [error]
        if self.size > 1:
            dist.broadcast_object_list(outcome)
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]

    def gather(self, value: T) -> list[T]:
        """Every process's value, in the order of their ranks."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def share(self, work: Sequence[T]) -> Sequence[T]:
        """This process's stretch, which may be empty."""
        return work[len(work) * self.rank // self.size : len(work) * (self.rank + 1) // self.size]

    def require_same(self, what: str, value: Any) -> None:
        first, *others = self.gather(value)
        for rank, other in enumerate(others, start=1):
            if other != first:
                raise InputError(f"processes 0 and {rank} must have the same {what}")

    def check_model(self, kind: type[ClickModel]) -> None:
        fits_itself = issubclass(kind, SelfFittingModel) and "it has no training steps to share"
        if self.size > 1 and (cause := fits_itself or NEEDS_WHOLE_BATCH.get(kind.__name__)):
            raise InputError(f"run {kind.__name__} without torchrun: {cause}")

    def own_settings(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Each process has a GPU to itself, and only the first reports."""
        if self.leads:
            return dict(settings)
        gpu_id = settings["gpu_id"] and str(int(settings["gpu_id"]) + self.local_rank)
        return {**settings, "show_progress": False, "log_wandb": False, "gpu_id": gpu_id}

    def shared_loss(self, model: ClickModel, device: torch.device) -> Loss:
        """This process's part of a batch's loss. Its backward pass gives the whole gradient."""
        # Such a table's gradient is dense in the end. A CPU adds sparse lookups to it sooner,
        # but a replica takes their flag to mean that the sum is sparse too.
        if table := model.fully_scored_table():
            table.sparse = self.size == 1 and device.type == "cpu"
            # A model with a loss of its own may only look rows up.
            table.weight.register_post_accumulate_grad_hook(make_gradient_dense)
        if self.size == 1:
            return model.calculate_loss
        group = None
        if device.type == "cuda":
            torch.cuda.set_device(device)
            group = dist.new_group(backend="nccl")
        replica = DistributedDataParallel(
            _PartOfLoss(model, self),
            process_group=group,
            find_unused_parameters=True,  # some models and variants have them
            forward_sync_buffers=False,  # training changes none
        )
        replica.register_comm_hook(group, _add_gradients)
        return replica


ALONE = Team()


def _disconnect() -> None:
    """Ends gloo's threads. One that still drops a tensor as Python exits aborts the process."""
    gc.collect()  # a finished run's replica holds on to the group
    dist.destroy_process_group()


class _PartOfLoss(nn.Module):
    def __init__(self, model: ClickModel, team: Team) -> None:
        super().__init__()
        self.model, self.team = model, team
        # PyTorch warns when it has looked for unused parameters and found none.
        self.unused = nn.Parameter(next(model.parameters()).new_zeros(1))

    def forward(self, batch: Interaction, weights: Tensor) -> Tensor:
        rows = self.team.share(range(len(batch)))
        # A process that is left without rows must still step: it takes one, at no weight.
        taken = list(rows) or [0]
        return self.model.calculate_loss(batch[taken], weights[taken]) * (len(rows) / len(batch))


def _add_gradients(group: Any, bucket: dist.GradBucket) -> torch.futures.Future[Tensor]:
    """Sparse gradients go through the default group, gloo, since NCCL cannot add them."""
    gradients = bucket.buffer()
    work = dist.all_reduce(gradients, group=None if gradients.is_sparse else group, async_op=True)
    return work.get_future().then(lambda future: future.value()[0])
