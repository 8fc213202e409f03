import gzip
import json
import os
import subprocess
import sys
from pathlib import Path
from threading import Thread

import pytest

from recbole_repeat.cli import main
from tests.serving.stored import ITEMS, RUN, ids_of, stored
from tests.support import quick_run, write_dataset, write_small_dataset


@pytest.fixture
def printed(capsys):
    def run(*words):
        assert main(list(words)) == 0
        return capsys.readouterr()

    return run


def answers_in(text):
    return [json.loads(line) for line in text.splitlines()]


def test_help_needs_no_torch():
    code = """if True:
        import contextlib, sys, recbole_repeat.cli as cli
        for command in ("--help", "recommend", "evaluate", "serve"):
            with contextlib.suppress(SystemExit):
                cli.main([command, "--help"])
        print(*sys.modules)"""
    root = Path(__file__).parents[2]
    words = subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).split()
    assert {"--exclude_seen", "--data_path", "--port"} <= set(words)
    assert not {"torch", "recbole", "fastapi"} & set(words)


def test_one_session_as_json_and_as_a_table(printed):
    expected = stored().recommend([3, 17], top=3, explain=True)
    out, err = printed("recommend", RUN, "3", "--top", "3", "x", "17", "--json")
    assert json.loads(out) == expected
    assert "does not know: 'x'" in err
    out, _ = printed("recommend", RUN, "3", "17", "--top=3", "--explain", "--json")
    assert json.loads(out) == expected.as_answer()
    header, *rows, _, last = printed(
        "recommend", RUN, "3", "17", "--top=3", "--explain"
    ).out.splitlines()
    assert header.split() == ["item", "score", "repeat"]
    assert [row.split()[0] for row in rows] == ids_of(expected)
    assert last == f"Pattern AB; probability of a repeat {expected.repeat_probability:.3f}"


def test_popular_items_are_marked(printed):
    out, err = printed("recommend", RUN, "x", "--json")
    assert json.loads(out) == [each | {"popular": True} for each in stored().recommend([])]
    assert "the popular ones" in err


def test_seen_items_can_be_left_out_and_others_allowed(printed):
    Path("stock.txt").write_bytes("\ufeff3\r\n\r\n 8 \r\n9\r\nx\r\n".encode())
    out, err = printed("recommend", RUN, "3", "--exclude_seen", "--allowed=stock.txt", "--json")
    assert sorted(ids_of(json.loads(out))) == ["8", "9"]
    assert "stock.txt that the model does not know: 'x'" in err


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.txt", b"3\n\n17 x 4\ny\n"),
        ("in.csv", '\ufeff"3",,\r\n,,\r\n17, x, 4\r\ny,,'.encode()),
        ("in.txt.gz", gzip.compress(b"3\n \n17\tx\t4\ny\n", mtime=0)),
    ],
    ids=["spaces", "spreadsheet", "gzip"],
)
def test_a_file_of_sessions_gets_one_answer_each(name, content, printed):
    Path(name).write_bytes(content)
    _, err = printed("recommend", RUN, f"--input={name}", "--output=new/out.jsonl", "--top=5")
    expected = stored().recommend_many([[3], [17, "x", 4], ["y"]], top=5)
    assert answers_in(Path("new/out.jsonl").read_text()) == [
        {"line": line, **answer.as_answer()}
        for line, answer in zip([1, 3, 4], expected, strict=True)
    ]
    assert "answered: 3; with unknown items: 2; given the popular items: 1" in err


def test_pipes_are_read_and_written_and_stay_pipes(printed, capsys):
    os.mkfifo("in")
    os.mkfifo("out")
    received = []
    ends = [
        lambda: Path("in").write_text("3 17\n"),
        lambda: received.append(Path("out").read_text()),
    ]
    threads = [Thread(target=end, daemon=True) for end in ends]
    for thread in threads:
        thread.start()
    printed("recommend", RUN, "--input=in", "--separator=space", "--output=out")
    threads[1].join(10)
    assert answers_in(received[0])[0]["recommendations"] == stored().recommend([3, 17])
    assert Path("out").is_fifo()


