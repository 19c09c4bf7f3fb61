import pytest

from nnalg.pictures import sampling


@pytest.fixture(autouse=True)
def few_samples(monkeypatch):
    monkeypatch.setattr(sampling, "_LINE_SIZES", [2048])
    monkeypatch.setattr(sampling, "_MAP_SIZES", [33**2])
