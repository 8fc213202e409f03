import json
from itertools import product
from pathlib import Path

import pytest
import yaml
from recbole.trainer import HyperTuning

import recbole_repeat
from dataset_atomic import InputError
from recbole_repeat.cli import main
from recbole_repeat.experiments import tuning
from recbole_repeat.experiments.search_space import Dimension, as_grid, read_space
from recbole_repeat.experiments.tuning import Search
from recbole_repeat.settings.properties import PROPERTIES
from recbole_repeat.training import pipeline
from recbole_repeat.training.trainer import SessionTrainer
from tests.experiments.helpers import QUICK, as_words, read_csv

GRID = "dropout_prob choice [0, 0.25, 0.5]\nlearning_rate choice [1e-3, 0.01, 0.03, 0.1]\n"


def options_for(space, **options):
    Path("space.hyper").write_text(space, encoding="utf-8")
    return QUICK | {"model": "RNMSR", "params_file": "space.hyper", "output": "out"} | options


def tune(space, **options):
    return main(["tune", *as_words(options_for(space, **options))])


def count_calls(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(given) or function(*given))
    return calls


def test_a_grid_runs_whole_on_validation_and_its_best_can_be_trained(trained, monkeypatch):
    reads = count_calls(monkeypatch, pipeline, "read_dataset")
    scorings = count_calls(monkeypatch, pipeline, "score")
    assert tune(GRID, early_stop=1) == 0
    assert (len(trained), len(reads), len(scorings)) == (12, 1, 0)

    trials = read_csv("out/trials.csv")
    points = [(float(trial["dropout_prob"]), float(trial["learning_rate"])) for trial in trials]
    assert points == list(product([0, 0.25, 0.5], [1e-3, 0.01, 0.03, 0.1]))
    for trial in trials:
        result = json.loads(Path("out", trial["run"], "result.json").read_bytes())
        assert (result["test"], result["valid"]["mrr@20"]) == (None, float(trial["score"]))

    final = recbole_repeat.run(config_files="out/best.yaml")
    assert final["valid"]["mrr@20"] == max(float(trial["score"]) for trial in trials)
    assert final["test"]


@pytest.mark.parametrize("algo", ["exhaustive", "random", "bayes"])
def test_an_interrupted_search_ends_as_an_unbroken_one_does(trained, monkeypatch, algo):
    kind = "quniform 0.01,0.03,0.01" if algo == "exhaustive" else "loguniform -6,-2"
    space, options = f"learning_rate {kind}", {"algo": algo, "max_evals": 3, "epochs": 2}
    assert tune(space, output="unbroken", **options) == 0

    steps, step = [], SessionTrainer.step

    def step_until_the_fourth(*arguments):  # which is in the second trial's second epoch
        steps.append(None)
        if len(steps) == 4:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(SessionTrainer, "step", step_until_the_fourth)
    assert tune(space, **options) == 130
    assert len(read_csv("out/trials.csv")) == 1
    assert tune(space, **options) == 0
    assert len(steps) == 7  # only the broken step is taken twice
    whole, continued = (
        [trial | {"train_seconds": 0} for trial in read_csv(f"{folder}/trials.csv")]
        for folder in ("unbroken", "out")
    )
    assert len({trial["learning_rate"] for trial in whole}) == 3
    assert continued == whole


def test_a_bayesian_search_follows_the_scores_and_replays(trained):
    """Its first 20 points are random. ItemKNN is quick enough to go past them."""
    options = options_for("neighbours quniform 1,30,1", model="ItemKNN", algo="bayes")
    first = [trial.folder for trial in Search(options | {"max_evals": 23}).run()]
    trained.clear()
    assert [trial.folder for trial in Search(options | {"max_evals": 23}).run()] == first
    assert not trained

    scores = [trial.score for trial in Search(options | {"early_stop": 2}).run()]
    assert len(scores) == scores.index(max(scores)) + 3


