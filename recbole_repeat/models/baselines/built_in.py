"""The adapter through which RecBole's own sequential models train and score here."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import torch
from pydantic import TypeAdapter
from recbole.config import Config
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from dataset_atomic import InputError
from recbole_repeat.data.collation import Clicks
from recbole_repeat.host import inventory
from recbole_repeat.host.networks import NETWORKS, Network, building
from recbole_repeat.models.base import ClickModel
from recbole_repeat.models.head import ScoringHead
from recbole_repeat.models.mixture import Mixture
from recbole_repeat.models.segments import Part
from recbole_repeat.models.softmax import cross_entropy
from recbole_repeat.settings.groups import EmbeddingSettings, ModelSettings
from recbole_repeat.settings.kinds import bad_value, from_text

# These shape RecBole's loss and scores, which the head replaces.
REPLACED_BY_HEAD = ("reg_weight", "reg_loss_ratio", "item_dropout", "temperature", "joint_train")


class BuiltIn(ClickModel):
    """Under `paper`, the network does everything. Under `tuned`, it only encodes the session."""

    network_class: ClassVar[type[Network]]

    def __init__(self, config: Config, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.head: ScoringHead | None = None
        with building(config["model"]):
            self.network = self.network_class(config, dataset)
            if config["recipe"] == "tuned":
                self.add_head(config, dataset)
            # RecBole checks few settings, so a bad one would only show in mid-run.
            one = torch.ones(1, dtype=torch.long, device=config["device"])
            with torch.no_grad():
                self.to(one.device).eval().scores(Clicks.pack(one[None], one, 1))
        self.train()

    def add_head(self, config: Config, dataset: Any) -> None:
        given = {key: config[key] for key in ModelSettings.model_fields}
        settings = ModelSettings.pick(given | ({"dropout_prob": 0} if self.has_dropout() else {}))
        self.head = ScoringHead(settings, self.n_items, dataset.item_counter)
        nn.init.normal_(self.head.item_embedding.weight, std=settings.init_std)
        scale = settings.embedding_size**0.5 if self.network.wants_large_vectors else 1
        self.replace_items(HeadEmbedding(self.head.embed, scale, settings.dropout_prob))

    def replace_items(self, embedding: nn.Module) -> None:
        self.network.item_embedding = embedding

    @classmethod
    def has_dropout(cls) -> bool:
        return any("dropout" in key for key in inventory.model_defaults(cls.__name__))

    @classmethod
    def own_settings(cls, defaults: Mapping[str, Any], chosen: Mapping[str, Any]) -> dict[str, Any]:
        own, values = inventory.model_defaults(cls.__name__), {**defaults, **chosen}
        if "embedding_size" not in own and "hidden_size" in chosen:  # its name for the same thing
            values["embedding_size"] = chosen.get("embedding_size", chosen["hidden_size"])
            if str(values["embedding_size"]) != str(chosen["hidden_size"]):
                raise InputError(f"{cls.__name__}'s hidden_size is its embedding_size: give one")
        if chosen.get("loss_type", "CE") != "CE":
            raise bad_value("loss_type", "CE", chosen["loss_type"])

        if chosen["recipe"] == "tuned":
            settings = ModelSettings.pick(values).model_dump(mode="json")
            own = {key: value for key, value in own.items() if key not in REPLACED_BY_HEAD}
            if cls.has_dropout():
                del settings["dropout_prob"]
        else:
            settings = EmbeddingSettings.pick(values).model_dump(mode="json")
            if from_text(values["recency_weight"]):
                raise InputError(f"RecBole's own loss for {cls.__name__} takes no recency_weight")
        own |= dict.fromkeys(own.keys() & {"hidden_size"}, settings["embedding_size"])
        own.pop("embedding_size", None)
        return settings | {key: like(key, own[key], chosen.get(key, own[key])) for key in own}

    def use_sparse_gradients(self) -> None:
        if self.head is not None:
            self.head.item_embedding.sparse = True

    def fully_scored_table(self) -> nn.Embedding | None:
        if self.head is not None:
            return self.head.fully_scored_table()
        return self.network.item_embedding if self.network.has_plain_loss else None

    def padded(self, clicks: Clicks) -> Tensor:
        """One width whatever the batch, since some networks' scores depend on it."""
        lists = clicks.items.new_zeros(len(clicks.lengths), self.max_seq_length)
        return lists.index_put_((clicks.session, clicks.position), clicks.items)

    def batch(self, clicks: Clicks, targets: Tensor) -> Interaction:
        columns = {self.ITEM_SEQ: self.padded(clicks), self.ITEM_SEQ_LEN: clicks.lengths}
        return Interaction(columns | {self.POS_ITEM_ID: targets})

    def scores(self, clicks: Clicks) -> Tensor:
        if self.head is None:  # some networks read a target even to score
            return self.network.full_sort_predict(self.batch(clicks, clicks.items[clicks.starts]))
        return self.log_probabilities(self.head, clicks)

    def calculate_loss(self, interaction: Interaction, weights: Tensor | float = 1) -> Tensor:
        clicks, targets = self.pack(interaction), interaction[self.POS_ITEM_ID]
        if self.head is not None:
            return (weights * self.losses(self.head, clicks, targets)).mean()
        if self.network.has_plain_loss:
            return cross_entropy(self.encode(clicks), self.network.item_embedding, targets)
        return self.network.calculate_loss(self.batch(clicks, targets))

    def encode(self, clicks: Clicks) -> Tensor:
        return self.network(self.padded(clicks), clicks.lengths)

    def log_probabilities(self, head: ScoringHead, clicks: Clicks) -> Tensor:
        return head.log_probabilities(self.encode(clicks))

    def losses(self, head: ScoringHead, clicks: Clicks, targets: Tensor) -> Tensor:
        return head.losses(self.encode(clicks), targets)


