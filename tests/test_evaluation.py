import math

import pytest
import torch

from recbole_repeat.data.examples import Examples
from recbole_repeat.data.loaders import EvaluationLoader
from recbole_repeat.training.ranking import best_items
from recbole_repeat.training.trainer import SessionTrainer
from tests.support import make_config, quick_run, write_small_dataset


class FixedScores(torch.nn.Module):
    """Gives the session [i] the row i - 1 of a table."""

    def __init__(self, table):
        super().__init__()
        self.table = torch.nn.Parameter(torch.tensor(table, dtype=torch.float))

    def full_sort_predict(self, batch):
        return self.table[batch["item_id_list"][:, 0] - 1]


def evaluate(table, targets, **settings):
    config, rows = make_config("RNMSR", **settings), torch.arange(1, len(table) + 1)
    lengths = torch.ones_like(rows)
    examples = Examples.from_padded(rows[:, None], lengths, torch.tensor(targets), len(table[0]))
    trainer = SessionTrainer(config, FixedScores(table))
    return trainer.evaluate(EvaluationLoader(examples, config), load_best_model=False)


@pytest.mark.parametrize("eval_batch_size", [1, 3, 100])
def test_the_metrics_match_a_case_worked_on_paper(eval_batch_size):
    falling, level = [99, *range(25, 0, -1)], [0] * 26  # the padding id scores highest, in vain
    # The targets rank 1st, 20th and 21st, and 4th by the tie rule.
    figures = evaluate(
        [falling, falling, falling, level],
        [1, 20, 21, 4],
        metrics="NDCG,Precision",
        topk=3,
        eval_batch_size=eval_batch_size,
    )
    expected = {
        "hit@20": 3 / 4,
        "mrr@20": (1 + 1 / 20 + 1 / 4) / 4,
        "hit@3": 1 / 4,
        "precision@20": 3 / 80,
        "ndcg@20": (1 + 1 / math.log2(21) + 1 / math.log2(5)) / 4,
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_a_catalogue_of_fewer_than_20_items_is_ranked_whole():
    figures = evaluate([[9, 1, 3, 2]], [1])
    assert figures == pytest.approx({"hit@20": 1, "mrr@20": 1 / 3}, abs=1e-6)


def test_a_nan_score_stops_the_run():
    with pytest.raises(FloatingPointError, match="NaN"):
        evaluate([[*range(40), math.nan]], [1])


@pytest.mark.parametrize("items", [3, 20, 21, 22, 300, 10_240, 12_345])
@pytest.mark.parametrize("levels", [2, 30, 10**6])
def test_lists_are_those_of_a_stable_sort(items, levels):
    scores = torch.randint(levels, (40, items + 1), generator=torch.Generator().manual_seed(0))
    scores = scores.float().log()  # brings in minus infinity
    expected = scores[:, 1:].argsort(dim=1, descending=True, stable=True)[:, :20] + 1
    assert torch.equal(best_items(scores, 20), expected)


def test_recboles_other_ranking_metrics_work():
    write_small_dataset(items=20)
    names = "ItemCoverage,AveragePopularity,GiniIndex,ShannonEntropy,TailPercentage,MAP,GAUC"
    test = quick_run(metrics=names)["test"]
    assert test["itemcoverage@20"] == pytest.approx(20 / 21, abs=1e-6)  # RecBole counts padding
    assert test["map@20"] == test["mrr@20"]
    assert test["averagepopularity@20"] > 1
    assert 0 < test["gauc"] < 1
