import numpy as np
import pytest

from steelyard.kernels import sorting


@pytest.mark.parametrize("slow", [False, True])
@pytest.mark.parametrize("distinct", [3, 5000, 2**62])
def test_both_sorts_agree_with_numpy(monkeypatch, slow, distinct):
    monkeypatch.setattr(sorting, "partitions_slowly", lambda: slow)
    words = np.random.default_rng(0).integers(0, distinct, 70_001, np.uint64)
    right = np.sort(words)
    sorting.sort_words(words, as_floats=False)
    np.testing.assert_array_equal(words, right)
