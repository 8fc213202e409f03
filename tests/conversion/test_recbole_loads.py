import sys
from pathlib import Path

import recbole_repeat


def test_recboles_own_loader_reads_the_output_with_its_yaml(run, data_path, monkeypatch):
    recbole_repeat.register()  # only for its repairs to RecBole on current NumPy and pandas
    from recbole.config import Config
    from recbole.data import create_dataset

    run((Path(__file__).parent / "format_1.csv").read_bytes())
    monkeypatch.setattr(sys, "argv", ["recbole"])
    config = Config(
        "GRU4Rec", "shop", [data_path / "shop/shop.yaml"], {"data_path": str(data_path)}
    )
    dataset = create_dataset(config)
    train, valid, test = dataset.build()

    def ids(indices):
        return dataset.field2id_token["item_id"][indices.numpy()].tolist()

    assert ids(train["item_id"]) == ["red%20shoe", "007", "50%25"]
    assert train["item_length"].tolist() == [1, 2, 1]
    assert ids(valid["item_id_list"][0][:1]) == ['12"']
    assert ids(test["item_id"]) == ["é"]
