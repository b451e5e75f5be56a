import pytest

from tests.engines.tables import table


@pytest.fixture
def frame():
    return table()
