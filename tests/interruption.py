"""Runs that fail part of the way through."""

from itertools import count

import pytest

from tests.support import quick_run

SETTINGS = {"epochs": 4, "train_batch_size": 128, "sample_size": 4}  # three steps an epoch


def break_run(monkeypatch, owner, function, call, error, raises=None, **settings):
    """Run until a function is called for the `call`-th time, and have it raise."""
    original, calls = getattr(owner, function), count(1)

    def failing(*arguments, **options):
        if next(calls) == call:
            raise error
        return original(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(owner, function, failing)
        with pytest.raises(raises or type(error)) as caught:
            quick_run(output="run", **SETTINGS | settings)
    return caught.value
