"""Atomic files, ours or RecBole's own, to flat arrays of item indices."""

import logging
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from dataset_atomic.engine import Database, connect, value
from dataset_atomic.errors import InputError
from dataset_atomic.folder import read_manifest, split_file
from dataset_atomic.ids import unescape
from dataset_atomic.sessions import SPLITS, latest_tenth
from dataset_atomic.tables.layout import Layout
from dataset_atomic.tables.table import open_table
from dataset_atomic.tables.text import damaged, ends_mid_line

LAYOUT = Layout(
    {
        "session": ["session_id"],
        "user": ["user_id"],
        "prefix": ["item_id_list"],
        "item": ["item_id"],
    },
    separator="\t",
)
_CLICKS = "string_split(prefix, ' ')"

logger = logging.getLogger(__name__)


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
    """Without validation rows, the latest tenth of the training sessions validates."""
    manifest = read_manifest(folder)
    with TemporaryDirectory() as scratch, connect(Path(scratch)) as db:
        present = [split for split in SPLITS if _load(db, split_file(folder, split), split)]
        tokens = _number_items(db, present)
        splits = {split: _arrays(db, split) for split in present}
    for split, counts in manifest.get("splits", {}).items():
        examples = len(splits[split].targets) if split in splits else 0
        _compare(split_file(folder, split), examples, counts["examples"])
    if "valid" not in splits:
        train = splits["train"]
        count = int(train.sessions.max()) + 1
        latest = train.sessions >= count - latest_tenth(count)
        splits |= {"train": _rows(train, ~latest), "valid": _rows(train, latest)}
    return Dataset(folder.name, list(map(unescape, tokens)), **splits)


def _compare(path: Path, examples: int, written: int) -> None:
    """Check a file that we wrote. Its owner may edit it, so other counts are only pointed out."""
    if path.exists() and ends_mid_line(path):
        raise damaged(path, "its last line has no line end")
    if examples != written:
        logger.warning("note: %s has %d examples, but was written with %d", path, examples, written)


def _load(db: Database, path: Path, split: str) -> bool:
    """Load one file into the table named `split`, and say whether it has rows."""
    if not path.exists():
        if split == "valid":
            return False
        raise InputError(f"{path} is missing")
    table = open_table(db, path, LAYOUT)
    owner = "session" if "session" in table.columns else "user"
    tidy = """CASE WHEN contains(' ' || prefix || ' ', '  ')
        THEN trim(regexp_replace(prefix, ' +', ' ', 'g')) ELSE prefix END"""
    select = f'hash("{owner}") AS session, {tidy} AS prefix, trim(item) AS item'
    table.load(split, f"""{select}, trim(concat("{owner}", item)) = '' AS no_ids""")
    is_blank = "no_ids AND coalesce(prefix, '') = ''"
    is_broken = f"(prefix != '' AND item != '') IS NOT TRUE AND NOT ({is_blank})"
    table.refuse(split, is_broken, "the prefix or the target is empty")
    db.execute(f"DELETE FROM {split} WHERE {is_blank}")
    has_rows = bool(value(db, f"SELECT count(*) FROM {split}"))
    if not has_rows and split != "valid":
        raise InputError(f"{path} has no rows")
    return has_rows


def _number_items(db: Database, splits: list[str]) -> list[str]:
    """Create the type `token`. Casting to it keeps the order of rows, as a join would not."""
    uses = " UNION ALL ".join(
        f"SELECT {column} AS token, {split == 'test'} AS is_test FROM {split}"
        for split in splits
        for column in (f"unnest({_CLICKS})", "item")
    )
    db.execute(
        f"""CREATE TYPE token AS ENUM (SELECT token FROM ({uses})
        GROUP BY token ORDER BY min(is_test), length(token), token)"""
    )
    return list(value(db, "SELECT enum_range(NULL::token)"))


def _arrays(db: Database, split: str) -> Split:
    def column(expression: str) -> np.ndarray:
        return np.asarray(db.execute(f"SELECT {expression} AS x FROM {split}").fetchnumpy()["x"])

    _, first_rows, inverse = np.unique(column("session"), return_index=True, return_inverse=True)
    if len(first_rows) < len(inverse):
        sessions = first_rows.argsort().argsort()[inverse]  # numbered as they appear
    else:
        # RecBole's own files give each row an id. A session's rows still extend one another.
        whole = "prefix || ' ' || item"
        goes_on = f"{whole} = lag(prefix) OVER () OR prefix = lag({whole}) OVER ()"
        sessions = np.cumsum(column(f"({goes_on}) IS NOT TRUE")) - 1
    return Split(
        clicks=column(f"enum_code(unnest({_CLICKS})::token)::INTEGER + 1"),
        offsets=_offsets(column(f"len({_CLICKS})")),
        targets=column("enum_code(item::token)::INTEGER + 1"),
        sessions=sessions.astype(np.int32),
    )


def _rows(split: Split, chosen: NDArray[np.bool_]) -> Split:
    lengths = np.diff(split.offsets)
    clicks = split.clicks[np.repeat(chosen, lengths)]
    return Split(clicks, _offsets(lengths[chosen]), split.targets[chosen], split.sessions[chosen])


def _offsets(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(lengths)])