def test_a_reader_that_leaves_early_is_no_error(monkeypatch, capsys):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert main(["recommend", RUN, "3"]) == 141
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "give either a session's items or --input"),
        ("3 --input=good.txt", "give either"),
        ("3 --output=out", "--output needs --input"),
        ("3 --top=many", "--top: invalid int value"),
        ("--input=good.txt --output=out --top=0", "top must be a whole number from 1"),
        ("--input=absent.txt --output=out", "absent.txt"),
        ("--input=~absent.txt --output=out", "~absent.txt"),
        ("--input=. --output=out", "Is a directory"),
        ("--input=out --output=./out", "out is also an input"),
        ("--input=quote.txt --output=out", "quote.txt, line 1501 has a stray quotation mark"),
        ("--input=mixed.txt --output=out", "holds both ',' and ';'; pass --separator"),
        ("--input=long.txt --output=out", "line 1 has over 2,000,000 characters"),
        ("--input=latin.txt --output=out", "pass --encoding"),
    ],
)
def test_a_fault_gives_one_line_and_keeps_the_earlier_output(options, message, capsys):
    files = {"out": "earlier", "good.txt": "3", "mixed.txt": "3,4\n3;4", "latin.txt": "caf\xe9"}
    files |= {"quote.txt": "3\n" * 1500 + '"3', "long.txt": "3 " * 1_000_001}
    for name, content in files.items():
        Path(name).write_text(content, encoding="latin-1")
    assert main(["recommend", RUN, *options.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert Path("out").read_text() == "earlier"
    assert {path.name for path in Path().iterdir()} == set(files)


@pytest.mark.parametrize(("model", "fit"), [("PEN4Rec", "validate"), ("STAMP", "all")])
def test_evaluate_gives_the_runs_own_figures_again(model, fit, printed):
    write_small_dataset(items=ITEMS)
    metrics = "NDCG,ItemCoverage,AveragePopularity,GAUC,RepeatHit,TailMRR"
    result = quick_run(model, output="run", fit=fit, metrics=metrics, topk=5)
    assert json.loads(printed("evaluate", "run", "--json").out)["test"] == result["test"]
    assert f"{100 * result['test']['mrr@20']:.2f}" in printed("evaluate", "run").out


def test_evaluate_says_when_the_dataset_has_moved_or_changed(printed, capsys, caplog):
    assert main(["evaluate", RUN]) == 2
    assert "pass --data_path or --dataset" in capsys.readouterr().err
    write_small_dataset(items=ITEMS)
    Path("dataset").rename("elsewhere")
    again = json.loads(printed("evaluate", RUN, "--data_path=elsewhere", "--json").out)
    assert again["test"] == stored().run.result["test"]
    assert not caplog.text
    write_small_dataset(items=ITEMS, test_seed=3)
    printed("evaluate", RUN)
    assert "small has changed since the run" in caplog.text


def test_another_dataset_is_scored_through_the_runs_ids(printed, capsys):
    second = ids_of(stored().recommend([17]))[1]
    fourth_most_popular = ids_of(stored().recommend([]))[3]
    write_dataset("later", train=["ab"], test=[[17, "new", second], ["new", fourth_most_popular]])
    result = json.loads(printed("evaluate", RUN, "--dataset=later", "--json").out)
    expected = {"hit@20": 2 / 3, "mrr@20": (0 + 1 / 2 + 1 / 4) / 3, "examples": 3}
    assert result["test"] == pytest.approx(expected, abs=1e-6)
    assert (result["unknown_targets"], result["unknown_prefixes"]) == (1, 1)

    write_dataset("foreign", train=["ab"], test=["ab"])
    assert main(["evaluate", RUN, "--dataset=foreign"]) == 2
    assert "no test session of foreign has an item that the model knows" in capsys.readouterr().err


def test_unknown_items_together_are_not_taken_for_one_popular_item(printed):
    write_small_dataset()
    quick_run(output="run", fit="all", metrics="HeadHit,TailHit")
    write_dataset("later", train=[[1, *"abcdef", 2]], valid=[[1, 2]], test=[[1, 2], [1, "a"]])
    figures = json.loads(printed("evaluate", "run", "--dataset=later", "--json").out)["test"]
    assert (figures["headhit@20"], figures["tailhit@20"]) == (1, 0)
