"""CSV in which a user's text stays text."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def as_csv(records: Sequence[Mapping[str, Any]], first_columns: Iterable[str] = ()) -> bytes:
    columns = dict.fromkeys([*first_columns, *(key for record in records for key in record)])
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([inert(record.get(key)) for key in columns] for record in records)
    return text.getvalue().encode()


def inert(value: Any) -> Any:
    """A spreadsheet would run text that starts as a formula does."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
