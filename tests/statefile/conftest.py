import pytest

from tests.statefile.cases import declare_custom


@pytest.fixture(autouse=True)
def custom_metrics(own_catalogue):
    declare_custom()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "monday.state"
