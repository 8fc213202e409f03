"""The account of a conversion, which is printed and saved beside the dataset."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Counts:
    sessions: int
    examples: int
    items: int
    repeats: int  # examples whose target stands in the stored prefix
    longest_prefix: int


@dataclass(frozen=True)
class Report:
    source: str
    rows_read: int
    dropped: dict[str, int]
    notes: Sequence[str]
    splits: dict[str, Counts]
    items: int
    published: dict[str, int]

    def totals(self) -> dict[str, int]:
        """The counts that papers print, under the names that `published` uses."""
        train, valid, test = self.splits.values()
        return {
            "train + valid examples": train.examples + valid.examples,
            "test examples": test.examples,
            **{f"{name} sessions": counts.sessions for name, counts in self.splits.items()},
            "items": self.items,
        }

    def __str__(self) -> str:
        rows = [["rows read", f"{self.rows_read:,}"]]
        rows += [[f"dropped: {rule}", f"{count:,}"] for rule, count in self.dropped.items()]

        splits = [["", "sessions", "examples", "items", "repeats"]]
        for name, counts in self.splits.items():
            share = f"{counts.repeats / counts.examples:.1%}" if counts.examples else "-"
            sizes = (counts.sessions, counts.examples, counts.items)
            splits.append([name, *(f"{size:,}" for size in sizes), share])

        blocks = ["\n".join([self.source, *self.notes]), _aligned(rows), _aligned(splits)]
        if self.published:
            totals = self.totals()
            beside = [[key, f"{totals[key]:,}", f"{n:,}"] for key, n in self.published.items()]
            blocks.append(_aligned([["", "here", "published"], *beside]))
        return "\n\n".join(blocks)


def _aligned(rows: list[list[str]]) -> str:
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join(["", label.ljust(first), *map(str.rjust, cells, others)])
        for label, *cells in rows
    )
