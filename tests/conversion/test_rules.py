"""A small log for each rule, with an answer that can be followed on paper."""

from datetime import datetime, timedelta

import pytest

from dataset_atomic import InputError, pipeline
from dataset_atomic.pipeline import Rules
from dataset_atomic.sources.log import LogReader
from dataset_atomic.sources.raw import diginetica, lastfm, yoochoose
from dataset_atomic.tables.layout import Layout
from tests.conversion.helpers import examples, table

HOUR = 1 / 24


def at(days):
    return (datetime(2014, 4, 1) + timedelta(days)).isoformat(timespec="milliseconds") + "Z"


def yoochoose_log(*sessions):
    rows = [(n, at(day), item) for n, (day, items) in enumerate(sessions) for item in items]
    return "".join("{},{},{},0\n".format(*row) for row in rows)


def test_every_prefix_is_a_row_oldest_first(run, data_path):
    counts = run(table("abac", "de", "fg")).report.splits["train"]
    assert (data_path / "shop/shop.train.inter").read_text() == (
        "session_id:token\titem_id_list:token_seq\titem_id:token\n"
        "s0\ta\tb\ns0\ta b\ta\ns0\ta b a\tc\n"
    )
    assert (counts.sessions, counts.examples, counts.items, counts.repeats) == (1, 3, 3, 1)


def test_a_prefix_keeps_its_last_200_clicks(run):
    clicks = [str(number) for number in range(203)]
    rows = examples(run(table(clicks, "ab")).dataset, "train")
    assert len(rows) == 202
    assert rows[-1] == clicks[2:]


@pytest.mark.parametrize("seconds_apart", [60, 600_000])
def test_the_default_split_suits_two_hours_and_two_years(run, seconds_apart):
    rows = [f"{n},{item},{1_600_000_000 + n * seconds_apart}" for n in range(100) for item in "ab"]
    splits = run("\n".join(["session,item,time", *rows])).report.splits
    assert [counts.sessions for counts in splits.values()] == [81, 9, 10]


def test_a_session_on_the_boundary_or_across_it_tests(run):
    days = [("ab", 0, 0), ("cd", 1, 1), ("ef", 2, 2), ("gh", 0.5, 2.5), ("ij", 3, 3)]
    rows = [f"{s},{s[0]},{at(first)}\n{s},{s[1]},{at(last)}" for s, first, last in days]
    converted = run("\n".join(["session,item,time", *rows]), test_days=1)
    assert converted.splits == "ab | cd | ef gh ij"
    assert converted.dropped == {}


def test_items_are_counted_once_after_single_clicks_go(run):
    # Without the single click, x has 1 and goes. So does "xc", but c was counted at 2 and stays.
    converted = run(table("x", "xc", "abc", "ab"), min_item_count=2)
    assert converted.splits == "abc |  | ab"
    assert converted.dropped == {
        "sessions of one click": 1,
        "clicks on items seen fewer than 2 times": 1,
        "sessions left with one click": 1,
    }


def test_unseen_test_items_stay_unless_asked(run):
    log = table("ab", "cd", "axc", "ay")
    assert run(log, test_days=HOUR).splits == "ab | cd | axc ay"
    converted = run(log, test_days=HOUR, drop_unseen=True)
    assert converted.splits == "ab | cd | ac"
    assert converted.dropped == {
        "test clicks on items that training lacks": 2,
        "test sessions left with one click": 1,
    }


@pytest.mark.parametrize(
    ("gap", "splits"),
    [(None, "ab xy | cd | ef"), ("30m", "ab xy | cd | ef"), (1801, "xy | abcd | ef")],
)
def test_a_pause_longer_than_the_gap_ends_a_session(run, gap, splits):
    log = "user,item,time\nu,d,3602\nv,x,1900\nu,a,0\nu,b,1800\nu,c,3601\nv,y,1901\n"
    assert run(log + "u,e,9000\nu,f,9001\n", gap=gap).splits == splits


def test_chosen_event_types_are_kept(run):
    log = "session,item,time,event\n1,a,1,view\n1,x,2,buy\n1,b,3,Click\n2,c,4,view\n2,d,5,view\n"
    converted = run(log, keep="view, click")
    assert converted.splits == "ab |  | cd"
    assert converted.dropped == {"rows of other event types": 1}
    with pytest.raises(InputError, match="unknown event type 'veiw'; the nearest is 'view'"):
        run(log, keep="veiw")


