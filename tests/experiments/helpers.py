import csv
from pathlib import Path

QUICK = {"dataset": "small", "epochs": 1, "embedding_size": 8, "show_progress": False}


def as_words(options):
    return [f"--{key}={value}" for key, value in options.items() if value is not None]


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
