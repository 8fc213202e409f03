import json
import shutil
import subprocess
import sys
from base64 import b64decode
from html.parser import HTMLParser
from pathlib import Path
from statistics import fmean, stdev
from xml.etree import ElementTree

import pytest
import yaml

from dataset_atomic import InputError
from recbole_repeat.cli import main
from recbole_repeat.experiments import summary
from recbole_repeat.experiments.benchmark import Benchmark
from recbole_repeat.experiments.cells import plan_cells
from recbole_repeat.experiments.report.writing import as_latex, as_markdown
from recbole_repeat.experiments.study import Study
from recbole_repeat.models import MODELS
from recbole_repeat.settings.properties import PROPERTIES
from tests.experiments.helpers import QUICK, as_words, contents, read_csv
from tests.support import write_small_dataset

ROOT = Path(__file__).parents[2]


def benchmark(**options):
    return main(["benchmark", *as_words(QUICK | {"output": "out"} | options)])


def outcomes(**options):
    """Runs the cells, and spares the time of a report."""
    return list(Benchmark(QUICK | {"output": "out"} | options).run())


def write_study(**content):
    Path("mine.yaml").write_text(yaml.safe_dump(content), encoding="utf-8")
    return "mine.yaml"


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.texts, self.addresses = set(), [], []
        self.feed(Path("out/report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text.strip())


def test_a_study_is_reported_in_every_format(trained, monkeypatch):
    printed = {"A paper": {"hit@20": 0.1234, "mrr@20": 0.0567}}
    monkeypatch.setattr(summary, "published", lambda _, m, v, __: printed if m == "Pop" else {})
    rnmsr = {"model": "RNMSR", "variants": ["no-GNN"], "sweep": {"dropout_prob": [0, 0.25]}}
    narm = {"model": "NARM", "seeds": 5, "settings": {"recipe": "paper"}}
    study = write_study(seeds=[1, 2], models=["Pop", "SPop", narm, rnmsr])
    assert benchmark(study=study, metrics="NewMRR,TailHit,RepeatShare") == 0

    runs = read_csv("out/results.csv")
    assert ",".join(runs[0]).startswith("study,dataset,model,variant,recipe,seed,hit@20,mrr@20,")
    assert [(run["model"], run["variant"], run["recipe"]) for run in runs[2:6]] == [
        ("NARM", "", "paper"),
        *[("RNMSR", "", "tuned")] * 2,
        ("RNMSR", "no-GNN", "tuned"),
    ]
    # Counting needs one seed, and the sweep's 0.25 is the default, which has run already.
    assert (len(runs), len(trained)) == (11, 9)
    for run in runs:
        test = json.loads(Path("out", run["run"], "result.json").read_bytes())["test"]
        del test["examples"]
        assert {name: float(run[name]) for name in test} == pytest.approx(test, abs=2e-6)

    rows = {row["name"]: row for row in read_csv("out/summary.csv")}
    own = [float(run["mrr@20"]) for run in runs if run["name"] == "RNMSR"]
    best = max(runs[:3], key=lambda run: float(run["mrr@20"]))
    row = rows["RNMSR"]
    assert row["mrr@20_against"] == best["name"]
    low, gain, high = (float(row[f"mrr@20_gain{end}"]) for end in ("_low", "", "_high"))
    assert low < gain < high
    assert gain == pytest.approx(fmean(own) - float(best["mrr@20"]), abs=2e-6)
    assert rows["RNMSR no-GNN"]["mrr@20_against"] == "RNMSR"
    assert float(rows["RNMSR dropout_prob=0.25"]["mrr@20_gain_high"]) == 0

    markdown = Path("out/report.md").read_text(encoding="utf-8")
    assert f"{100 * fmean(own):.2f} ± {100 * stdev(own):.2f}" in markdown
    for text in (markdown, Path("out/tables.tex").read_text(), " ".join(Page().texts)):
        assert f"{100 * fmean(own):.2f}" in text
        assert "different recipes" in text
        assert "different devices" not in text
        assert "12.34 / 5.67" in text
    assert len(list(Path("out/plots").iterdir())) == 5
    assert all(address.startswith(("#", "data:")) for address in Page().addresses)


def test_a_rerun_does_only_what_is_missing_or_changed_and_destroys_nothing(trained):
    outcomes(models="RNMSR,Pop")
    before = contents("out/runs")

    def trains(**options):
        trained.clear()
        assert all(outcome.measurement for outcome in outcomes(**options))
        return [(plan.model, plan.settings["seed"]) for plan in trained]

    assert trains(models="Pop,RNMSR", show_progress=True) == []
    assert trains(models="RNMSR,SPop", seeds="2020,1") == [("RNMSR", 1), ("SPop", 2020)]
    assert trains(models="RNMSR,Pop", similarity_threshold=0.9) == [("RNMSR", 2020)]
    assert trains(models="RNMSR,Pop") == []
    shutil.rmtree("dataset")
    write_small_dataset(items=30, test_seed=3)
    assert trains(models="Pop") == [("Pop", 2020)]
    assert before.items() <= contents("out/runs").items()


def test_a_model_that_fails_is_reported_and_the_rest_go_on(trained, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(MODELS["SPop"], "fit", lambda *_: 1 / 0)
        assert benchmark(models="SPop,Pop") == 2
    assert "1 of 2 runs failed" in capsys.readouterr().err
    assert [row["status"] for row in read_csv("out/summary.csv")] == ["failed", "done"]
    assert [run["model"] for run in read_csv("out/results.csv")] == ["Pop"]
    assert "SPop on small: ZeroDivisionError: division by zero" in Page().texts
    assert [outcome.is_reused for outcome in outcomes(models="SPop,Pop")] == [False, True]


def test_a_report_says_what_would_mislead_and_keeps_no_earlier_plot(trained):
    assert benchmark(models="Pop,FPMC") == 0
    [file] = Path("out/runs").glob("*/Pop/result.json")
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"device": "cuda"}))
    assert benchmark(models="Pop,SPop") == 0
    markdown = Path("out/report.md").read_text(encoding="utf-8")
    assert "different devices: cpu, cuda" in markdown
    assert "too narrow to trust" in markdown
    assert all(f"plots/{plot.name}" in markdown for plot in Path("out/plots").iterdir())


