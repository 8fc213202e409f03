"""Real files, which `RECBOLE_REPEAT_DATA` points to."""

import shutil

import pytest

from dataset_atomic import prepare, read_dataset
from dataset_atomic.sources.lines import sessions
from dataset_atomic.sources.log import log
from dataset_atomic.sources.raw import diginetica, lastfm, yoochoose


@pytest.mark.parametrize(
    ("name", "counts"),
    [("diginetica", (719_470, 60_858, 43_097)), ("yoochoose1_64", (369_859, 55_898, 17_745))],
)
def test_the_benchmarks_have_the_papers_counts(real_file, data_path, name, counts):
    real_file(f"{name}/all_train_seq.txt")
    real_file(f"{name}/test.txt")
    data = read_dataset(prepare(name, data_path))
    train = len(data.train.targets) + len(data.valid.targets)
    assert (train, len(data.test.targets), len(data.item_ids)) == counts


@pytest.mark.parametrize(
    ("file", "source", "options", "counts"),
    [
        ("raw/diginetica-12k.csv", diginetica, {}, (469, 1205, 99, 309)),
        ("raw/yoochoose-2k.dat", yoochoose, {"fraction": 1}, (158, 357, 51, 90)),
    ],
)
def test_excerpts_give_the_counts_of_srgnns_script(run, real_file, file, source, options, counts):
    report = run(real_file(file), source, **options).report
    train, valid, test = report.splits.values()
    examples = train.examples + valid.examples
    assert (train.sessions + valid.sessions, examples, test.examples, report.items) == counts


@pytest.mark.parametrize(("fraction", "examples"), [(4, 89), (64, 5)])
def test_fractions_of_the_yoochoose_excerpt(run, real_file, fraction, examples):
    totals = run(real_file("raw/yoochoose-2k.dat"), yoochoose, fraction=fraction).report.totals()
    assert (totals["train + valid examples"], totals["test examples"]) == (examples, 51)


@pytest.mark.parametrize(
    ("file", "source", "rows"),
    [
        ("raw/diginetica-500.csv", diginetica, 500),
        ("raw/lastfm-5k.tsv", lastfm, 5000),
        ("raw/lastfm-239k.tsv.gz", lastfm, 239_308),
        ("logs/yoochoose-70k.tsv", log, 70_278),
        ("logs/retailrocket-10k.csv", log, 10_080),
        ("logs/retailrocket-events-100.csv", log, 100),
        ("logs/lastfm-sessions-65k.txt", sessions, 729_333),
    ],
)
def test_every_row_is_kept_or_counted(run, real_file, file, source, rows):
    report = run(real_file(file), source).report
    kept = sum(counts.examples + counts.sessions for counts in report.splits.values())
    assert report.rows_read == kept + sum(report.dropped.values()) == rows


def test_recboles_own_session_file(real_file, data_path):
    (data_path / "own").mkdir(parents=True)
    for split in ("train", "test"):
        file = real_file("logs/diginetica-session.test.inter")
        shutil.copyfile(file, data_path / f"own/own.{split}.inter")
    dataset = read_dataset(prepare("own", data_path))
    assert (len(dataset.test.targets), len(set(dataset.test.sessions))) == (60_858, 15_963)
    assert len(set(dataset.valid.sessions)) == 1596
