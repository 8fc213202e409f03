import pytest

from recbole_repeat.experiments import store
from tests.support import write_small_dataset


@pytest.fixture
def trained(monkeypatch):
    """Writes the dataset `small`, and lists every plan that is then handed over for training."""
    write_small_dataset(items=30)
    plans, train = [], store.train_and_score

    def record(plan, dataset):
        plans.append(plan)
        return train(plan, dataset)

    monkeypatch.setattr(store, "train_and_score", record)
    return plans
