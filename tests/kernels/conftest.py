import numpy as np
import pytest

from steelyard.kernels import compiler


@pytest.fixture(params=["interpreted", "compiled"])
def both_ways(request, monkeypatch):
    monkeypatch.setattr(compiler, "forced", request.param)


@pytest.fixture
def rng(both_ways):
    """Seeded numbers, for a test that is run on the plain loops and on their machine code."""
    return np.random.default_rng(0)
