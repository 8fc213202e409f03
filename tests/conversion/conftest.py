import os
from pathlib import Path

import pytest

from dataset_atomic import read_dataset
from dataset_atomic.converting import convert
from dataset_atomic.sources.log import log
from tests.conversion.helpers import Converted


@pytest.fixture
def data_path(tmp_path):
    return tmp_path / "dataset"


@pytest.fixture
def run(tmp_path, data_path):
    """Convert a path, or the content of a file, and read the dataset back."""

    def run(content, source=log, file="clicks.csv", **options):
        path = content
        if not isinstance(content, Path):
            path = tmp_path / file
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        report = convert(source(path, **options), "shop", data_path)
        return Converted(report, read_dataset(data_path / "shop"))

    return run


@pytest.fixture
def real_file():
    """Find a file of real data, or skip the test."""

    def find(name):
        root = os.environ.get("RECBOLE_REPEAT_DATA")
        if not root or not Path(root, name).exists():
            pytest.skip(f"RECBOLE_REPEAT_DATA has no {name}")
        return Path(root, name)

    return find


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache folder."""
    monkeypatch.setenv("RECBOLE_REPEAT_DATA", str(tmp_path / "cache"))
    return tmp_path / "cache"
