"""Sessions to atomic files: every prefix with its next click is a row."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from dataset_atomic.errors import InputError
from dataset_atomic.folder import settings_file, split_file
from dataset_atomic.ids import escape
from dataset_atomic.report import Counts, Report
from dataset_atomic.sessions import MAX_PREFIX, SPLITS, Conversion, Session

HEADER = "session_id:token\titem_id_list:token_seq\titem_id:token\n"

RECBOLE_SETTINGS = """\
# With these settings RecBole reads the files in this folder, and needs no plugin.
USER_ID_FIELD: session_id
ITEM_ID_FIELD: item_id
benchmark_filename: [train, valid, test]
alias_of_item_id: [item_id_list]
load_col:
  inter: [session_id, item_id_list, item_id]
MAX_ITEM_LIST_LENGTH: {longest_prefix}
train_neg_sample_args: ~
"""


def write_dataset(
    folder: Path, conversion: Conversion, source: str, published: dict[str, int]
) -> Report:
    splits: dict[str, Counts] = {}
    catalogue: set[str] = set()
    for name in SPLITS:
        splits[name], items = _write_split(split_file(folder, name), conversion.splits[name])
        catalogue |= items
        if name != "valid" and not splits[name].examples:
            raise InputError(f"{source}: no session of two clicks or more is left to {name} on")

    longest = max(counts.longest_prefix for counts in splits.values())
    settings_file(folder).write_text(RECBOLE_SETTINGS.format(longest_prefix=longest))
    return Report(
        source=source,
        rows_read=conversion.rows_read,
        dropped=conversion.dropped,
        notes=conversion.notes,
        splits=splits,
        items=len(catalogue),
        published=published,
    )


def _write_split(path: Path, sessions: Iterable[Session]) -> tuple[Counts, set[str]]:
    token_of = cache(escape)
    items: set[str] = set()
    count = examples = repeats = longest = 0
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(HEADER)
        for session in sessions:
            id, tokens = _field(escape(session.id)), list(map(token_of, session.items))
            for end in range(session.first_target, len(tokens)):
                prefix, target = tokens[max(end - MAX_PREFIX, 0) : end], tokens[end]
                file.write(f"{id}\t{_field(' '.join(prefix))}\t{_field(target)}\n")
                repeats += target in prefix
            count += 1
            examples += len(tokens) - session.first_target
            longest = max(longest, len(tokens) - 1)
            items.update(tokens[max(session.first_target - MAX_PREFIX, 0) :])
    return Counts(count, examples, len(items), repeats, min(longest, MAX_PREFIX)), items


def _field(text: str) -> str:
    """RecBole reads with pandas, for which a quotation mark has to stand in a quoted field."""
    return '"' + text.replace('"', '""') + '"' if '"' in text else text
