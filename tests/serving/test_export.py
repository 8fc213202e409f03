import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from recbole_repeat import Recommender
from recbole_repeat.cli import main
from tests.support import AWKWARD_SESSIONS, quick_run, random_sessions, write_small_dataset

SESSIONS = [*AWKWARD_SESSIONS, *random_sessions(30, items=30, longest=70), [99], [7, 99, 8, 0, 7]]


@pytest.mark.parametrize("model", ["RNMSR", "PEN4Rec"])
def test_onnx_runtime_gives_what_recommend_gives(model, capsys):
    write_small_dataset(items=30)
    quick_run(model, output="run", fit="all", epochs=5)
    assert main(["export", "run", "--output=model.onnx", "--top=5"]) == 0
    assert not capsys.readouterr().err
    assert b"recbole_repeat/" not in Path("model.onnx").read_bytes()
    ids = json.loads(Path("model.items.json").read_bytes())
    index = {item: number for number, item in enumerate(ids)}
    runtime, recommender = onnxruntime.InferenceSession("model.onnx"), Recommender.load("run")

    for batch in (SESSIONS, SESSIONS[:1], [[3], [4]]):
        items = np.zeros((len(batch), max(map(len, batch))), dtype=np.int64)
        for row, session in zip(items, batch, strict=True):
            row[: len(session)] = [index.get(str(item), -1) for item in session]
        top_items, top_scores, scores = runtime.run(None, {"items": items})
        for row, session in enumerate(batch):
            expected = recommender.recommend(session, top=5)
            assert [ids[item] for item in top_items[row]] == [each["item"] for each in expected]
            assert top_scores[row] == pytest.approx([each["score"] for each in expected], abs=1e-4)
            assert (scores[row, top_items[row]] == top_scores[row]).all()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--output=model.onnx", "only RNMSR and PEN4Rec can be exported, and this is Pop"),
        ("--output=run/result.json", "output must be an .onnx file"),
        ("--output=absent/model.onnx", "in a folder that exists"),
    ],
)
def test_a_fault_is_named_and_writes_nothing(option, message, capsys):
    write_small_dataset()
    quick_run("Pop", output="run")
    assert main(["export", "run", option]) == 2
    assert message in capsys.readouterr().err
    assert not list(Path().glob("model.*"))
