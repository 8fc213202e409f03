"""The one pipeline behind every log: cut into sessions, filter, split and order.

It works on the table `clicks(session, item, micros, step)`, whose `rowid` is the order of the
file. A session's clicks are ordered by time, or by `step` where the log has a column for it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from operator import itemgetter

from dataset_atomic.engine import Database, value
from dataset_atomic.errors import InputError
from dataset_atomic.sessions import SPLITS, Conversion, Session, latest_tenth
from dataset_atomic.tables.times import DAY, SECOND

MAX_SESSION_CLICKS = 2_000_000
MAX_ID_BYTES = 2_000  # so that a full prefix, escaped, still fits a line

_ORDER = "step, CASE WHEN step IS NULL THEN micros END, clicks.rowid"
_SIZES = "SELECT session FROM clicks GROUP BY session HAVING count(*)"


@dataclass(frozen=True)
class Rules:
    """A preprocessing protocol. The fields stand in the order in which they apply."""

    top_items: int | None = None
    gap: float | None = None  # in seconds; a longer pause ends a session
    merge_runs: bool = False  # consecutive clicks on one item count once
    max_session_length: int | None = None
    min_item_count: int = 1
    # SR-GNN dates a session by its last row in the file, in whole seconds, and drops the
    # sessions that fall on the split date.
    srgnn_dates: bool = False
    test_days: float | None = None  # by default, the latest tenth of the sessions
    drop_unseen: bool = False  # test clicks on items that training lacks
    fraction: int = 1  # only the latest 1/fraction of the training examples is kept
    valid_days: float | None = None  # by default, the latest tenth of the training sessions


class Pipeline:
    def __init__(self, db: Database, title: str, rules: Rules) -> None:
        self.db, self.title, self.rules = db, title, rules
        self.rows_read: int = value(db, "SELECT count(*) FROM clicks")
        self.dropped: dict[str, int] = {}
        if not self.rows_read:
            raise InputError(f"{title} has no rows")

    def drop(self, rule: str, condition: str, *parameters: object) -> None:
        """Every row that leaves the pipeline leaves here, and is counted."""
        count = value(self.db, f"DELETE FROM clicks WHERE {condition}", *parameters)
        self.dropped[rule] = self.dropped.get(rule, 0) + count
        if sum(self.dropped.values()) == self.rows_read:
            raise InputError(f"{self.title}: nothing is left after dropping {self._account()}")

    def run(self, notes: Sequence[str] = ()) -> Conversion:
        self._check_ids()
        self._cut()
        self._date()
        self._filter()
        self._split_test()
        self._keep_fraction()
        self._split_valid()
        splits = {name: self._sessions(name) for name in SPLITS}
        return Conversion(splits, self.rows_read, self.dropped, notes)

    def _check_ids(self) -> None:
        for role in ("session", "item"):
            too_long = f"SELECT {role} FROM clicks WHERE strlen({role}) > {MAX_ID_BYTES} LIMIT 1"
            if id := value(self.db, too_long):
                raise InputError(
                    f"{self.title}: the {role} id that starts {id[:40]!r} is beyond the limit "
                    f"of {MAX_ID_BYTES:,} bytes"
                )

    def _cut(self) -> None:
        if top := self.rules.top_items:
            most = f"SELECT item FROM clicks GROUP BY item ORDER BY count(*) DESC, item LIMIT {top}"
            self.drop(f"clicks on items outside the top {top:,}", f"item NOT IN ({most})")
        if self.rules.gap is not None:
            self.db.execute(
                """CREATE OR REPLACE TABLE clicks AS
                SELECT session || '_' || (1 + count(*) FILTER (pause > $gap) OVER in_time)
                    AS session, item, micros, step
                FROM (SELECT *, rowid AS line, micros - lag(micros)
                    OVER (PARTITION BY session ORDER BY micros, rowid) AS pause FROM clicks)
                WINDOW in_time AS
                    (PARTITION BY session ORDER BY micros, line ROWS UNBOUNDED PRECEDING)
                ORDER BY line""",
                {"gap": round(self.rules.gap * SECOND)},
            )

    def _date(self) -> None:
        """Sessions are dated before any click is filtered out, so that filters move none."""
        last_row = f"arg_max(micros, rowid) // {SECOND} * {SECOND}"
        date = last_row if self.rules.srgnn_dates else "max(micros)"
        self.db.execute(
            f"""CREATE TABLE dates AS SELECT session, {date} AS date, min(rowid) AS line
            FROM clicks GROUP BY session"""
        )

    def _filter(self) -> None:
        rules = self.rules
        if rules.merge_runs:
            repeats = f"""SELECT rowid FROM clicks
                QUALIFY item = lag(item) OVER (PARTITION BY session ORDER BY {_ORDER})"""
            self.drop("clicks that repeat the one before", f"rowid IN ({repeats})")
        if longest := rules.max_session_length:
            rule = f"clicks in sessions longer than {longest:,}"
            self.drop(rule, f"session IN ({_SIZES} > {longest})")
        self.drop("sessions of one click", f"session IN ({_SIZES} < 2)")
        if (least := rules.min_item_count) > 1:
            rare = f"SELECT item FROM clicks GROUP BY item HAVING count(*) < {least}"
            self.drop(f"clicks on items seen fewer than {least} times", f"item IN ({rare})")
            self.drop("sessions left with one click", f"session IN ({_SIZES} < 2)")

    def _split_test(self) -> None:
        self.db.execute(
            """CREATE TABLE sessions AS
            SELECT session, date, size, row_number() OVER (ORDER BY date, line) AS age_rank,
                'train'::ENUM ('train', 'valid', 'test', 'none') AS split
            FROM dates JOIN (SELECT session, count(*) AS size FROM clicks GROUP BY session)
                USING (session);
            DROP TABLE dates"""
        )
        too_long = f"SELECT session FROM sessions WHERE size > {MAX_SESSION_CLICKS}"
        if robot := value(self.db, too_long):
            raise InputError(
                f"{self.title}: the session {robot!r} is beyond the limit of "
                f"{MAX_SESSION_CLICKS:,} clicks; --max_session_length drops such sessions"
            )

        self._hold_out("test", self.rules.test_days)
        if self.rules.srgnn_dates:
            on_the_date = f"date = {self._days_ago(self.rules.test_days or 0)}"
            self._drop_sessions("clicks in sessions on the split date", on_the_date)
        self._require("train")
        if self.rules.drop_unseen:
            in_test = "session IN (SELECT session FROM sessions WHERE split = 'test')"
            seen = f"SELECT DISTINCT item FROM clicks WHERE NOT {in_test}"
            rule = "test clicks on items that training lacks"
            self.drop(rule, f"{in_test} AND item NOT IN ({seen})")
            alone = f"SELECT session FROM clicks WHERE {in_test} GROUP BY ALL HAVING count(*) < 2"
            self.drop("test sessions left with one click", f"session IN ({alone})")
        self._require("test")

    def _keep_fraction(self) -> None:
        """SR-GNN lists a session's examples longest first, so a cut keeps its first clicks."""
        if (fraction := self.rules.fraction) == 1:
            return
        self.db.execute(
            f"""CREATE TABLE room AS SELECT session, size,
                sum(size - 1) OVER () // {fraction} - sum(size - 1)
                    OVER (ORDER BY age_rank DESC ROWS UNBOUNDED PRECEDING) + size AS clicks
            FROM sessions WHERE split = 'train'"""
        )
        rule = f"clicks before the latest 1/{fraction} of the examples"
        self._drop_sessions(rule, "session IN (SELECT session FROM room WHERE clicks < 2)")
        beyond = f"""SELECT clicks.rowid FROM clicks JOIN room USING (session)
            WHERE room.clicks BETWEEN 2 AND size - 1
            QUALIFY row_number() OVER (ORDER BY {_ORDER}) > room.clicks"""
        self.drop(rule, f"rowid IN ({beyond})")
        self._require("train")

    def _split_valid(self) -> None:
        days = self.rules.valid_days
        self._hold_out("valid", days and days + (self.rules.test_days or 0))
        self._require("train")

    def _hold_out(self, split: str, days: float | None) -> None:
        """Move to `split` the training sessions of the last `days`, or their latest tenth."""
        if days is None:
            count = value(self.db, "SELECT count(*) FROM sessions WHERE split = 'train'")
            latest = f"""age_rank IN (SELECT age_rank FROM sessions WHERE split = 'train'
                ORDER BY age_rank DESC LIMIT {latest_tenth(count)})"""
        else:
            latest = f"date >= {self._days_ago(days)}"
        self.db.execute(f"UPDATE sessions SET split = '{split}' WHERE split = 'train' AND {latest}")

    def _days_ago(self, days: float) -> str:
        return f"(SELECT max(date) FROM sessions) - {round(days * DAY)}"

    def _drop_sessions(self, rule: str, condition: str) -> None:
        self.db.execute(f"UPDATE sessions SET split = 'none' WHERE {condition}")
        self.drop(rule, "session IN (SELECT session FROM sessions WHERE split = 'none')")

    def _require(self, split: str) -> None:
        query = "SELECT 1 FROM clicks JOIN sessions USING (session) WHERE split = ? LIMIT 1"
        if value(self.db, query, split):
            return
        count, span = value(self.db, "SELECT (count(*), max(date) - min(date)) FROM sessions")
        held_out = (self.rules.test_days or 0) + (self.rules.valid_days or 0)
        if held_out * DAY >= span and held_out:
            cause = f"sessions span {span / DAY:.3g} days, and the last {held_out:g} are held out"
        else:
            cause = f"{count:,} had two clicks or more; dropped were {self._account() or 'none'}"
        raise InputError(f"{self.title}: no session is left to {split} on: {cause}")

    def _account(self) -> str:
        return ", ".join(f"{count:,} {rule}" for rule, count in self.dropped.items() if count)

    def _sessions(self, split: str) -> Iterator[Session]:
        result = self.db.execute(
            f"""SELECT session, item FROM clicks JOIN sessions USING (session) WHERE split = ?
            ORDER BY age_rank, {_ORDER}""",
            [split],
        )
        rows = chain.from_iterable(iter(lambda: result.fetchmany(10_000), []))
        for session, clicks in groupby(rows, itemgetter(0)):
            yield Session(session, [item for _, item in clicks])
