"""Atomic files to flat arrays of item indices."""

from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
from numpy.typing import NDArray

from dataset_atomic.folder import read_manifest, split_file
from dataset_atomic.ids import unescape
from dataset_atomic.sessions import SPLITS


@dataclass(frozen=True)
class Split:
    """Examples, oldest first. The prefix of row r is `clicks[offsets[r] : offsets[r + 1]]`."""

    clicks: NDArray[np.int32]
    offsets: NDArray[np.int64]
    targets: NDArray[np.int32]
    sessions: NDArray[np.int32]  # equal for the rows of one session


@dataclass(frozen=True)
class Dataset:
    name: str
    item_ids: list[str]  # index 0 is padding, so the item with index i is item_ids[i - 1]
    train: Split
    valid: Split
    test: Split


def read_dataset(folder: Path) -> Dataset:
    read_manifest(folder)
    with duckdb.connect() as db:
        db.execute("SET enable_progress_bar = false")
        for split in SPLITS:
            db.execute(
                f"""CREATE TABLE {split} AS
                FROM read_csv(?, delim = '\t', quote = '"', escape = '"',
                header = true, auto_detect = false,
                columns = {{session: 'VARCHAR', prefix: 'VARCHAR', target: 'VARCHAR'}})""",
                [str(split_file(folder, split))],
            )
        tokens = " UNION ALL ".join(
            f"""SELECT unnest(string_split(prefix, ' ')) AS token, {split == "test"} AS late
            FROM {split} UNION ALL SELECT target, {split == "test"} FROM {split}"""
            for split in SPLITS
        )
        db.execute(
            f"""CREATE TYPE item AS ENUM (SELECT token FROM ({tokens})
            GROUP BY token ORDER BY min(late), length(token), token)"""
        )
        [(items,)] = db.execute("SELECT enum_range(NULL::item)").fetchall()
        splits = [_arrays(db, split) for split in SPLITS]
    return Dataset(folder.name, list(map(unescape, items)), *splits)


def _arrays(db: duckdb.DuckDBPyConnection, split: str) -> Split:
    clicks = db.execute(
        f"SELECT enum_code(unnest(string_split(prefix, ' '))::item)::INT + 1 AS item FROM {split}"
    ).fetchnumpy()
    rows = db.execute(
        f"""SELECT len(string_split(prefix, ' ')) AS length,
        enum_code(target::item)::INT + 1 AS target,
        session IS DISTINCT FROM lag(session) OVER () AS opens FROM {split}"""
    ).fetchnumpy()
    return Split(
        np.asarray(clicks["item"]),
        np.concatenate([[0], np.cumsum(rows["length"])]),
        np.asarray(rows["target"]),
        np.cumsum(rows["opens"], dtype=np.int32) - 1,
    )