def test_a_trial_that_diverges_is_recorded_and_passed_over(trained):
    space, options = "learning_rate choice [1e38, 0.01]", {"epochs": 2, "recipe": "paper"}
    for _ in range(2):
        assert tune(space, **options) == 0
        trials = read_csv("out/trials.csv")
        assert [trial["status"] for trial in trials] == ["diverged", "done"]
        assert "learning_rate" in trials[0]["error"]
    assert len(trained) == 2
    assert yaml.safe_load(Path("out/best.yaml").read_bytes())["learning_rate"] == 0.01
    assert tune("learning_rate choice [1e38]", **options) == 2
    assert not Path("out/best.yaml").exists()


def test_where_less_is_better_the_least_wins(trained):
    options = options_for("neighbours choice [1, 30]", model="ItemKNN")
    search = Search(options | {"valid_metric": "AveragePopularity@5"})
    scores = [trial.score for trial in search.run()]
    assert search.ranking[0].score == min(scores) < max(scores)


def test_a_users_own_script_runs_a_whole_grid(trained, monkeypatch):
    reads = count_calls(monkeypatch, tuning, "read_dataset")
    Path("fixed.yaml").write_text(yaml.safe_dump(QUICK | {"model": "Pop"}))
    search = HyperTuning(
        recbole_repeat.objective_function,
        params_dict={"choice": {"seed": [*range(12)]}},  # no point gains on the first
        fixed_config_file_list=["fixed.yaml"],
        display_file="plot.html",
    )
    monkeypatch.setattr("webbrowser.open", lambda *_, **__: None)
    search.run()
    search.export_result("hyper.result")
    assert [plan.settings["seed"] for plan in trained] == [*range(12)]
    assert len(reads) == 1
    assert f"mrr@20 : {search.best_score}" in Path("hyper.result").read_text()


@pytest.mark.parametrize(("model", "points"), [("RNMSR", 30), ("PEN4Rec", 5)])
def test_the_papers_spaces_are_shipped_in_recboles_format(trained, model, points):
    assert Search(QUICK | {"model": model}).size == points
    path = PROPERTIES / "hyper" / f"{model}.hyper"
    assert HyperTuning(None, params_file=path).max_evals == points


def test_an_option_takes_its_setting_out_of_the_space(trained):
    assert Search(QUICK | {"model": "RNMSR", "dropout_prob": 0}).size == 10


def test_a_space_is_read_however_it_is_typed():
    text = (
        "\ufeff# mine\r\na\tChoice  1e-3, None, 'x y', [1, 2]  # note\r\n\r\nb quniform (2, 6, 2)"
    )
    Path("a.hyper").write_text(text, encoding="utf-8", newline="")
    assert as_grid(read_space(Path("a.hyper"))) == {
        "a": Dimension("choice", [0.001, None, "x y", [1, 2]]),
        "b": Dimension("choice", [2, 4, 6]),
    }


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("", "has no line such as"),
        ("\nseed choise [1]", "line 2: unknown kind of search 'choise'"),
        ("seed choice", "write 'seed choice"),
        ("seed choice [1, 2", "write 'seed choice"),
        ("seed choice [1]\nseed choice [2]", "seed is there twice"),
        ("seed choice [__import__('os').mkdir('out')]", "seed must be a whole number"),
        ("dropout choice [0]", "the nearest is 'dropout_prob'"),
        ("dropout_prob choice [0, 2]", "dropout_prob must be"),
        ("dropout_prob uniform 0,1", "use --algo=random or bayes"),
        ("dropout_prob uniform 0.5,0", "LOW below HIGH"),
        ("embedding_size uniform 8,64", "embedding_size must be a whole number"),
        ("learning_rate loguniform 0.0001,0.01", "natural logarithms"),
        ("seed quniform 0,1e9,1", "over 2,000 points"),
        ("fit choice [all]", "fit is not a setting that a search can vary"),
        ("use_gpu choice [true, false]", "use_gpu is not a setting that a search can vary"),
        ("dataset choice [small, demo]", "dataset is not a setting that a search can vary"),
        ("epochs choice [1, 2]", "nothing is left to search"),
    ],
)
def test_a_fault_in_a_space_is_named_before_anything_runs(trained, space, message):
    with pytest.raises(InputError, match=message):
        Search(options_for(space))
    assert not Path("out").exists()
