"""The cache folder, and the benchmarks that are downloaded into it."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from dataset_atomic.errors import InputError
from dataset_atomic.sources.srgnn import TEST_EXAMPLES, TRAIN_SESSIONS


class Download(NamedTuple):
    base_url: str
    checksums: dict[str, str]  # SHA-256, by file name


DOWNLOADS = {
    "diginetica": Download(
        "https://raw.githubusercontent.com/CCIIPLab/GCE-GNN"
        "/212575302e42d64b8cf0b9ffe1b71b0db398d5be/datasets/diginetica/",
        {
            TRAIN_SESSIONS: "55694865221c682aaa9df6cd5a4ddccff5de902334df5605c5767ee464e11365",
            TEST_EXAMPLES: "b2b81f9cb22feb2174feeb3e678b9de5e41ff1653bf23cdaf9046e5404f002ff",
        },
    ),
    "yoochoose1_64": Download(
        "https://raw.githubusercontent.com/YuhanZhen/WSDM23-DGNNs--for-Session-based-Recommendation"
        "/a1f246cc2e4914582829fdb15b89b6c0bdbadd81/datasets/yoochoose1_64/",
        {
            TRAIN_SESSIONS: "41408f34a4dcfcd406e034fa14e4b2b583d66fedb1b85d1257645797b94988ae",
            TEST_EXAMPLES: "3006ec5cb4b695261efd7b2c5780586b0a5e95e948013e356de8fe45188b6375",
        },
    ),
}


def cache_folder(dataset: str) -> Path:
    root = os.environ.get("RECBOLE_REPEAT_DATA") or user_cache_path("recbole-repeat")
    return Path(root).expanduser() / dataset


def verify(dataset: str) -> None:
    """Refuse a cached file that is not the published one. Pooch would overwrite it."""
    base_url, checksums = DOWNLOADS[dataset]
    for name, checksum in checksums.items():
        path = cache_folder(dataset) / name
        if path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
            raise InputError(
                f"{path} is not the published file; replace it with {base_url + name}, "
                "or give your own data a name with `convert srgnn`"
            )


def fetch(dataset: str) -> None:
    """Download the files that the cache folder lacks."""
    base_url, checksums = DOWNLOADS[dataset]
    folder = cache_folder(dataset)
    missing = [name for name in checksums if not (folder / name).exists()]
    for done, name in enumerate(missing):
        import pooch  # slow to import, and seldom needed

        try:
            pooch.retrieve(base_url + name, checksums[name], fname=name, path=folder)
        except (OSError, ValueError) as error:
            cause = type(error).__name__ if isinstance(error, OSError) else "wrong checksum"
            urls = " and ".join(base_url + name for name in missing[done:])
            raise InputError(
                f"cannot download {dataset} ({cause}); save {urls} in {folder}"
            ) from None
