"""A trained model as one ONNX file, with its patterns and graphs worked out inside."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from dataset_atomic import InputError
from recbole_repeat.data.collation import Clicks
from recbole_repeat.models.base import ClickModel
from recbole_repeat.serving.extras import require_extra
from recbole_repeat.serving.stored_run import StoredRun
from recbole_repeat.settings.kinds import bad_value
from recbole_repeat.training.files import whole_file

OPSET = 18
# Without a bound, the exporter's own bounds on the number of edges overflow 64 bits.
LARGEST_SIDE = 2**20
LARGEST_WEIGHTS = 2 * 10**9  # bytes; one ONNX file holds 2 GiB


class Exported(nn.Module):
    """Takes item indices [B, L], oldest first, and passes over any that is not an item's."""

    def __init__(self, model: ClickModel, click_counts: Tensor, top: int) -> None:
        super().__init__()
        self.model, self.top = model, min(top, model.n_items - 1)
        self.click_counts = nn.Buffer(click_counts.float())

    def forward(self, items: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        is_known = (items > 0) & (items < self.model.n_items)
        lengths = is_known.sum(1)
        # Column 0 takes what is not known. The rest closes up, as in RecBole's padded lists.
        closed_up = items.new_zeros(items.size(0), items.size(1) + 1)
        closed_up = closed_up.scatter(1, is_known.cumsum(1) * is_known, items * is_known)[:, 1:]
        clicks = Clicks.pack(closed_up, lengths.clamp(min=1), self.model.max_seq_length)
        scores = self.model.log_probabilities(clicks).where(lengths[:, None] > 0, self.click_counts)
        top_scores, top_items = scores[:, 1:].topk(self.top)  # ONNX gives ties to the lower index
        return top_items + 1, top_scores, scores


def export(run: Path, output: Path, top: int = 20) -> Path:
    """Write a run's model to `output`. Returns the path of the id list, which is beside it."""
    require_extra("export", "onnx", "onnxscript")
    if top < 1:
        raise bad_value("top", "a whole number from 1", top)
    if output.suffix.lower() != ".onnx" or not output.parent.is_dir():
        raise bad_value("output", "an .onnx file in a folder that exists", str(output))
    stored = StoredRun.load(run)
    model = stored.model
    if not model.is_exportable:
        raise InputError(f"only RNMSR and PEN4Rec can be exported, and this is {stored.plan.model}")
    if sum(tensor.nbytes for tensor in model.state_dict().values()) > LARGEST_WEIGHTS:
        raise InputError("the model is larger than the 2 GB that one ONNX file can hold")

    content = to_onnx(Exported(model, stored.click_counts, top))
    ids_path = output.with_suffix(".items.json")
    with whole_file(output) as model_file, whole_file(ids_path) as ids_file:
        model_file.write(content)
        ids_file.write(json.dumps([None, *stored.item_ids], ensure_ascii=False).encode())
    return ids_path


def to_onnx(module: Exported) -> bytes:
    sides = [torch.export.Dim(name, max=LARGEST_SIDE) for name in ("batch", "length")]
    with torch.no_grad(), quiet_exporter():
        program = torch.onnx.export(
            module.eval(),
            (torch.ones(3, 4, dtype=torch.long),),
            input_names=["items"],
            output_names=["top_items", "top_scores", "scores"],
            dynamic_shapes=[sides],
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    return program.model_proto.SerializeToString()


@contextmanager
def quiet_exporter() -> Iterator[None]:
    """It logs dozens of lines on its own workings, none of which a user can act on."""
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)
