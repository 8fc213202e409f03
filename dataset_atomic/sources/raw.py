"""The papers' raw logs: presets of the log reader that follow the published preprocessing."""

from dataclasses import replace
from pathlib import Path

from dataset_atomic.converting import Source
from dataset_atomic.pipeline import Rules
from dataset_atomic.published import PUBLISHED
from dataset_atomic.sources.log import LogReader
from dataset_atomic.tables.layout import USUAL_NAMES, Layout

SRGNN_RULES = Rules(min_item_count=5, srgnn_dates=True, drop_unseen=True)


def diginetica(path: Path) -> Source:
    names = {"session": "sessionId", "item": "itemId", "order": "timeframe", "time": "eventdate"}
    layout = Layout({role: [name] for role, name in names.items()})
    rules = replace(SRGNN_RULES, test_days=7)
    return _preset("diginetica", path, layout, rules)


def yoochoose(path: Path, fraction: int) -> Source:
    positions = {"session": 0, "time": 1, "item": 2}
    layout = Layout({role: USUAL_NAMES[role] for role in positions}, positions)
    rules = replace(SRGNN_RULES, test_days=1, fraction=fraction)
    return _preset(f"yoochoose1_{fraction}", path, layout, rules)


def lastfm(path: Path) -> Source:
    layout = Layout(
        {"user": USUAL_NAMES["user"], "time": USUAL_NAMES["time"], "item": ["artid", "artist_id"]},
        positions={"user": 0, "time": 1, "item": 2},
        quoted=False,  # quotation marks in titles are plain text
    )
    rules = Rules(
        top_items=40_000,
        gap=8 * 3600,
        merge_runs=True,
        max_session_length=50,
        test_days=60,
        valid_days=21,
    )
    return _preset("lastfm", path, layout, rules)


def _preset(dataset: str, path: Path, layout: Layout, rules: Rules) -> Source:
    return replace(LogReader(layout, rules).source(path), published=PUBLISHED.get(dataset, {}))
