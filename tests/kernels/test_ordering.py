import numpy as np
import pytest
from scipy import stats

import steelyard as sy
from steelyard.kernels.ordering import holds_nan, keys_of, ordering, values_of

LIMITS = [-np.inf, -1.797e308, -1.0, -5e-324, -0.0, 0.0, 5e-324, 2.3e-308, 1.0, 1.797e308, np.inf]
SCORES = {
    "probabilities": lambda rng, size: rng.random(size),
    "margins": lambda rng, size: rng.normal(0, 9, size),
    "float32": lambda rng, size: rng.normal(size=size).astype(np.float32),
    "tied": lambda rng, size: rng.integers(-3, 4, size) / 2,
    "constant": lambda rng, size: np.full(size, 0.25),
    "limits": lambda rng, size: rng.choice(LIMITS, size),
    "any exponent": lambda rng, size: rng.normal(size=size) * 10.0 ** rng.integers(-320, 300, size),
    # Neighbouring floats among far ones, which shortened keys cannot tell apart.
    "crowded": lambda rng, size: np.append(1 + rng.integers(0, 900, size - 1) * 2.0**-52, -1e300),
    "clusters": lambda rng, size: rng.integers(-99, 99, size) + rng.integers(0, 9, size) * 2.0**-46,
}


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_keys_sort_and_tie_as_their_values_do(rng, kind, sign):
    values = SCORES[kind](rng, 100)
    keys, span = keys_of(values, sign)
    assert span == (keys.min(), keys.max()) and not holds_nan(span)
    np.testing.assert_array_equal(values_of(keys), sign * values)
    np.testing.assert_array_equal(keys[:, None] < keys, sign * values[:, None] < sign * values)


@pytest.mark.parametrize("nan", [np.nan, -np.nan])
def test_a_nan_of_either_sign_shows_in_the_span(both_ways, nan):
    assert holds_nan(keys_of(np.array([-np.inf, nan, np.inf]), -1.0)[1])


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("groups", [0, 5, 2**31 - 1])
def test_rows_are_ordered_as_by_lexsort(rng, kind, groups):
    keys = keys_of(SCORES[kind](rng, 2500))[0]
    group = rng.choice([0, 1, groups], 2500).astype(np.int32) * bool(groups)
    order, ordered = ordering(keys, group if groups else None)
    right = np.lexsort((keys, group))
    np.testing.assert_array_equal(np.sort(order), np.arange(2500))
    np.testing.assert_array_equal(
        [ordered, keys[order], group[order]], [keys[right], keys[right], group[right]]
    )


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
@pytest.mark.parametrize("metrics", [["roc_auc"], ["roc_auc", "ks"]], ids=["alone", "with a walk"])
def test_auc_is_the_rank_sum(rng, kind, share, metrics):
    score, y = SCORES[kind](rng, 1200), rng.permutation(1200) < share * 1200
    evaluator = sy.Evaluator(metrics)
    for rows in (slice(100), slice(100, None)):
        evaluator.update(y[rows], y_score=score[rows])
    ranks = stats.rankdata(np.unique(score, return_inverse=True)[1])
    right = (ranks[y].mean() - (y.sum() + 1) / 2) / (~y).sum()
    assert evaluator.compute()["roc_auc"] == pytest.approx(right, rel=1e-12)
