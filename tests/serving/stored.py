"""Tiny run folders of format 1, trained on `write_small_dataset(items=30)`.

Every later release must open them and give the same lists, so they are never written again.
"""

import csv
import shutil
from functools import cache
from pathlib import Path

from recbole_repeat import Recommender

FORMAT_1 = Path(__file__).parent / "format_1"
RUN = str(FORMAT_1 / "RNMSR")
ITEMS = 30


@cache
def stored(model="RNMSR"):
    return Recommender.load(FORMAT_1 / model)


def copy_of_run():
    return Path(shutil.copytree(RUN, "moved run"))


def ids_of(answer):
    return [each["item"] for each in answer]


def scores_of(answer):
    return {each["item"]: each["score"] for each in answer}


def predictions(run):
    """The prefixes that a run scored, and its lists for them."""
    with Path(run, "predictions.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return [row["prefix"].split() for row in rows], [row["top"].split() for row in rows]
