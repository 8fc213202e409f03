"""RecBole's sequential models that need only item ids, repaired by subclassing.

`tests/baselines/test_built_in.py` shows each fault, and that the rest is RecBole's arithmetic.
Shapes: B sessions are padded on the right to W clicks; vectors have d dimensions.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from types import SimpleNamespace
from typing import Any, ClassVar

import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from recbole.data.transform import MaskItemSequence
from recbole.model import sequential_recommender as stock
from recbole.model.abstract_recommender import SequentialRecommender
from torch import Tensor, nn
from torch.nn import functional as F

from dataset_atomic import InputError

SMALLEST_GROUP = 16


@contextmanager
def building(name: str) -> Iterator[None]:
    """RecBole's models meet a bad setting with any kind of error, and FEARec prints its sizes."""
    try:
        with redirect_stdout(io.StringIO()):
            yield
    except torch.OutOfMemoryError:
        raise
    except (ValueError, LookupError, ArithmeticError, AssertionError, RuntimeError, TypeError) as e:
        cause = " ".join(f"{type(e).__name__} {e}".split())
        raise InputError(f"RecBole's {name} fails with these settings and data: {cause}") from e


class Network(SequentialRecommender):
    # Whether `forward(item_seq, item_seq_len)` gives what is multiplied by `item_embedding`.
    gives_session_vectors: ClassVar[bool] = True
    # Whether its loss is the cross-entropy of that product, and nothing more.
    has_plain_loss: ClassVar[bool] = False
    # Whether it needs item vectors with coordinates near 1, where the head's have length 1.
    wants_large_vectors: ClassVar[bool] = False
    # Whether it can crash in mixed precision.
    needs_float32: ClassVar[bool] = False


class Trimmed(Network):
    """A network that ignores padding, and so need not pay for it."""

    def forward(self, item_seq: Tensor, item_seq_len: Tensor | None = None) -> Tensor:
        return in_groups(lambda *group: (self.encode(*group),), item_seq)[0]

    def encode(self, item_seq: Tensor, item_seq_len: Tensor) -> Tensor:
        return super().forward(item_seq, item_seq_len)


def in_groups(
    network: Callable[[Tensor, Tensor], tuple[Tensor, ...]], item_seq: Tensor
) -> tuple[Tensor, ...]:
    """The outputs for the whole batch, from groups of lists and lengths with little padding."""
    lengths, order = item_seq.count_nonzero(1).sort(stable=True)
    lists, back = item_seq[order], order.argsort()
    outputs = [
        network(lists[rows, :width], lengths[rows])
        for rows, width in groups_of_like_length(lengths.tolist())
    ]
    return tuple(torch.cat(parts).index_select(0, back) for parts in zip(*outputs, strict=True))