def test_rows_with_an_empty_cell_are_counted(run):
    converted = run(table("ab", "cd") + "s0,,1700000002\n,x,1700000002\ns0,x,\ns0, ,1700000002\n")
    assert converted.splits == "ab |  | cd"
    assert converted.dropped == {
        "rows without an item": 2,
        "rows without a session": 1,
        "rows without a time": 1,
    }


def test_diginetica_orders_by_timeframe_and_dates_by_the_last_row(run):
    rows = [
        *["1;a;100;2016-05-09", "1;b;20;2016-05-09", "1;a;3;2016-05-01"],  # dated 1 May
        *["2;b;5;2016-04-30", "2;a;5;2016-04-30"],  # equal timeframes keep the file's order
        *["3;a;1;2016-05-02", "3;b;2;2016-05-02"],  # exactly 7 days before the last
        *["4;b;1;2016-05-09", "4;b;2;2016-05-09", "4;a;3;2016-05-09"],
    ]
    converted = run("\n".join(["sessionId;itemId;timeframe;eventdate", *rows]), diginetica)
    assert converted.splits == "ba | aba | bba"
    assert converted.dropped == {"clicks in sessions on the split date": 2}


def test_yoochoose_dates_sessions_in_whole_seconds(run):
    log = yoochoose_log((0, "ab" * 5), (1 + 0.9 / 86400, "ab"), (2, "ba"))
    assert run(log, yoochoose, fraction=4).dropped["clicks in sessions on the split date"] == 2


def test_a_fraction_keeps_the_shortest_prefixes_of_the_session_that_it_cuts(run):
    # 9 + 4 + 1 = 14 examples, of which 3 stay: the last session's, and two of the one before.
    log = yoochoose_log((0, "ab" * 5), (1, "bbaab"), (2, "ab"), (5, "ba"))
    converted = run(log, yoochoose, fraction=4)
    assert converted.splits == "bba | ab | ba"
    assert converted.dropped == {"clicks before the latest 1/4 of the examples": 12}


def test_lastfm(run):
    plays = [
        *[(0, "a"), (HOUR, "a"), (9 * HOUR, "b"), (10 * HOUR, "a")],  # 8 hours is no pause
        *[(2, "c"), (2 + HOUR, "c")],  # one play once merged
        *[(4 + n / 1000, "ab"[n % 2]) for n in range(51)],
        *[(19, "b"), (19 + HOUR, ""), (20, "c"), (20 + HOUR, "d")],  # 80 days before the last
        *[(41, "d"), (41 + HOUR, "e"), (100, "e"), (100 + HOUR, "a")],
    ]
    log = "".join(f'u\t{at(day)}\t{artist}\t"Name\t\t12" mix\n' for day, artist in plays[::-1])
    converted = run(log, lastfm)
    assert converted.splits == "aba | cd | de ea"
    assert converted.dropped == {
        "rows without an item": 1,
        "clicks that repeat the one before": 2,
        "clicks in sessions longer than 50": 51,
        "sessions of one click": 2,
    }


def test_only_the_most_played_items_are_kept(run):
    reader = LogReader(Layout({r: [r] for r in ("session", "item", "time")}), Rules(top_items=2))
    assert run(table("axb", "bya"), reader.source).splits == "ab |  | ba"


def test_a_session_beyond_the_limit_is_named_and_can_be_dropped(run, monkeypatch):
    monkeypatch.setattr(pipeline, "MAX_SESSION_CLICKS", 3)
    log = table("abc", "abcd", "ab")
    with pytest.raises(InputError, match=r"'s1' is beyond the limit of 3 .*--max_session_length"):
        run(log)
    assert run(log, max_session_length=3).splits == "abc |  | ab"


@pytest.mark.parametrize(
    ("sessions", "options", "message"),
    [
        (["a", "b"], {}, "nothing is left after dropping 2 sessions of one click"),
        (["ab", "cd"], {"min_item_count": 5}, "4 clicks on items seen fewer than 5 times"),
        (["ab", "cd"], {"test_days": 7}, "to train on: sessions span 0.0417 days, and the last 7"),
        (["ab", "cd"], {"drop_unseen": True}, "to test on: .* 2 test clicks on items that"),
        (["ab"], {}, "to test on: 1 had two clicks or more"),
    ],
)
def test_a_rule_that_leaves_nothing_is_named(run, sessions, options, message):
    with pytest.raises(InputError, match=message):
        run(table(*sessions), **options)
