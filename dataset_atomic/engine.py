"""DuckDB, set up to give the same answers on every machine, in bounded memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection as Database

from dataset_atomic.errors import InputError

__all__ = ["Database", "connect", "first_line", "scratch_folder", "value"]

MEMORY_MB = max(2048, 256 * (os.cpu_count() or 1))  # beyond this, tables spill to disk


@contextmanager
def connect(scratch: Path) -> Iterator[Database]:
    with duckdb.connect() as db:
        db.execute("SET temp_directory = ?", [str(scratch.absolute() / "spill")])
        db.execute(f"SET memory_limit = '{MEMORY_MB}MiB'")
        db.execute("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")
        db.execute("SET enable_progress_bar = false")
        try:
            yield db
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise InputError(first_line(error)) from None
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # as DuckDB reports Ctrl-C
                raise KeyboardInterrupt from None
            raise


def scratch_folder(db: Database) -> Path:
    return Path(value(db, "SELECT current_setting('temp_directory')")).parent


def value(db: Database, query: str, *parameters: object) -> Any:
    """The first value that a query gives, or None."""
    row = db.execute(query, parameters).fetchone()
    return row[0] if row else None


def first_line(error: duckdb.Error) -> str:
    return str(error).partition("\n")[0].partition(" Error: ")[2]
