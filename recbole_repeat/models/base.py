"""What the models share: RecBole's interface, settings, and for most the scoring head."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import SequentialRecommender
from recbole.utils import InputType
from torch import Tensor, nn

from recbole_repeat.data.collation import Clicks, Grid, wants_fixed_shapes
from recbole_repeat.data.loaders import as_examples
from recbole_repeat.models.head import ScoringHead
from recbole_repeat.settings import kinds
from recbole_repeat.settings.groups import ModelSettings


class ClickModel(SequentialRecommender):
    """Scores the catalogue from a session's latest clicks. All it knows is in its `state_dict`."""

    input_type = InputType.POINTWISE
    Settings: ClassVar[type[kinds.Settings]] = kinds.Settings
    recipes: ClassVar[tuple[str, ...]] = ("tuned", "paper")  # the default comes first
    is_exportable: ClassVar[bool] = False  # to ONNX

    @classmethod
    def own_settings(cls, defaults: Mapping[str, Any], chosen: Mapping[str, Any]) -> dict[str, Any]:
        """The model's settings, checked, as plain values."""
        return cls.Settings.pick({**defaults, **chosen}).model_dump(mode="json")

    def scores(self, clicks: Clicks) -> Tensor:
        """[B, item_num]"""
        raise NotImplementedError

    def use_sparse_gradients(self) -> None:
        """Called by a trainer whose optimiser can step on only the rows that a batch used."""

    def fully_scored_table(self) -> nn.Embedding | None:
        """The embeddings that a step's softmax reads whole, if it does and we compute it."""
        return None

    def pack(self, interaction: Interaction, layout: type[Clicks] = Clicks) -> Clicks:
        item_lists, lengths = interaction[self.ITEM_SEQ], interaction[self.ITEM_SEQ_LEN]
        return layout.pack(item_lists, lengths, self.max_seq_length)

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        return self.scores(self.pack(interaction))

    def predict(self, interaction: Interaction) -> Tensor:
        # RecBole repeats a session for each item that it wants scored: rank it only once.
        table = torch.column_stack([interaction[self.ITEM_SEQ_LEN], interaction[self.ITEM_SEQ]])
        distinct, rows = table.unique_consecutive(dim=0, return_inverse=True)
        clicks = Clicks.pack(distinct[:, 1:], distinct[:, 0], self.max_seq_length)
        return self.scores(clicks)[rows, interaction[self.ITEM_ID]]


class SelfFittingModel(ClickModel):
    """Complete once it is built, so a trainer has nothing to teach it. A model writes `fit`."""

    recipes: ClassVar[tuple[str, ...]] = ("none",)

    def __init__(self, config: Config, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.fit(training_sessions(config, dataset), self.Settings.pick(config))

    def fit(self, sessions: Clicks, settings: Any) -> None:
        """Fill the model's buffers from whole sessions, of which there may be none."""
        raise NotImplementedError


class Dropout(nn.Dropout):
    """Cuts each random number into four, since a CPU draws them one by one."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or not self.p:
            return input
        words = input.new_empty(input.numel() // 4 + 1, dtype=torch.long).random_(-(2**63), None)
        draws = words.view(torch.int16)[: input.numel()].view_as(input).to(input.dtype)
        return input * draws.ge_((self.p - 0.5) * 2**16).div_(1 - self.p)


class SessionModel(ClickModel):
    """A model writes `build` and `encode`. One with its own output overrides the next two."""

    Settings: ClassVar[type[ModelSettings]] = ModelSettings
    takes_grid: ClassVar[bool] = False  # True if only the segment operations join its clicks

    def __init__(self, config: Config, dataset: Any) -> None:
        super().__init__(config, dataset)
        settings = self.Settings.pick(config)
        self.head = ScoringHead(settings, self.n_items, dataset.item_counter)
        self.dropout = Dropout(settings.dropout_prob)
        self.build(settings)
        for parameter in self.parameters():
            nn.init.normal_(parameter, std=settings.init_std)

    def build(self, settings: Any) -> None:
        """Create the model's layers."""
        raise NotImplementedError

    def encode(self, clicks: Clicks) -> Tensor:
        """One vector a session, which the head scores against every item. [B, d]"""
        raise NotImplementedError

    def log_probabilities(self, clicks: Clicks) -> Tensor:
        """[B, item_num]"""
        return self.head.log_probabilities(self.encode(clicks))

    def losses(self, clicks: Clicks, targets: Tensor) -> Tensor:
        """[B]"""
        return self.head.losses(self.encode(clicks), targets)

    def embed(self, items: Tensor) -> Tensor:
        return self.dropout(self.head.embed(items))

    def scores(self, clicks: Clicks) -> Tensor:
        return self.log_probabilities(clicks)

    def use_sparse_gradients(self) -> None:
        self.head.item_embedding.sparse = True

    def fully_scored_table(self) -> nn.Embedding | None:
        return self.head.fully_scored_table()

    def calculate_loss(self, interaction: Interaction, weights: Tensor | float = 1) -> Tensor:
        targets = interaction[self.POS_ITEM_ID]
        layout = Grid if self.takes_grid and wants_fixed_shapes(targets) else Clicks
        return (weights * self.losses(self.pack(interaction, layout), targets)).mean()


def training_sessions(config: Config, dataset: Any) -> Clicks:
    return as_examples(dataset, config).whole_sessions()
