import pickle

import pytest

from dataset_atomic import InputError
from dataset_atomic.sources.srgnn import srgnn
from tests.conversion.helpers import examples

TRAIN = [[1, 2, 1], [9], [2, 3]]
TEST = ([[3, 1], [3], [3, 1], [3]], [4, 1, 4, 1])


@pytest.fixture
def pickles(tmp_path):
    (tmp_path / "all_train_seq.txt").write_bytes(pickle.dumps(TRAIN))
    (tmp_path / "test.txt").write_bytes(pickle.dumps(TEST))
    return tmp_path


def test_sessions_are_recovered_from_examples(run, pickles):
    converted = run(pickles, srgnn)
    assert converted.splits == "121 | 23 | 314 314"
    assert converted.dropped == {"sessions of one click": 1}


def test_training_examples_win_over_sessions_and_none_is_added(run, pickles):
    (pickles / "train.txt").write_bytes(pickle.dumps(([[5, 6, 7], [5, 6], [1]], [8, 7, 2])))
    assert examples(run(pickles, srgnn).dataset, "train") == [list("567"), list("5678")]


def test_a_pickle_cannot_run_code(run, pickles):
    class Trap:
        def __reduce__(self):
            return open, (str(pickles / "sprung"), "w")

    (pickles / "test.txt").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match="could run code"):
        run(pickles, srgnn)
    assert not (pickles / "sprung").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps(TEST)[:-5], "is not a whole pickle"),
        (b"1 2 3\n", "is not a whole pickle"),
        (pickle.dumps(TRAIN), "does not hold prefixes and targets"),
        (pickle.dumps(([[1], [2]], [3])), "does not hold prefixes and targets"),
        (pickle.dumps(([[]], [3])), "does not hold prefixes and targets"),
        (pickle.dumps(([], [])), "is left to test on"),
    ],
)
def test_a_wrong_file_is_named(run, pickles, content, message):
    (pickles / "test.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        run(pickles, srgnn)
