"""Files as people have them."""

import gzip
import os
import subprocess
import sys

import duckdb
import pytest

from dataset_atomic import InputError, escape
from dataset_atomic.sources.lines import sessions
from dataset_atomic.sources.raw import yoochoose
from tests.conversion.helpers import sessions_of, table

CLEAN, SPLITS = table("abc", "de", "fg"), "abc | de | fg"
LINES = CLEAN.splitlines()
JSON = '\t{"a": 1, "b": 2, "c": 3, "d": 4, "e": 5, "f": 6}\n'

SAME_AS_CLEAN = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and a column of JSON": "session\titem\ttime\tdata\n"
    + "".join(line.replace(",", "\t") + JSON for line in LINES[1:]),
    "tabs and quotes": "".join('"' + line.replace(",", '"\t"') + '"\n' for line in LINES),
    "spaces after commas": CLEAN.replace(",", ", "),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "two kinds of line end": CLEAN.replace("\n", "\r\n", 3),
    "CR twice, as Python's csv writes on Windows": CLEAN.replace("\n", "\r\r\n"),
    "title with its own line ends": "Clicks\r\n\r\n" + CLEAN,
    "title with quotation marks": '"Shop" clicks\n' + CLEAN,
    "title of two lines in one cell": '"Shop\nclicks"\n' + CLEAN,
    "header with a line break": CLEAN.replace("\n", ",x\n").replace("x", '"a\nb\nc"', 1),
    "no last line end": CLEAN.rstrip(),
    "header's case": CLEAN.replace("session,item,time", "Session ID,itemId,TIMESTAMP"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + "  \n,,\n",
    "title": "Clicks, by item\n\n" + CLEAN,
    "title padded by a spreadsheet": "Clicks,,\n,,\n" + CLEAN,
    "rows reversed": "\n".join([LINES[0], *LINES[:0:-1]]),
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_another_form_gives_the_same_result(run, form):
    assert run(SAME_AS_CLEAN[form]).splits == SPLITS


def test_gzip(run):
    assert run(gzip.compress(CLEAN.encode()), file="clicks.CSV.GZ").splits == SPLITS


@pytest.mark.parametrize("time", ["time", "to_timestamp(time)", "make_timestamp_ms(1000 * time)"])
def test_parquet(run, tmp_path, time):
    (tmp_path / "a.csv").write_text(table([1, 2**63 - 1], [3, 4]))
    rows = duckdb.read_csv(str(tmp_path / "a.csv")).select(f"session, item, {time} AS ts")
    rows.write_parquet(str(tmp_path / "a.parquet"))
    assert sessions_of(run(tmp_path / "a.parquet").dataset, "train") == [["1", str(2**63 - 1)]]


@pytest.mark.parametrize("encoding", ["latin-1", "Windows-1252", "utf-16", "utf-16-be", "gbk"])
def test_another_encoding_needs_its_option(run, encoding):
    content = table("aé", "cd").encode(encoding)
    with pytest.raises(InputError, match=r"is not utf-8 text; pass --encoding"):
        run(content)
    assert run(content, encoding=encoding).splits == "aé |  | cd"


def test_names_and_paths_stay_text(run, tmp_path):
    (tmp_path / "it's 1.csv").write_text(table("xx", "xx"))
    log = table("abc", "de", "fg", header="session,it's; DROP {0},time")
    assert run(log, file="it's [1].csv", item="it's; DROP {0}").splits == SPLITS


def test_columns_without_a_header_go_by_number(run):
    assert run("\n".join(LINES[1:]), session=1, item=2, time=3).splits == SPLITS


def test_a_row_that_holds_the_columns_numbers_is_no_header(run):
    log = "7,a,5,1\n7,b,5,2\n1,2,4,3\n1,c,3,4\n"
    assert run(log, session=1, item=2, time=4).splits == "ab |  | 2c"


def test_a_first_row_without_a_time_is_no_header(run):
    converted = run("\n".join(["s0,x,", *LINES[1:]]), session=1, item=2, time=3)
    assert converted.dropped == {"rows without a time": 1}


def test_rows_between_stray_quotation_marks_are_pointed_out(run):
    log = 'session,item,time,title\n1,a,1,"x\n1,b,2,y\n1,c,3,12"\n1,d,4,\n2,e,5,\n2,f,6,\n'
    assert "inside quoted fields: 2; if quotation marks" in str(run(log).report)
    assert run(log, quoted="false").splits == "abcd |  | ef"


@pytest.mark.parametrize("day", ["202401{:02}", "202401{:02}1000", "453{:02}.5"])
def test_dates_are_not_taken_for_seconds_where_pauses_count(run, day):
    rows = [f"u,{item},{day.format(n)}" for n, items in [(1, "ab"), (20, "cd")] for item in items]
    log = "\n".join(["user,item,time", *rows])
    with pytest.raises(InputError, match=r"the times look like .*--time_format"):
        run(log)
    if day == "202401{:02}":
        assert run(log, time_format="%Y%m%d").splits == "ab |  | cd"


@pytest.mark.parametrize(
    "head", ["", "SessionID,Timestamp,ItemID,Category\n", "a,b,c,d\n", "Log\n"]
)
def test_yoochoose_with_and_without_a_header(run, head):
    rows = [f"{n},2014-04-0{n}T10:00:00.000Z,{item},0\n" for n in (1, 5) for item in "ababa" * n]
    assert run(head + "".join(rows), yoochoose, fraction=4).report.rows_read == 30


def test_yoochoose_in_another_order_is_not_read_by_position(run):
    with pytest.raises(InputError, match="has no item column"):
        run(table("12", "34", header="session,code,time"), yoochoose, fraction=4)


def test_ids_come_back_as_given(run):
    ids = ["007", "7", "7.0", "NA", "null", "1" * 30, "red shoe", " pad ", "é", "e\u0301", "50%"]
    ids += ["%20", "a\tb", "a\nb", "a\u00a0b", '"', '12" vinyl', "'x'", "#1", "a,b", "\\N", "[b]"]
    log = table(*[['"' + id.replace('"', '""') + '"' for id in ids]] * 2)
    assert sessions_of(run(log).dataset, "train") == [ids]


def test_only_white_space_and_percent_are_escaped():
    assert escape('é/a b\t5%\u00a0"') == 'é/a%20b%095%25%C2%A0"'


@pytest.mark.parametrize(
    ("early", "late", "options"),
    [
        ("1700000000.001", "1700000000.002", {}),
        ("1700000000001", "1700000000002", {}),
        ("1700000000001000", "1700000000002000000", {}),
        ("9", "10", {}),
        ("2024-01-01T10:00:00.001Z", "2024-01-01 10:00:00.002", {}),
        ("2024-01-01T12:00:00+05:30", "2024-01-01T07:00:00Z", {}),
        ("2024-01-01 12:00:00 +0530", "2024-01-01 06:30:00.001 UTC", {}),
        ("31/01/2024 10:00", "01/02/2024 09:00", {}),
        ("1/31/2024 9:00:00 AM", "1/31/2024 1:00:00 PM", {}),
        ("31.01.2024 10:00:00.09", "31.01.2024 10:00:00.1", {}),
        ("02/01/2024", "01/02/2024", {"time_format": "%d/%m/%Y"}),
        ("01/02/2024", "02/01/2024", {"time_format": "%m/%d/%Y"}),
        ("5", "400000000", {"time_format": "milliseconds"}),
    ],
)
def test_times_order_exactly_and_ties_keep_the_files_order(run, early, late, options):
    rows = f"1,c,{late}\n1,b,{early}\n1,a,{early}\n0,y,{late}\n0,x,{late}\n"
    assert run("session,item,time\n" + rows, **options).splits == "bac |  | yx"


def test_the_machines_time_zone_changes_nothing(tmp_path):
    # In New York, the second time would come after the third.
    times = ["2024-03-10 01:00:00", "2024-03-10 02:30:00", "2024-03-10T03:00:00Z"]
    rows = [f"{n},{item},{time}" for n in (1, 2) for item, time in zip("abc", times, strict=True)]
    (tmp_path / "a.csv").write_text("\n".join(["session,item,time", *rows]))
    command = ["convert", "log", tmp_path / "a.csv", "--name=a", f"--data_path={tmp_path}"]
    environment = os.environ | {"TZ": "America/New_York"}
    subprocess.run([sys.executable, "-m", "recbole_repeat", *command], env=environment, check=True)
    assert (tmp_path / "a/a.train.inter").read_text().endswith("1\ta b\tc\n")


FAULTS = {
    "is empty": "",
    "has no rows": LINES[0],
    "has no item column; its columns are 'session', 'thing', 'time'; pass --item": "Title\n"
    + CLEAN.replace("item", "thing"),
    "has no session column.*--session=COLUMN, or --user": CLEAN.replace("session", "who"),
    "has 2 item columns, 'item', 'sku'.*--item": "session,item,time,sku\n1,a,1,b\n",
    "line 9 has too few fields.*cut short": CLEAN + "s2,h",
    "line 9 has too many fields": CLEAN + "s2,h,1700009000,x\n",
    "line 30009 has too many fields": CLEAN + "s2,h,1700009000\n" * 30_000 + "s,h,1,x\n",
    "line 9 has a quotation mark": CLEAN + 's2,"h,1700009000\ns2,h,1700009000\n',
    "line 15: 'soon' cannot be read": f'Title\n\n{CLEAN}\n \ns,"a\nb",1700009000\ns,h,soon',
    "line 9: '1970-01-01 04:43:20' is an unlikely time.*cut short": CLEAN + "s2,h,17000",
    "line 2: '2611-.* is an unlikely time.*--time_format": "session,item,time\n1,a,20240101100000",
    "day and month cannot be told apart.*--time_format": "session,item,time\n1,a,01/02/2024",
    "line 2: '01/02/24' cannot be read.*--time_format": "session,item,time\n1,a,01/02/24",
    "line 11 has too many fields": CLEAN + " \ns2,h,1700009000\r\ns2,h,1700009000,x\n",
    "line 10 is not utf-8": CLEAN.encode() + b" \ns2,\xe9,1700009000\n",
    "item id that starts 'xxx.*limit of 2,000 bytes": table(["x" * 2001, "b"], "ab"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named_in_one_line(run, message):
    with pytest.raises(InputError, match=message) as caught:
        run(FAULTS[message])
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("count", [2, 20_000])
def test_gzip_cut_short(run, count):
    with pytest.raises(InputError, match="cut short"):
        run(gzip.compress(table(*["ab"] * count).encode())[:-20], file="clicks.csv.gz")


def test_parquet_cut_short(run):
    with pytest.raises(InputError, match="cut short"):
        run(b"PAR1" + bytes(100), file="clicks.parquet")


def test_a_last_line_that_may_be_cut_is_pointed_out(run):
    assert "cut short" in str(run(CLEAN.rstrip()).report)
    assert "cut short" not in str(run(CLEAN).report)


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c\nd,e\nx\nf,g\n",
        "a b  c\n\nd e\nf g",
        "\ufeffa\tb\tc\t\r\nd\te\t\t\r\nf\tg\t\t\r\n",
        '["a", "b", "c"]\n[d, e]\n[f, g]\n',
        "['a', 'b', 'c']\n['d', 'e']\n['f', 'g']\n",
    ],
)
def test_one_session_a_line(run, text):
    assert run(text, sessions).splits == SPLITS


def test_brackets_around_ids_are_kept(run):
    assert run("[a],[b]\n[c],[d]\n", sessions).splits == "[a][b] |  | [c][d]"


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "has no rows"), ("1\ta,b\n", "--separator"), ('a,b\n"c,d\n', "line 2 has a stray")],
)
def test_faults_in_a_file_of_sessions(run, text, message):
    with pytest.raises(InputError, match=message):
        run(text, sessions)
