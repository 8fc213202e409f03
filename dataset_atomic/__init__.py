"""Click logs to RecBole's atomic files, and atomic files to arrays."""

from dataset_atomic.datasets import prepare
from dataset_atomic.errors import InputError, unknown_name
from dataset_atomic.ids import escape
from dataset_atomic.options import LOG_OPTIONS
from dataset_atomic.reading import Dataset, Split, read_dataset

__all__ = [
    "LOG_OPTIONS",
    "Dataset",
    "InputError",
    "Split",
    "escape",
    "prepare",
    "read_dataset",
    "unknown_name",
]
