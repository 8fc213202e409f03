"""Names, caches and downloads, and that nothing a user has is lost."""

import hashlib
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from dataset_atomic import InputError, converting, prepare, read_dataset, writing
from dataset_atomic.converting import convert
from dataset_atomic.downloads import DOWNLOADS, Download
from dataset_atomic.sources.log import log
from tests.conversion.helpers import examples, sessions_of, table

PICKLES = {
    "all_train_seq.txt": pickle.dumps([[1, 2], [2, 3]]),
    "test.txt": pickle.dumps(([[3]], [1])),
}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def folders(data_path):
    return sorted(path.name for path in data_path.iterdir() if path.is_dir())


@pytest.fixture
def clicks(tmp_path):
    path = tmp_path / "clicks.csv"
    path.write_text(table("abx", "ab", "ba"))
    return path


@pytest.fixture
def server(tmp_path, cache, monkeypatch):
    """A local server, from which `diginetica` is now a download of two tiny pickles."""
    site = tmp_path / "site"
    site.mkdir()
    for name, content in PICKLES.items():
        (site / name).write_bytes(content)
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in PICKLES.items()}
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setitem(DOWNLOADS, "diginetica", Download(url, checksums))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_the_demo_is_seeded_synthetic_and_repeats_by_a_rule(tmp_path, capsys):
    first, second = (prepare("demo", tmp_path / name) for name in "ab")
    assert contents(first) == contents(second)
    assert "Synthetic" in capsys.readouterr().err
    rows = examples(read_dataset(first), "train")
    repeats = [row for row in rows if row[-1] in row[:-1]]
    assert 0.2 < len(repeats) / len(rows) < 0.3
    assert sum(row[-3:-2] == row[-1:] for row in repeats) / len(repeats) > 0.7


def test_a_download_is_checked_cached_and_converted(server, cache, data_path):
    assert examples(read_dataset(prepare("diginetica", data_path)), "test") == [["3", "1"]]
    assert contents(cache / "diginetica") == PICKLES