def groups_of_like_length(lengths: list[int]) -> Iterator[tuple[slice, int]]:
    """Cuts rising lengths after a half, three quarters and so on, and gives each part's width.

    Fixed cuts and rounded widths leave few shapes, each of which costs a kernel in bfloat16.
    """
    start = 0
    while left := len(lengths) - start:
        end = start + (left if left < 2 * SMALLEST_GROUP else left // 2)
        longest = lengths[end - 1]
        yield slice(start, end), longest + -longest % (1 << max(longest.bit_length() - 3, 0))
        start = end


def session_graphs(item_seq: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """RecBole's `_get_slice`, which loops over clicks in Python.

    Gives each click's node [B, W], the incoming and outgoing matrices [B, W, 2W], and the nodes'
    items [B, W].
    """
    rows, width = item_seq.shape
    ordered, order = item_seq.sort(1)
    ranks = (ordered.diff(dim=1, prepend=ordered[:, :1]) > 0).cumsum(1)
    nodes = torch.empty_like(ranks).scatter_(1, order, ranks)
    items = torch.zeros_like(item_seq).scatter_(1, ranks, ordered)
    links = torch.zeros(rows, width * width, device=item_seq.device)
    links.scatter_add_(1, nodes[:, :-1] * width + nodes[:, 1:], (item_seq[:, 1:] > 0).float())
    outgoing = links.view(rows, width, width).clamp(max=1)
    matrices = [part / part.sum(2, keepdim=True).clamp(min=1) for part in (outgoing.mT, outgoing)]
    return nodes, torch.cat(matrices, 2), items


class SRGNN(Trimmed, stock.SRGNN):
    has_plain_loss = True

    def _get_slice(self, item_seq: Tensor) -> tuple[Tensor, ...]:
        return *session_graphs(item_seq), item_seq > 0


class GCSAN(Trimmed, stock.GCSAN):
    # No layer norm comes before its attention, whose own terms would drown short vectors.
    wants_large_vectors = True

    def _get_slice(self, item_seq: Tensor) -> tuple[Tensor, ...]:
        return session_graphs(item_seq)


class CORE(Trimmed, stock.CORE):
    def encode(self, item_seq: Tensor, item_seq_len: Tensor) -> Tensor:
        return stock.CORE.forward(self, item_seq)


class STAMP(Trimmed, stock.STAMP):
    """RecBole's sums over the padding, whose embedding is not zero."""

    has_plain_loss = True

    def __init__(self, config: Config, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.item_embedding.register_forward_hook(_zero_padding)


def _zero_padding(_: nn.Module, inputs: tuple[Tensor], vectors: Tensor) -> Tensor:
    return vectors * (inputs[0] > 0)[..., None]


class NextItNet(Trimmed, stock.NextItNet):
    """RecBole's reads its result from the last column, which is padding."""

    def encode(self, item_seq: Tensor, item_seq_len: Tensor) -> Tensor:
        hidden = self.residual_blocks(self.item_embedding(item_seq))
        return self.final_layer(self.gather_indexes(hidden, item_seq_len - 1))


class RepeatNet(Network, stock.RepeatNet):
    """RecBole's gate attends to padding, it takes one width only, and 1.2.0's is [B, W, items]."""

    gives_session_vectors = False

    def forward(self, item_seq: Tensor, item_seq_len: Tensor) -> Tensor:
        gate, repeats, context = self.decode(item_seq)
        self.repeat_explore = gate.softmax(1)
        repeat_share, explore_share = self.repeat_explore.chunk(2, 1)
        explore = self.explore_recommendation_decoder
        logits = explore.dropout(explore.matrix_for_explore(context))
        seen = item_seq.where(item_seq > 0, item_seq[:, :1])
        explored = logits.float().scatter(1, seen, -torch.inf).softmax(1)
        return (explore_share * explored).scatter_add(1, item_seq, repeat_share * repeats.exp())

    def decode(self, item_seq: Tensor) -> tuple[Tensor, ...]:
        """The gate's logits [B, 2], log P(repeat this click) [B, W], and the context [B, 2d]."""

        def at_full_width(lists: Tensor, lengths: Tensor) -> tuple[Tensor, ...]:
            gate, repeats, context = self.decode_group(lists, lengths)
            missing = item_seq.size(1) - lists.size(1)
            return gate, F.pad(repeats, (0, missing), value=-torch.inf), context

        return in_groups(at_full_width, item_seq)

    def decode_group(self, item_seq: Tensor, item_seq_len: Tensor) -> tuple[Tensor, ...]:
        states, _ = self.gru(self.item_matrix(item_seq))
        latest = self.gather_indexes(states, item_seq_len - 1)

        def attention(part: Any, U: nn.Module, W: nn.Module, V: nn.Module) -> Tensor:
            scores = V(torch.tanh(part.dropout(U(states)) + part.dropout(W(latest))[:, None]))
            return scores.float().masked_fill(item_seq[:, :, None] == 0, -torch.inf)

        gate, repeat = self.repeat_explore_mechanism, self.repeat_recommendation_decoder
        explore = self.explore_recommendation_decoder
        for_gate = (attention(gate, gate.Ure, gate.Wre, gate.Vre).softmax(1) * states).sum(1)
        repeats = attention(repeat, repeat.Ur, repeat.Wr, repeat.Vr)[:, :, 0].log_softmax(1)
        weights = attention(explore, explore.Ue, explore.We, explore.Ve).softmax(1)
        context = torch.cat([(weights * states).sum(1), latest], 1)
        return gate.Wcre(for_gate).float(), repeats, context


class SINE(Network, stock.SINE):
    """RecBole's asks for the number of users, and never uses it."""

    def __init__(self, config: Config, dataset: Any) -> None:
        sizes = SimpleNamespace(num=dataset.num, item_num=dataset.item_num, user_num=0)
        super().__init__(config, sizes)


class FEARec(Network, stock.FEARec):
    """RecBole's takes quadratic time to find pairs for a contrastive loss that it leaves off."""

    needs_float32 = True  # CUDA has no Fourier transform in bfloat16

    def __init__(self, config: Config, dataset: Any) -> None:
        super().__init__(config, SimpleNamespace(num=dataset.num))

    def get_same_item_index(self, dataset: Any) -> None: ...

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        return F.cross_entropy(self.full_sort_predict(interaction), interaction[self.POS_ITEM_ID])


class Masking(MaskItemSequence):
    def _neg_sample(self, item_set: list[int], n_items: int) -> int:
        """Cross-entropy uses none, and RecBole's search for one may never end."""
        return 0


class BERT4Rec(Network, stock.BERT4Rec):
    """RecBole's needs its loader to mask clicks, and drops each session's first click to score."""

    gives_session_vectors = False

    def __init__(self, config: Config, dataset: Any) -> None:
        masking = Masking(config)  # adds to `config` the names that the model reads
        masking.mask_item_length = max(masking.mask_item_length, 1)
        super().__init__(config, dataset)
        self.masking = masking

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        masked = self.masking(SimpleNamespace(num=lambda _: self.n_items), interaction)
        if not masked[self.MASK_INDEX].any():  # RecBole's loss would be 0 / 0
            return 0 * self.output_bias.sum()
        return super().calculate_loss(masked)

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        lists, lengths = interaction[self.ITEM_SEQ], interaction[self.ITEM_SEQ_LEN]
        # A column in front, for RecBole to drop in place of a click, where there is room.
        has_room = lengths < lists.size(1)
        lists = lists.roll(1, 1).where(has_room[:, None], lists)
        columns = {self.ITEM_SEQ: lists, self.ITEM_SEQ_LEN: lengths + has_room}
        return super().full_sort_predict(Interaction(columns))


class Reranking(Network):
    """RecBole's CPR models crash on a catalogue with fewer items than they rerank."""

    gives_session_vectors = False
    needs_float32 = True
    reranker_CAN_NUM: list[int]

    def __init__(self, config: Config, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.reranker_CAN_NUM = [min(count, self.n_items) for count in self.reranker_CAN_NUM]


def _as_it_is(name: str, base: type[Network], **flags: bool) -> type[Network]:
    return type(name, (base, getattr(stock, name)), flags)


_NETWORKS: list[type[Network]] = [
    *(BERT4Rec, CORE, FEARec, GCSAN, NextItNet, RepeatNet, SINE, SRGNN, STAMP),
    *(_as_it_is(name, Trimmed, has_plain_loss=True) for name in ("GRU4Rec", "NARM", "SASRec")),
    _as_it_is("LightSANs", Network),
    *(
        _as_it_is(name, Reranking)
        for name in ("GRU4RecCPR", "SASRecCPR")
        if hasattr(stock, name)  # new in 1.2.1
    ),
]
NETWORKS = {network.__name__: network for network in _NETWORKS}
