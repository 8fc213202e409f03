import pytest


@pytest.fixture(autouse=True)
def _work_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data_path(tmp_path_factory):
    """One folder of datasets for all tests, so that `demo` is generated once."""
    return tmp_path_factory.mktemp("datasets")
