"""Scores through ONNX Runtime. For one session, PyTorch spends most of its time between steps."""

import numpy as np
import torch

from dataset_atomic import InputError
from recbole_repeat.serving.export import Exported, to_onnx
from recbole_repeat.serving.extras import require_extra
from recbole_repeat.serving.stored_run import StoredRun

COMPILED_TOP = 32  # a longer list is ranked from the scores, which is a little slower


class CompiledModel:
    def __init__(self, run: StoredRun) -> None:
        require_extra("export", "onnx", "onnxscript", "onnxruntime")
        import onnxruntime

        if not run.model.is_exportable:
            raise InputError(f"compile needs RNMSR or PEN4Rec, and this is {run.plan.model}")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        content = to_onnx(Exported(run.model, run.click_counts, COMPILED_TOP))
        self.runtime = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])

    def __call__(self, item_lists: np.ndarray) -> list[np.ndarray]:
        """The best items [B, k], their scores, and every item's score [B, item_num]."""
        width = max(item_lists.any(0).sum(), 1)
        return self.runtime.run(None, {"items": item_lists[:, :width]})
