"""Optional dependencies, which are missed only when they are needed."""

from importlib.util import find_spec

from dataset_atomic import InputError


def require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise InputError(
            f"this needs {' and '.join(missing)}: install the '{extra}' extra, "
            f'with pip install ".[{extra}]" in the checkout'
        )
