from dataclasses import dataclass

from dataset_atomic import Dataset
from dataset_atomic.report import Report


def examples(dataset, name):
    """Each row of a split as its prefix and then its target, in the user's ids."""
    split, ids = getattr(dataset, name), [None, *dataset.item_ids]
    rows = zip(split.offsets, split.offsets[1:], split.targets, strict=False)
    return [[ids[i] for i in (*split.clicks[start:end], target)] for start, end, target in rows]


def sessions_of(dataset, name):
    """Each session of a split as its last example."""
    numbers = getattr(dataset, name).sessions
    return list(dict(zip(numbers, examples(dataset, name), strict=True)).values())


def table(*sessions, header="session,item,time"):
    """A log of sessions an hour apart, with a second between clicks."""
    rows = [
        f"s{number},{item},{1_700_000_000 + 3600 * number + click}"
        for number, items in enumerate(sessions)
        for click, item in enumerate(items)
    ]
    return "\n".join([header, *rows, ""])


@dataclass
class Converted:
    report: Report
    dataset: Dataset

    @property
    def splits(self):
        """Train, valid and test, for items of one letter: `ab cd | ef | gh`."""
        splits = (sessions_of(self.dataset, name) for name in self.report.splits)
        return " | ".join(" ".join(map("".join, sessions)) for sessions in splits)

    @property
    def dropped(self):
        return {rule: count for rule, count in self.report.dropped.items() if count}
