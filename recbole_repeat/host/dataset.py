"""The dataset that our models get under RecBole's own entry points."""

import sys
from functools import partial
from unittest import mock

import pandas as pd
import torch
from recbole.data.dataset import Dataset, SequentialDataset
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource, FeatureType

from recbole_repeat.host.repairs import Overlay, read_atomic_file


class ExactSequentialDataset(SequentialDataset):
    """RecBole's, except that it loses neither ids nor the order of clicks."""

    def _load_feat(self, filepath: str, source: FeatureSource) -> pd.DataFrame | None:
        """Keep ids such as `NA` and `null`, which pandas takes for missing values."""
        with open(filepath, encoding=self.config["encoding"]) as file:  # noqa: PTH123
            columns = file.readline().rstrip("\n").split(self.config["field_separator"])
        missing = {name: ["", "NA", "null"] if ":float" in name else [""] for name in columns}
        read = partial(read_atomic_file, keep_default_na=False, na_values=missing)
        with mock.patch.object(sys.modules[Dataset.__module__], "pd", Overlay(pd, read_csv=read)):
            return super()._load_feat(filepath, source)

    def _dataframe_to_interaction(self, data: pd.DataFrame) -> Interaction:
        """Keep times in float64: float32 cannot tell apart clicks two minutes from each other."""
        interaction = super()._dataframe_to_interaction(data)
        if self.time_field in data and self.field2type[self.time_field] == FeatureType.FLOAT:
            interaction[self.time_field] = torch.tensor(data[self.time_field].to_numpy())
        return interaction
