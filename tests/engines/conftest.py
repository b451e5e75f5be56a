import pytest

from steelyard.metrics import catalogue
from tests.engines.tables import table


@pytest.fixture
def frame():
    return table()


@pytest.fixture
def own_catalogue(monkeypatch):
    """Metrics that the test declares are forgotten after it."""
    monkeypatch.setattr(catalogue, "_by_name", dict(catalogue._by_name))
