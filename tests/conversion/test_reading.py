import shutil
from pathlib import Path

import numpy as np
import pytest

from dataset_atomic import InputError, prepare, read_dataset
from dataset_atomic.sources.lines import sessions
from tests.conversion.helpers import examples, sessions_of

FORMAT_1 = Path(__file__).parent / "format_1"
HEADER = "session_id:token\titem_id_list:token_seq\titem_id:token\n"


def write(folder, header=HEADER, **splits):
    folder.mkdir(parents=True, exist_ok=True)
    for split, rows in splits.items():
        (folder / f"{folder.name}.{split}.inter").write_text(header + rows.replace(",", "\t"))
    return folder


def test_a_dataset_of_format_1_still_opens():
    dataset = read_dataset(FORMAT_1)
    assert dataset.name == "format_1"
    assert dataset.item_ids == ["7", "007", '12"', "50%", "red shoe", "é"]
    train = dataset.train
    assert train.clicks.tolist() == [2, 2, 5, 1]
    assert train.offsets.tolist() == [0, 1, 3, 4]
    assert train.targets.tolist() == [5, 2, 4]
    assert train.sessions.tolist() == [0, 0, 1]
    assert examples(dataset, "valid") == [['12"', "7"]]
    assert examples(dataset, "test") == [["7", "é"]]


@pytest.mark.parametrize("split", ["train", "valid"])
def test_arrays_are_writable_and_typed_even_when_empty(run, split):
    arrays = vars(getattr(run("a,b\nc,d", sessions).dataset, split)).values()
    assert [array.dtype for array in arrays] == [np.int32, np.int64, np.int32, np.int32]
    assert all(array.flags.writeable for array in arrays)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("conversion.json", '{"format": 2}', "has format 2; upgrade"),
        ("conversion.json", "{", "is damaged"),
        ("format_1.test.inter", HEADER + "1\t7\t00", "cut short"),
    ],
)
def test_a_later_or_damaged_dataset_is_refused(tmp_path, file, content, message):
    folder = shutil.copytree(FORMAT_1, tmp_path / "format_1")
    (folder / file).write_text(content)
    with pytest.raises(InputError, match=message):
        read_dataset(folder)


def test_rows_lost_since_the_conversion_are_pointed_out(tmp_path, caplog):
    folder = shutil.copytree(FORMAT_1, tmp_path / "format_1")
    read_dataset(folder)
    assert not caplog.text
    (folder / "format_1.valid.inter").unlink()
    read_dataset(folder)
    assert "valid.inter has 0 examples, but was written with 1" in caplog.text


def test_rows_of_bare_tabs_are_skipped(tmp_path):
    rows = "1,a,b\n,,\n2,c,d\n , ,\n"
    dataset = read_dataset(write(tmp_path / "own", train=rows, valid=",,\n", test=rows))
    assert examples(dataset, "test") == [["a", "b"], ["c", "d"]]
    assert examples(dataset, "valid") == [["c", "d"]]


def test_the_test_set_does_not_move_the_other_items(tmp_path):
    folder = write(tmp_path / "own", train="1,z,m\n", valid="2,m,y\n", test="3,z a,b\n")
    assert read_dataset(folder).item_ids == ["m", "y", "z", "a", "b"]


def test_without_a_validation_file_whole_sessions_are_held_out(tmp_path):
    # As in RecBole's benchmarks: an id for each row, and a session's longest prefix first.
    train = "1,a b,c\n2,a,b\n3,d e f,g\n4,d e,f\n5,d,e\n"
    dataset = read_dataset(write(tmp_path / "own", train=train, test="1,a,b\n"))
    assert examples(dataset, "train") == [list("abc"), list("ab")]
    assert examples(dataset, "valid") == [list("defg"), list("def"), list("de")]


def test_other_columns_loose_spaces_and_interleaved_sessions(tmp_path):
    header = "item_id:token\tlength:float\titem_id_list:token_seq\tuser_id:token\n"
    rows = "b,1,a ,u\n5%,1,c,v\nc,2,a  b,u\n"
    dataset = read_dataset(write(tmp_path / "own", header, train=rows, valid=rows, test=rows))
    assert examples(dataset, "valid") == [["a", "b"], ["c", "5%"], ["a", "b", "c"]]
    assert dataset.train.sessions.tolist() == [0, 1, 0]


def test_a_click_level_file_is_converted_and_left_alone(data_path):
    (data_path / "own").mkdir(parents=True)
    header = "user_id:token\titem_id:token\trating:float\ttimestamp:float\n"
    rows = "u\tb\t5\t60\nu\ta\t5\t0\nu\tc\t5\t9000\nu\td\t5\t9001\n"
    (data_path / "own/own.inter").write_text(header + rows)
    dataset = read_dataset(prepare("own", data_path))
    assert (dataset.name, sessions_of(dataset, "train")) == ("own", [["a", "b"]])
    assert [path.name for path in (data_path / "own").iterdir()] == ["own.inter"]


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        ({"train": "1,a,b\n"}, r"own\.test\.inter is missing"),
        ({"train": "", "test": "1,a,b\n"}, r"own\.train\.inter has no rows"),
        ({"train": "1,a,b\n2,,b\n", "test": "1,a,b\n"}, "line 3: the prefix or the target"),
        ({"train": "1,a,b\n", "test": "1,a,b\n2,a"}, r"test\.inter, line 3 has too few fields"),
    ],
)
def test_faults_in_atomic_files(tmp_path, splits, message):
    with pytest.raises(InputError, match=message):
        read_dataset(write(tmp_path / "own", **splits))
