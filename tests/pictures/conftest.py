import pytest

from nnalg.pictures.plots import plotted_values


@pytest.fixture(autouse=True)
def few_samples(monkeypatch):
    monkeypatch.setattr(plotted_values, "_LINE_SIZES", [2048])
    monkeypatch.setattr(plotted_values, "_MAP_SIZES", [33**2])
