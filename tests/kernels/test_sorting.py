import numpy as np
import pytest

from steelyard.kernels import compiler, sorting

SHAPES = {
    "few values": lambda random, size: random.integers(0, 3, size, np.uint64),
    "some ties": lambda random, size: random.integers(0, size // 8 + 1, size, np.uint64),
    "all 64 bits": lambda random, size: random.integers(0, 2**64, size, np.uint64),
    "every magnitude": lambda random, size: (2 ** random.uniform(0, 63, size)).astype(np.uint64),
    "falling": lambda random, size: np.arange(size, dtype=np.uint64)[::-1] ** 3,
    "constant": lambda random, size: np.full(size, 7, np.uint64),
}


@pytest.mark.parametrize("size", [4, 5, 30, 3001])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_bucket_sort_agrees_with_numpy(rng, shape, size):
    words = SHAPES[shape](rng, size)
    right = np.sort(words)
    sorting.bucket_sort(words)
    np.testing.assert_array_equal(words, right)


@pytest.mark.parametrize("buckets", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_either_answer_of_the_probe_sorts_words_beyond_the_cache(monkeypatch, buckets, shape):
    monkeypatch.setattr(sorting, "buckets_are_faster", lambda: buckets)
    monkeypatch.setattr(compiler, "forced", "compiled")
    words = SHAPES[shape](np.random.default_rng(0), 300_001)
    right = np.sort(words)
    sorting.sort_words(words, as_floats=False)
    np.testing.assert_array_equal(words, right)
