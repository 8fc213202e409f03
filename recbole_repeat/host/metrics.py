"""Puts our metrics in the tables where RecBole looks a metric up. It has no hook for this."""

from collections.abc import Iterable
from typing import Any

from recbole.evaluator.register import metric_information, metric_types, metrics_dict


def register_metrics(metrics: Iterable[Any]) -> None:
    for metric in metrics:
        name = metric.__name__.lower()
        metrics_dict[name] = metric
        metric_information[name] = metric.metric_need
        metric_types[name] = metric.metric_type