def test_figures_are_exact_however_recbole_rounds(trained):
    [rough], [fine] = (outcomes(models="SPop", metric_decimal_place=n) for n in (1, 15))
    for key in ("hit@20", "mrr@20"):
        assert rough.measurement.figures[key] == pytest.approx(fine.measurement.result["test"][key])


def test_a_study_can_name_the_row_that_the_others_are_compared_with(trained):
    for reference, other in ("Pop", "SPop"), ("SPop", "Pop"):
        assert benchmark(study=write_study(models="Pop,SPop", reference=reference)) == 0
        against = {row["name"]: row["mrr@20_against"] for row in read_csv("out/summary.csv")}
        assert against == {other: reference, reference: ""}


def test_a_piece_of_a_study_passes_over_the_settings_of_the_other_pieces(trained):
    study = write_study(models="Pop,PEN4Rec", settings={"k": 2}, seeds=None)
    assert outcomes(study=study, models="Pop")[0].measurement
    with pytest.raises(InputError, match="setting 'k'"):
        outcomes(models="Pop", k=2)


def test_an_entrys_config_file_wins_over_the_study_and_is_reported():
    Path("best.yaml").write_text("{model: PEN4Rec, dataset: demo, k: 5, epochs: 9}")
    entry = {"model": "PEN4Rec", "settings": {"config_files": "best.yaml", "k": 4}}
    study = Study.read(write_study(datasets="a", models=[entry], settings={"epochs": 7}))
    [cell] = plan_cells(study, {})["a"]
    assert (cell.plan.dataset, cell.notable_settings) == ("a", {"epochs": 9, "k": 4})


def test_another_programs_runs_do_not_make_a_folder_ours(trained):
    Path("out/runs/Jan02_10-30-00_laptop").mkdir(parents=True)
    with pytest.raises(InputError, match="holds files of something else"):
        outcomes(models="Pop")


def test_damaged_predictions_are_named(trained):
    [outcome] = outcomes(models="Pop")
    file = outcome.measurement.folder.path / "predictions.tsv"
    file.write_bytes(file.read_bytes()[:-30])
    assert "predictions.tsv is missing or damaged" in outcomes(models="Pop")[0].failure


def test_what_was_not_run_says_so(trained, monkeypatch):
    monkeypatch.setenv("RECBOLE_REPEAT_DATA", "nothing")
    outcomes(models="Pop")
    study = write_study(datasets="small", optional_datasets="lastfm", models="Pop,RNMSR")
    assert benchmark(study=study, dataset=None, report_only=True) == 0
    assert [row["status"] for row in read_csv("out/summary.csv")] == ["done", *["not run"] * 3]
    assert len(trained) == 1


