import json
import subprocess
import sys
from pathlib import Path

import pytest

import recbole_repeat
from recbole_repeat.cli import main
from recbole_repeat.cli.train import print_result
from recbole_repeat.training.plan import Plan
from tests.support import quick_run, write_dataset, write_small_dataset

ROOT = Path(__file__).parents[1]
QUICK = ["train", "--model=RNMSR", "--dataset=small", "--epochs=1"]


def settings_of(model="RNMSR", dataset="demo", **options):
    return Plan.resolve(model, dataset, options).settings


def test_run_py_trains_prints_a_table_and_writes_only_its_run_folder():
    write_small_dataset()
    command = [sys.executable, ROOT / "run.py", *QUICK[1:], "--seed", "7", "--output", "a run"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert sorted(path.name for path in Path().iterdir()) == ["a run", "dataset"]
    files = {"format.json", "items.json", "result.json", "settings.yaml", "weights.safetensors"}
    assert {path.name for path in Path("a run").iterdir()} == files | {"popularity.json"}

    result = json.loads(Path("a run/result.json").read_bytes())
    named = [result[key] for key in ("model", "dataset", "recipe", "seed", "epochs")]
    assert named == ["RNMSR", "small", "tuned", 7, 1]
    assert set(result["seconds"]) == {"load", "train", "evaluate", "total"}
    assert result["versions"]["recbole"].startswith("1.2")
    assert f"{100 * result['test']['mrr@20']:.2f}" in done.stdout
    assert "tuned recipe" in done.stdout
    assert "100%" in done.stderr
    assert "Warning" not in done.stderr


def test_help_needs_no_torch():
    code = "import sys, recbole_repeat.cli as c; c.main(['train', '-h']); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert "--dataset" in output
    assert "torch" not in output.split()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--learning_rat=1", "setting 'learning_rat'; the nearest is 'learning_rate'"),
        ("--model=rnmsr", "unknown model 'rnmsr'; the nearest is 'RNMSR'"),
        ("--model=SR-GNN", "the nearest is 'SRGNN'"),
        ("--model=HGN", "HGN needs a known user, and a session has only item ids"),
        ("--model=SASRecF", "SASRecF needs item attributes"),
        ("--model=SASRec --n_heads=3", "not a multiple of the number of attention heads"),
        ("--model=SASRec --hidden_size=8 --embedding_size=4", "hidden_size is its embedding_size"),
        ("--model=GCSAN --weight=2", "GCSAN fails with these settings"),
        ("--model=NARM --loss_type=BPR", "loss_type must be CE"),
        ("--model=BERT4Rec --recency_weight=1", "takes no recency_weight"),
        ("--model=STAN --neighbors=5", "the nearest is 'neighbours'"),
        ("--model=Pop --recipe=fast", "recipe must be 'tuned' or 'paper'"),
        ("--recipe=none", "recipe must be 'tuned' or 'paper'"),
        ("--dataset=digenetica", "the nearest is 'diginetica'"),
        ("--epochs=0", "epochs must be a whole number from 1 to 100,000, not '0'"),
        ("--epochs", "epochs must be a whole number"),
        ("--dropout_prob=1.5", "dropout_prob must be a number from 0 to below 1, not '1.5'"),
        ("--learning_rate=nan", "learning_rate must be a number above 0"),
        ("--recipe=fast", "recipe must be 'tuned' or 'paper', not 'fast'"),
        ("--variant=GRU", "variant must be 'full', 'no-GNN'"),
        ("--model=PEN4Rec --k=6", "k must be a whole number from 1 to 5"),
        ("--topk=0", "topk must be a list of whole numbers from 1 to 1,000"),
        ("--metrics=NDGC", "unknown metric 'NDGC'; the nearest is 'NDCG'"),
        ("--metrics=ItemCoverage", "needs a catalogue of 20 items"),
        ("--valid_metric=MRR", "valid_metric must be a metric and a list length"),
        ("--clip_grad_norm=5", "clip_grad_norm must be a mapping such as"),
        ("--config_files=absent.yaml", "absent.yaml does not exist"),
        ("--config_files=broken.yaml", "broken.yaml is not valid YAML"),
        ("--model=SRGNN --step=many", "step must be a value like its default, 1"),
        ("--seed=1 --seed=2", "seed is given twice"),
        ("--config_files=yes.yaml", "learning_rate must be a number above 0, not True"),
        ("--config_files=date.yaml", "seed must be a whole number"),
        ("--log_wandb", "log_wandb needs wandb"),
        ("--seed=1 stray", "cannot read 'stray'"),
    ],
)
def test_a_fault_gives_one_line_and_leaves_no_run(options, message, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    write_small_dataset()
    Path("broken.yaml").write_text("epochs: [1\n")
    Path("yes.yaml").write_text("learning_rate: yes\n")
    Path("date.yaml").write_text("seed: 2020-13-45\n")
    given = [word.partition("=")[0] for word in options.split()]
    usual = [word for word in QUICK if word.partition("=")[0] not in given]
    assert main([*usual, *options.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(Path().glob("saved/*"))


def test_the_paper_recipe_is_as_published():
    published = {"score": "dot", "softmax": "full", "label_smoothing": 0, "recency_weight": 0}
    published |= {"learner": "adam", "learning_rate": 0.001, "train_batch_size": 100}
    published |= {"embedding_size": 100, "init_std": 0.1, "decay_epochs": 3, "decay_factor": 0.1}
    for model, dataset, own in [
        ("RNMSR", "diginetica", {"weight_decay": 1e-5, "similarity_threshold": 0.5}),
        ("RNMSR", "yoochoose1_64", {"similarity_threshold": 0.2}),
        ("PEN4Rec", "diginetica", {"weight_decay": 1e-6, "dropout_prob": 0.5, "k": 2}),
        ("PEN4Rec", "yoochoose1_64", {"k": 3}),
        ("PEN4Rec", "lastfm", {"k": 4}),
    ]:
        assert (published | own).items() <= settings_of(model, dataset, recipe="paper").items()


def test_only_the_named_benchmarks_train_without_validation_by_default():
    assert settings_of(dataset="diginetica")["fit"] == "all"
    assert settings_of(dataset="shop")["fit"] == "refit"


def test_options_win_over_later_files_which_win_over_earlier_ones():
    Path("a.yaml").write_text("model: PEN4Rec\nepochs: 1\nseed: 1\nlearning_rate: 1e-3\n")
    Path("b.yaml").write_bytes("\ufeffepochs: 2\r\nseed: 2\r\n".encode())
    plan = Plan.resolve(None, "demo", {"config_files": "a.yaml b.yaml", "seed": "3"})
    chosen = [plan.settings[key] for key in ("learning_rate", "epochs", "seed")]
    assert (plan.model, chosen) == ("PEN4Rec", [0.001, 2, 3])


def test_a_settings_file_changes_no_name_and_reads_numbers_as_typed():
    Path("a.yaml").write_text("dataset: 1_64\nitem: 007\nseed: 010\nmin_steps: 2_000\n")
    plan = Plan.resolve("RNMSR", None, {"config_files": "a.yaml"})
    assert (plan.dataset, plan.log_options) == ("1_64", {"item": "007"})
    assert (plan.settings["seed"], plan.settings["min_steps"]) == (10, 2000)


def test_a_runs_settings_file_hides_neither_another_recipe_nor_other_epochs():
    Path("run.yaml").write_text(json.dumps(settings_of()))
    assert settings_of(config_files="run.yaml", recipe="tuned")["min_steps"] == 1000
    assert settings_of(config_files="run.yaml", epochs=2)["min_steps"] == 0
    with pytest.raises(recbole_repeat.InputError, match="holds the values of the tuned recipe"):
        settings_of(config_files="run.yaml", recipe="paper")
    Path("few.yaml").write_text("recipe: tuned\nepochs: 3\n")
    settings = settings_of(config_files="few.yaml", recipe="paper")
    assert (settings["learner"], settings["epochs"]) == ("adam", 3)


def test_a_tilde_in_a_path_is_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("a.yaml").write_text("data_path: ~/data\ncheckpoint_dir: ~nobody at all\n")
    plan = Plan.resolve("RNMSR", "demo", {"config_files": "~/a.yaml", "output": "~/run"})
    assert (plan.output, plan.settings["data_path"]) == (tmp_path / "run", str(tmp_path / "data"))
    assert plan.settings["checkpoint_dir"] == "~nobody at all"


@pytest.mark.parametrize("text", ["5,10", "[5, 10]", "5 10", [5, 10]])
def test_lists_may_be_typed_in_any_usual_way(text):
    assert settings_of(topk=text)["topk"] == [5, 10, 20]


def test_recboles_keys_stay_valid_and_those_without_effect_are_named(caplog):
    settings = settings_of(worker=4, loss_type="CE", metrics="['recall']", valid_metric="ndcg@5")
    assert settings["metrics"] == ["Hit", "MRR", "Recall", "NDCG"]
    assert settings["topk"] == [5, 20]
    assert "no effect here: worker, loss_type" in caplog.text


def test_a_run_never_overwrites_another(capsys):
    write_small_dataset()
    assert len({quick_run(epochs=1)["output"] for _ in range(3)}) == 3
    result_file = Path(quick_run(output="run")["output"], "result.json")
    before = result_file.read_bytes()
    assert main([*QUICK, "--output=run"]) == 2
    assert "run is not an empty folder" in capsys.readouterr().err
    assert result_file.read_bytes() == before


def test_a_runs_settings_file_repeats_it():
    write_small_dataset()
    first = quick_run("PEN4Rec", seed=5, k=2, output="first")
    again = recbole_repeat.run(config_files="first/settings.yaml")
    assert (again["test"], again["train_loss"]) == (first["test"], first["train_loss"])


def test_predictions_are_in_the_users_own_ids():
    train = [["007", "NA", "caf\u00e9%20cr\u00e8me", "7"]] * 20
    write_dataset("ids", train=train, test=[["007", "NA", "caf\u00e9%20cr\u00e8me"]])
    quick_run(dataset="ids", epochs=40, fit="all", output="run", save_predictions=True)
    lines = Path("run/predictions.tsv").read_text(encoding="utf-8").splitlines()
    header, _, (prefix, target, top) = (line.split("\t") for line in lines)
    assert header == ["prefix", "target", "top"]
    assert (prefix, target, top.split()[0]) == ("007 NA", train[0][2], train[0][2])
    assert sorted(top.split()) == sorted(train[0])
    assert "caf\u00e9 cr\u00e8me" in json.loads(Path("run/items.json").read_bytes())


@pytest.mark.parametrize(("examples", "is_shown"), [(60_858, True), (99, False)])
def test_the_papers_figure_stands_only_beside_its_own_test_set(examples, is_shown, capsys):
    write_small_dataset()
    result = quick_run(epochs=1, fit="all") | {"dataset": "diginetica"}
    print_result(result | {"test": {"hit@20": 0.5, "mrr@20": 0.1, "examples": examples}})
    assert ("54.66" in capsys.readouterr().out) == is_shown
