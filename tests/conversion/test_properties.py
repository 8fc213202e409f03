"""What holds for every log."""

from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st

from dataset_atomic import escape, read_dataset
from dataset_atomic.converting import convert
from dataset_atomic.ids import unescape
from dataset_atomic.sessions import SPLITS
from dataset_atomic.sources.log import log
from tests.conversion.helpers import examples

seeded = settings(max_examples=20, derandomize=True, deadline=None, database=None)
clicks = st.tuples(st.integers(0, 9), st.sampled_from("abcd"), st.integers(0, 30))
# Two sessions that outlast every filter, so that there is always a dataset.
ANCHORS = [(10, "a", 0), (10, "a", 1), (11, "a", 30), (11, "a", 31)]


def plain_sessions(rows, gap):
    """The rules of `convert log` in loops: sessions of two clicks or more, by their last time."""
    sessions, latest = [], {}
    for line, (user, item, time) in sorted(enumerate(rows), key=lambda row: row[1][2]):
        if user not in latest or time - latest[user][-1][0] > gap:
            latest[user] = []
            sessions.append(latest[user])
        latest[user].append((time, line, item))
    sessions.sort(key=lambda session: (session[-1][0], min(line for _, line, _ in session)))
    return [[item for *_, item in session] for session in sessions if len(session) > 1]


@seeded
@given(st.lists(clicks, max_size=80), st.sampled_from([2, 5, 100]))
def test_the_splits_in_turn_are_the_sessions_in_order_of_time(rows, gap):
    """So no example crosses a session, and no test session is older than a training one."""
    rows = rows + ANCHORS
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "clicks.csv")
        path.write_text("user,item,time\n" + "".join("{},{},{}\n".format(*row) for row in rows))
        report = convert(log(path, gap=gap), "shop", path.parent)
        dataset = read_dataset(path.parent / "shop")

    sessions = plain_sessions(rows, gap)
    prefixes = [session[:end] for session in sessions for end in range(2, len(session) + 1)]
    assert [row for split in SPLITS for row in examples(dataset, split)] == prefixes
    assert sum(len(set(getattr(dataset, split).sessions)) for split in SPLITS) == len(sessions)
    assert report.rows_read - sum(report.dropped.values()) == sum(map(len, sessions))


@settings(seeded, max_examples=200)
@given(st.text(min_size=1) | st.text("%20 5\n", min_size=1))
def test_an_escaped_id_is_one_word_and_comes_back(id):
    assert escape(id).split() == [escape(id)]
    assert unescape(escape(id)) == id
