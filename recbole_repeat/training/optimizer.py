"""AdamW that touches only the embedding rows that a step used."""

from typing import Any

import torch
from torch import Tensor

from recbole_repeat.data.collation import wants_fixed_shapes
from recbole_repeat.models.segments import group_sum


class SparseAdamW(torch.optim.AdamW):
    """AdamW for dense gradients. For a sparse one, a step costs the same in any size of catalogue.

    A row's decays are caught up when it is next used, and what momentum would spread over the
    following steps is applied at once. Each row has one second moment, not one a coordinate.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for table in group["params"]:
                if table.grad is not None and table.grad.is_sparse:
                    self.step_rows(table, *used_rows(table.grad), group)
                    table.grad = None
        return super().step(closure)

    def step_rows(self, table: Tensor, rows: Tensor, values: Tensor, group: dict[str, Any]) -> None:
        state = self.state[table]
        if not state:
            state["step"] = table.new_zeros(())
            for name in ("second_moment", "last_step"):
                state[name] = table.new_zeros(len(table))
        rate, (_, beta) = group["lr"], group["betas"]
        step = state["step"].add_(1)
        elapsed = step - state["last_step"][rows]
        state["last_step"][rows] = step

        squares = torch.linalg.vector_norm(values, dim=1).square() / values.size(1)
        moment = beta**elapsed * state["second_moment"][rows] + (1 - beta) * squares
        state["second_moment"][rows] = moment
        sizes = rate / ((moment / (1 - beta**step)).sqrt() + group["eps"])
        decays = 1 - (1 - rate * group["weight_decay"]) ** elapsed
        old = table.index_select(0, rows)
        falls = (old * decays[:, None]).addcmul_(values, sizes[:, None])
        table.index_copy_(0, rows, old.sub_(falls))


def used_rows(gradient: Tensor) -> tuple[Tensor, Tensor]:
    """The rows of a sparse gradient, and the whole of each. In fixed shapes, a row can recur."""
    if wants_fixed_shapes(gradient):
        rows, slots, sums = summed_in_slots(gradient)
        return rows, sums.index_select(0, slots)
    gradient = gradient.coalesce()
    return gradient.indices()[0], gradient.values()


def each_row_once(gradient: Tensor) -> Tensor:
    return summed_in_slots(gradient)[2] if wants_fixed_shapes(gradient) else used_rows(gradient)[1]


def summed_in_slots(gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each entry's row, the slot that holds that row's sum, and the slots, of which some are 0."""
    rows = gradient._indices()[0]
    slots = torch.searchsorted(rows.sort().values, rows)
    return rows, slots, group_sum(gradient._values(), slots, len(rows))


def make_gradient_dense(table: Tensor) -> None:
    if table.grad is not None:
        table.grad = table.grad.to_dense()


def clip_gradients(parameters: list[Tensor], max_norm: float, norm_type: float) -> None:
    """`clip_grad_norm_`, which cannot measure a sparse gradient."""
    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    values = [each_row_once(each) if each.is_sparse else each for each in gradients]
    norm = torch.nn.utils.get_total_norm(values, norm_type)
    torch.nn.utils.clip_grads_with_norm_(parameters, max_norm, norm, foreach=False)