def test_offline_the_message_says_what_to_get_and_where_to_put_it(server, cache, data_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(
        InputError, match=r"save http\S+/all_train_seq.txt and \S+ in .*diginetica$"
    ):
        prepare("diginetica", data_path)
    assert contents(cache / "diginetica") == {}
    assert folders(data_path) == []


def test_a_wrong_download_is_not_kept(server, cache, data_path, tmp_path):
    (tmp_path / "site/test.txt").write_bytes(b"<html>")
    with pytest.raises(InputError, match="wrong checksum"):
        prepare("diginetica", data_path)
    assert list(contents(cache / "diginetica")) == ["all_train_seq.txt"]


def test_a_changed_benchmark_file_is_refused_and_not_overwritten(server, cache, data_path):
    prepare("diginetica", data_path)
    (cache / "diginetica/test.txt").write_bytes(b"mine")
    with pytest.raises(InputError, match="is not the published file"):
        prepare("diginetica", data_path)
    assert (cache / "diginetica/test.txt").read_bytes() == b"mine"


def test_a_raw_log_is_converted_once_it_is_in_the_cache_folder(cache, data_path):
    with pytest.raises(InputError, match=r"get yoochoose-clicks\.dat from https://.*yoochoose1_4$"):
        prepare("yoochoose1_4", data_path)
    raw = cache / "yoochoose1_4/yoochoose-clicks.dat"
    raw.parent.mkdir(parents=True)
    raw.write_text("".join(f"{n},2014-04-0{n}T10:00:00Z,{i},0\n" for n in (1, 5) for i in "ababab"))
    assert examples(read_dataset(prepare("yoochoose1_4", data_path)), "train") == [["a", "b"]]
    raw.unlink()
    assert prepare("yoochoose1_4", data_path) == data_path / "yoochoose1_4"


def test_a_log_is_converted_again_only_when_something_changed(
    clicks, data_path, capsys, monkeypatch
):
    def first_session(**options):
        dataset = read_dataset(prepare(str(clicks), data_path, options))
        return "".join(sessions_of(dataset, "train")[0]), "rows read" in capsys.readouterr().err

    assert first_session() == ("abx", True)
    assert first_session() == ("abx", False)
    assert first_session(min_item_count="2") == ("ab", True)
    assert first_session(min_item_count=2) == ("ab", False)
    assert first_session() == ("abx", False)
    clicks.write_text(table("aby", "ab", "ba"))
    assert first_session() == ("aby", True)
    monkeypatch.setattr(converting, "REVISION", -1)
    assert first_session() == ("aby", True)


@pytest.mark.parametrize("name", ["demo", "diginetica", "lastfm", "shop"])
@pytest.mark.parametrize("by_hand", [False, True])
def test_a_users_dataset_is_used_whatever_its_name(server, clicks, data_path, name, by_hand):
    convert(log(clicks), name, data_path)
    if by_hand:
        (data_path / name / "conversion.json").unlink()
    before = contents(data_path / name)
    assert contents(prepare(name, data_path)) == before


def test_two_processes_may_prepare_at_once(data_path):
    code = "import sys, pathlib, dataset_atomic as d; d.prepare('demo', pathlib.Path(sys.argv[1]))"
    start = partial(subprocess.run, capture_output=True, text=True, check=True)
    with ThreadPoolExecutor() as pool:
        finished = list(pool.map(start, [[sys.executable, "-c", code, data_path]] * 2))
    assert sum("rows read" in process.stderr for process in finished) == 1
    assert len(read_dataset(data_path / "demo").item_ids) == 300


@pytest.mark.parametrize(
    ("dataset", "options", "message"),
    [
        ("digenetica", {}, "the nearest is 'diginetica'"),
        ("shops", {}, "the nearest is 'shop'"),
        ("absent.csv", {}, "absent.csv is neither a log file nor a folder"),
        ("demo", {"gap": "30m"}, "--gap applies to a log file"),
        ("clicks.csv", {"gapp": 1}, "the nearest is 'gap'"),
        ("clicks.csv", {"gap": "soon"}, "--gap takes a duration"),
        ("clicks.csv", {"gap": "9" * 50}, "--gap takes a duration"),
        ("clicks.csv", {"encoding": "hex"}, "--encoding takes a name"),
        ("clicks.csv", {"session": 1, "item": 1, "time": 3}, "is given two roles"),
        ("clicks.csv", {"test_days": "nan"}, "--test_days takes a number above 0"),
        ("clicks.csv", {"min_item_count": 2.5}, "--min_item_count takes a whole number"),
        ("clicks.csv", {"time_format": "%Q"}, "--time_format takes a pattern"),
        ("clicks.csv", {"session": "a", "user": "b"}, "not both"),
        ("clicks.csv", {"item": "session"}, "is given two roles"),
    ],
)
def test_a_wrong_name_or_option(clicks, data_path, monkeypatch, dataset, options, message):
    monkeypatch.chdir(clicks.parent)
    convert(log(clicks), "shop", data_path)
    with pytest.raises(InputError, match=message):
        prepare(dataset, data_path, options)


def test_an_interrupted_conversion_leaves_the_earlier_dataset_whole(clicks, data_path, monkeypatch):
    def interrupt(text):
        raise KeyboardInterrupt

    convert(log(clicks), "shop", data_path)
    before = contents(data_path / "shop")
    monkeypatch.setattr(writing, "_field", interrupt)
    for name in ("shop", "new"):
        with pytest.raises(KeyboardInterrupt):
            convert(log(clicks), name, data_path)
    assert contents(data_path / "shop") == before
    assert folders(data_path) == ["shop"]


def test_a_dataset_set_aside_by_a_killed_process_comes_back(clicks, data_path):
    convert(log(clicks), "shop", data_path)
    before = contents(data_path / "shop")
    (data_path / ".shop.work").mkdir()
    (data_path / "shop").rename(data_path / ".shop.work/old")
    with pytest.raises(InputError, match="nothing is left"):
        convert(log(clicks, min_item_count=99), "shop", data_path)
    assert contents(data_path / "shop") == before


def test_other_files_in_the_folder_outlast_a_conversion(clicks, data_path):
    (data_path / "shop").mkdir(parents=True)
    inside = clicks.rename(data_path / "shop/clicks.csv")
    for _ in range(2):
        convert(log(inside), "shop", data_path)
    assert inside.read_text() == table("abx", "ab", "ba")


def test_atomic_files_from_elsewhere_are_not_replaced(clicks, data_path):
    (data_path / "shop").mkdir(parents=True)
    (data_path / "shop/shop.train.inter").write_text("mine")
    with pytest.raises(InputError, match="choose another --name"):
        convert(log(clicks), "shop", data_path)


@pytest.mark.parametrize("file", ["shop", "shop/shop.yaml"])
def test_a_file_in_the_datasets_place_is_not_replaced(clicks, data_path, file):
    (data_path / file).parent.mkdir(parents=True)
    (data_path / file).write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        convert(log(clicks), "shop", data_path)
    assert (data_path / file).read_text() == "mine"


def test_a_path_wins_over_a_stored_dataset_of_its_name(clicks, data_path, monkeypatch):
    monkeypatch.chdir(clicks.parent)
    for place in (data_path, clicks.parent):
        convert(log(clicks), "shop", place)
    assert prepare("./shop", data_path) == clicks.parent / "shop"
    assert prepare("shop", data_path) == data_path / "shop"


def test_recboles_key_encoding_is_valid_on_a_split_dataset(clicks, data_path):
    convert(log(clicks), "shop", data_path)
    assert prepare("shop", data_path, {"encoding": "utf-8"}) == data_path / "shop"


def test_a_cached_dataset_that_lost_a_file_is_converted_again(clicks, data_path):
    folder = prepare(str(clicks), data_path)
    before = contents(folder)
    (folder / "clicks.valid.inter").unlink()
    assert contents(prepare(str(clicks), data_path)) == before
