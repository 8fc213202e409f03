"""From the name of a dataset to its folder of atomic files."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from dataset_atomic.converting import Source, refresh
from dataset_atomic.downloads import DOWNLOADS, cache_folder, fetch
from dataset_atomic.errors import unknown_name
from dataset_atomic.folder import holds_dataset
from dataset_atomic.published import PUBLISHED
from dataset_atomic.sources.demo import demo
from dataset_atomic.sources.srgnn import pickles


def prepare(dataset: str, data_path: Path, options: Mapping[str, object] = {}) -> Path:
    """The folder of atomic files for `dataset`, which is converted first where need be."""
    folder = data_path / dataset
    if dataset == "demo":
        return refresh(demo(), folder)
    if dataset in DOWNLOADS:
        return refresh(_downloaded(dataset), folder)
    if holds_dataset(folder):
        return folder
    present = [path.name for path in data_path.glob("*") if holds_dataset(path)]
    raise unknown_name("dataset", dataset, ["demo", *DOWNLOADS, *present])


def _downloaded(dataset: str) -> Source:
    fetch(dataset)
    source = pickles(*(cache_folder(dataset) / name for name in DOWNLOADS[dataset].checksums))
    return replace(source, published=PUBLISHED[dataset])
