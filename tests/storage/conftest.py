import pytest

from tests.faults.files import enter_workplace


@pytest.fixture
def here(nbnn, tmp_path_factory, monkeypatch):
    return enter_workplace(nbnn, tmp_path_factory, monkeypatch)