class RepeatNet(BuiltIn):
    """Under `tuned`, its explore decoder ends in a session vector, which the head scores."""

    network_class = NETWORKS["RepeatNet"]

    def replace_items(self, embedding: nn.Module) -> None:
        network = self.network
        network.item_matrix = embedding
        to_session = nn.Linear(2 * network.hidden_size, network.embedding_size, bias=False)
        network.explore_recommendation_decoder.matrix_for_explore = to_session

    def mixture(self, head: ScoringHead, clicks: Clicks) -> Mixture:
        gate, repeats, context = self.network.decode(self.padded(clicks))
        to_session = self.network.explore_recommendation_decoder.matrix_for_explore
        sessions = to_session(context)
        batch = Part.whole(clicks, repeats[clicks.session, clicks.position])
        modules = (lambda part: part.values), (lambda part: sessions.index_select(0, part.rows))
        return Mixture(head, self.max_seq_length, batch, gate, *modules)

    @torch.no_grad()
    def log_probabilities(self, head: ScoringHead, clicks: Clicks) -> Tensor:
        return self.mixture(head, clicks).log_probabilities()

    def losses(self, head: ScoringHead, clicks: Clicks, targets: Tensor) -> Tensor:
        return self.mixture(head, clicks).losses(targets)


class HeadEmbedding(nn.Module):
    """Stands in for a network's item table: the head's vectors, and zero for padding."""

    def __init__(
        self, embed: Callable[[Tensor], Tensor], scale: float, dropout_prob: float
    ) -> None:
        super().__init__()
        self.embed, self.scale = embed, scale
        self.dropout = nn.Dropout(dropout_prob)

    def forward(self, items: Tensor) -> Tensor:
        return self.dropout(self.embed(items)) * (self.scale * (items > 0))[..., None]


def like(key: str, default: Any, value: Any) -> Any:
    """RecBole's models declare no types, so each setting takes that of its default."""
    kind = object if default is None else type(default)
    if key.endswith(("_prob", "_ratio")):  # some default to a plain 0 or 1
        kind = float
    try:
        checked: Any = TypeAdapter(kind).validate_python(value if kind is str else from_text(value))
        if kind in (int, float) and not (default < 0 or checked >= 0):
            raise ValueError(key)
    except ValueError:
        raise bad_value(key, f"a value like its default, {default!r}", value) from None
    return checked


def adapted(name: str, network: type[Network]) -> type[BuiltIn]:
    """RecBole finds a model's defaults by the name of its class."""
    recipes = ("tuned", "paper") if network.gives_session_vectors else ("paper",)
    return type(name, (BuiltIn,), {"network_class": network, "recipes": recipes})


BUILT_IN = {
    name: RepeatNet if network is RepeatNet.network_class else adapted(name, network)
    for name, network in NETWORKS.items()
}
