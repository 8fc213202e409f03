"""From what a user calls a dataset to its folder of atomic files."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dataset_atomic.converting import Source, digest, refresh
from dataset_atomic.downloads import DOWNLOADS, cache_folder, fetch, verify
from dataset_atomic.engine import Database
from dataset_atomic.errors import InputError, unknown_name
from dataset_atomic.folder import click_file, holds_dataset, is_users_own, split_file
from dataset_atomic.published import PUBLISHED
from dataset_atomic.sessions import Conversion
from dataset_atomic.sources.demo import demo
from dataset_atomic.sources.log import log
from dataset_atomic.sources.raw import lastfm, yoochoose
from dataset_atomic.sources.srgnn import pickles


class RawLog(NamedTuple):
    file: str
    origin: str
    source: Callable[[Path], Source]


RAW_LOGS = {
    "yoochoose1_4": RawLog(
        "yoochoose-clicks.dat",
        "https://www.kaggle.com/datasets/chadgostopp/recsys-challenge-2015",
        partial(yoochoose, fraction=4),
    ),
    "lastfm": RawLog(
        "userid-timestamp-artid-artname-traid-traname.tsv",
        "https://zenodo.org/records/6090214",
        lastfm,
    ),
}
NAMED = ("demo", *DOWNLOADS, *RAW_LOGS)


def prepare(dataset: str, data_path: Path, options: Mapping[str, object] = {}) -> Path:
    """The folder of atomic files for a name or a path, converted first where need be."""
    path = _locate(dataset, data_path)
    if click_file(path).exists() and not split_file(path, "train").exists():
        path = click_file(path)
    if path.is_file():
        # Each log and choice of options has a folder of its own, apart from the named datasets.
        source = log(path, **options)
        key = digest(str(path.resolve()), source.settings)
        return refresh(source, data_path / ".converted" / key / _name_of(path))

    # RecBole has a key `encoding` too, so it may stand in any of its config files.
    if given := [key for key, value in options.items() if value is not None and key != "encoding"]:
        raise InputError(f"--{given[0]} applies to a log file, and {dataset} is split already")
    if dataset not in NAMED or is_users_own(path):
        return path
    if dataset in RAW_LOGS:
        return _from_raw_log(dataset, path)
    return refresh(demo() if dataset == "demo" else _downloaded(dataset), path)


def _locate(dataset: str, data_path: Path) -> Path:
    if dataset in NAMED:
        return data_path / dataset
    stored, given = data_path / dataset, Path(dataset).expanduser().absolute()
    is_path = Path(dataset).stem != dataset  # as in ./shop or clicks.csv, and unlike shop
    places = (given, stored) if is_path else (stored, given)
    for place in places:
        if holds_dataset(place) or place.is_file():
            return place
    for folder in filter(Path.is_dir, places if is_path else [stored]):
        raise InputError(f"{folder} holds no .inter file; `convert` writes them")
    if is_path:
        raise InputError(f"{dataset} is neither a log file nor a folder of atomic files")
    present = [path.name for path in data_path.glob("*") if holds_dataset(path)]
    raise unknown_name("dataset", dataset, [*NAMED, *present])


def _name_of(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem.lstrip(".") or "log"


def _downloaded(dataset: str) -> Source:
    """The checksums fix the content, so the files are needed only for the conversion itself."""
    verify(dataset)
    checksums = DOWNLOADS[dataset].checksums
    source = pickles(*(cache_folder(dataset) / name for name in checksums))

    def read(db: Database) -> Conversion:
        fetch(dataset)
        return source.read(db)

    return replace(source, read=read, files=(), settings=checksums, published=PUBLISHED[dataset])


def _from_raw_log(dataset: str, folder: Path) -> Path:
    file, origin, source = RAW_LOGS[dataset]
    for path in (cache_folder(dataset) / file, cache_folder(dataset) / f"{file}.gz"):
        if path.exists():
            return refresh(source(path), folder)
    if holds_dataset(folder):  # the raw log is large, and may go once it has been converted
        return folder
    raise InputError(f"get {file} from {origin} and put it in {cache_folder(dataset)}")