def test_names_stay_text(trained):
    name = r"=1+1 <script>&[a](b) | \input{x} $\bad$ 50% _日本_"
    study = write_study(title=name, models=[{"model": "Pop", "name": name}, "SPop"])
    assert benchmark(study=study) == 0
    page = Page()
    assert name in page.texts
    assert "script" not in page.tags
    plot = next(address for address in page.addresses if address.startswith("data:"))
    assert name in ElementTree.fromstring(b64decode(plot.partition(",")[2])).itertext()
    for file in ("results.csv", "summary.csv"):
        assert read_csv(Path("out", file))[0]["name"] == f"'{name}"
    assert as_latex(name) in Path("out/tables.tex").read_text(encoding="utf-8")
    assert as_markdown(name) in Path("out/report.md").read_text(encoding="utf-8")
    assert as_latex("\\a{b}\n_50%") == r"\textbackslash{}a\{b\} \_50\%"
    assert as_markdown("_a_b\n|<i>[c](d)") == r"\_a_b \|\<i\>[c]\(d)"


def test_options_win_over_a_study_but_not_over_its_sweep():
    entry = {"model": "RNMSR", "seeds": [1], "settings": {"epochs": 9}, "sweep": {"k": [2]}}
    content = {"datasets": "a,b", "settings": {"epochs": 7, "fit": "all"}}
    study = Study.read(write_study(models=["Pop", entry | {"model": "PEN4Rec"}], **content))
    study = study.with_options(datasets="c", models="PEN4Rec,RNMSR", seeds="4")
    [cells] = plan_cells(study, {"epochs": 3, "k": 5}).values()
    assert [(cell.row.name, cell.seed, cell.notable_settings) for cell in cells] == [
        ("PEN4Rec (epochs=3)", 4, {"fit": "all", "epochs": 3, "k": 5}),
        ("PEN4Rec (epochs=3) k=2", 4, {"fit": "all", "epochs": 3, "k": 2}),
        ("RNMSR", 4, {"fit": "all", "epochs": 3}),
    ]


@pytest.mark.parametrize("name", [path.stem for path in (PROPERTIES / "study").iterdir()])
def test_the_shipped_studies_can_be_planned(name):
    assert plan_cells(Study.read(name), {})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "name a dataset and models"),
        ({"models": "Pop,RNMSr"}, "the nearest is 'RNMSR'"),
        ({"models": "Pop", "dataset": "small,smal"}, "the nearest is 'small'"),
        ({"models": "Pop,RNMSR", "epoch": 3}, "setting 'epoch'"),
        ({"models": "Pop,RNMSR", "epochs": 0}, "RNMSR: epochs must be"),
        ({"models": "Pop", "seeds": "1,x"}, "seeds > 2: input should be a valid integer"),
        ({"models": "Pop", "seeds": 1, "seed": 2}, "are one option"),
        ({"models": "Pop", "seeds": [*range(2001)]}, "2,001 runs"),
        ({"models": "Pop", "output": "dataset"}, "holds files of something else"),
        ({"study": "dem"}, "unknown study 'dem'; the nearest is 'demo'"),
        ({"study": "no.yaml"}, "no.yaml does not exist"),
        ({"study": {"model": "Pop"}}, "unknown key 'model'"),
        ({"study": {"models": [{"model": "RNMSR", "epochs": 2}]}}, "unknown key 'epochs'"),
        ({"study": {"models": ["Pop"], "reference": "pop"}}, "unknown reference 'pop'"),
        ({"study": {"models": ["Pop", "Pop"]}}, "'Pop' 2 times"),
        ({"study": {"models": [{"model": "RNMSR", "variants": "x"}]}}, "variant must be"),
        ({"study": {"models": [{"model": "RNMSR", "sweep": {"k": 1}}]}}, "setting 'k'"),
        *(
            ({"study": {"models": [{"model": "Pop", "sweep": {key: value}}]}}, "a sweep can vary")
            for key, value in {"epochs": 2, "model": "SPop", "use_gpu": False}.items()
        ),
        ({"study": {"models": [{"model": "Pop", "settings": {"dataset": "a"}}]}}, "cannot name"),
        ({"study": {"models": ["Pop", {"model": "SPop", "settings": {"gap": 1}}]}}, "same data"),
    ],
)
def test_a_fault_is_named_before_anything_runs(trained, options, message):
    if isinstance(options.get("study"), dict):
        options = {"study": write_study(**options["study"])}
    with pytest.raises(InputError, match=message):
        outcomes(**options)
    assert not Path("out").exists()


def test_help_needs_no_torch():
    calls = "main(['benchmark', '-h']); main(['tune', '-h'])"
    code = f"import sys; from recbole_repeat.cli import main; {calls}; print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert {"--study", "--params_file"} <= set(words)
    assert "torch" not in words
