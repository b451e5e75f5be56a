import pytest

from steelyard.metrics import catalogue
from tests.statefile.cases import declare_custom


@pytest.fixture(autouse=True)
def custom_metrics(monkeypatch):
    """They are forgotten after each test."""
    monkeypatch.setattr(catalogue, "_by_name", dict(catalogue._by_name))
    declare_custom()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "monday.state"
