import json
import subprocess
import sys

import pytest

from dataset_atomic import InputError
from recbole_repeat.cli.convert import main
from tests.conversion.helpers import table


def test_the_account_is_printed_and_saved(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text(table("aba", "x", "cd", "ee", header="visit,item,time"))
    main(["log", "a.csv", "--name", "shop", "--session=visit"])

    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    expected = ["rows read 8", "dropped: sessions of one click 1", "train 1 2 2 50.0%"]
    assert set(expected) <= set(lines)
    saved = json.loads((tmp_path / "dataset/shop/conversion.json").read_text())
    assert (saved["format"], saved["rows_read"], saved["items"]) == (1, 8, 5)
    assert saved["splits"]["test"]["repeats"] == 1


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ([], "FORMAT"),
        (["csv", "a.csv", "--name=a"], "invalid choice"),
        (["log", "a.csv"], "--name"),
        (["log", "absent.csv", "--name=a"], "absent.csv is missing"),
        (["log", ".", "--name=a"], "is not a regular file"),
        (["log", "a.csv", "--name=../a"], "--name takes a plain folder name"),
        (["yoochoose", "a.csv", "--name=a", "--fraction=8"], "--fraction"),
        (["lastfm", "a.csv", "--name=a", "--gap=1h"], "--gap"),
    ],
)
def test_a_usage_fault(tmp_path, monkeypatch, argv, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        main(argv)


def test_converting_imports_neither_torch_nor_recbole():
    code = (
        "import sys, recbole_repeat.cli.convert; assert not {'torch', 'recbole'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
