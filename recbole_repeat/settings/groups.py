"""The settings that do not belong to one model. `docs/settings.md` explains each."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt
from pydantic.types import StringConstraints

from recbole_repeat.settings.kinds import (
    Folder,
    Listed,
    NotNegative,
    Positive,
    Settings,
    Share,
    Switch,
    from_text,
    number,
    whole,
)


class RecipeChoice(Settings):
    recipe: Literal["tuned", "paper"]


class Destination(Settings):
    output: Folder | None = Field(None, description="a folder")
    resume: Switch = False


class RunSettings(Settings):
    """Where a run reads and writes, and what it learns from."""

    data_path: Folder
    checkpoint_dir: Folder
    fit: Literal["validate", "all", "refit"]
    score_test: Switch
    save_predictions: Switch
    show_progress: Switch
    reproducibility: Switch
    use_gpu: Switch
    gpu_id: str = Field(pattern=r"^\d*$", description="the number of one GPU, or empty for none")
    log_wandb: Switch
    wandb_project: str = Field(description="a name")


class GradientClipping(Settings, extra="forbid"):
    max_norm: Positive
    norm_type: Positive = 2


class SeedSettings(Settings):
    seed: int = whole(0, 2**32 - 1)


class TrainingSettings(SeedSettings):
    epochs: int = whole(1, 100_000)
    min_steps: int = whole(0, 10**9)
    train_batch_size: int = whole(1, 2**20)
    shuffle: Switch
    learner: Annotated[
        Literal["adam", "adamw", "sgd", "adagrad", "rmsprop"],
        BeforeValidator(lambda name: str(name).lower()),
    ]
    learning_rate: Positive
    weight_decay: NotNegative
    schedule: Literal["linear", "step", "constant"]
    warmup_share: Share
    decay_epochs: int = whole(1, 100_000)
    decay_factor: float = number(0, 1)
    recency_weight: float = number(0, 10)
    clip_grad_norm: Annotated[GradientClipping | None, BeforeValidator(from_text)] = Field(
        description="a mapping such as {max_norm: 5}"
    )
    enable_amp: Switch


class EvaluationSettings(Settings):
    metrics: Annotated[list[str], Listed] = Field(description="a list such as Hit,NDCG")
    topk: Annotated[list[Annotated[PositiveInt, Field(le=1000)]], Listed] = Field(
        description="a list of whole numbers from 1 to 1,000"
    )
    valid_metric: Annotated[str, StringConstraints(pattern=r"^(\w+@[1-9]\d{0,2}|(?i:gauc))$")] = (
        Field(description="a metric and a list length, such as MRR@20")
    )
    eval_step: int = whole(1, 100_000)
    stopping_step: int = whole(0, 100_000)
    eval_batch_size: int = whole(1, 10**12)
    metric_decimal_place: int = whole(1, 15)


class InputSettings(Settings):
    MAX_ITEM_LIST_LENGTH: int = whole(1, 200)


class EmbeddingSettings(Settings):
    embedding_size: int = whole(1, 4096)


class HeadSettings(EmbeddingSettings):
    """How item embeddings are scored against a session vector."""

    score: Literal["cosine", "dot"]
    cosine_scale: Positive
    softmax: Literal["sampled", "full"]
    sample_size: int = whole(1, 2**24)
    label_smoothing: Share


class ModelSettings(HeadSettings):
    """What every model of ours takes. Each adds its own."""

    dropout_prob: Share
    init_std: Positive
