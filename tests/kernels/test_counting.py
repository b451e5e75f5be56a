"""Through the evaluator, whose choice of kernel follows from the size and form of a batch."""

import numpy as np
import pytest

import steelyard as sy


def computed(metrics, *arrays, **arguments):
    evaluator = sy.Evaluator(metrics)
    evaluator.update(*arrays, **arguments)
    return evaluator.compute()


def matrix_of(y, p, weight, classes):
    return np.bincount(y * classes + p, weight, classes**2).reshape(classes, classes)


def assert_counts(result, matrix, slice=None):
    tp, present = matrix.diagonal(), np.flatnonzero(matrix.sum(0) + matrix.sum(1))
    for name, right in {"tp": tp, "fp": matrix.sum(0) - tp, "fn": matrix.sum(1) - tp}.items():
        metric = f"{name}(average=none)"
        found = [result.estimate(metric, label=label, slice=slice).value for label in present]
        np.testing.assert_allclose(found, right[present], atol=1e-12)


COUNTS = [f"{name}(average=none)" for name in ("tp", "fp", "fn")]


@pytest.mark.parametrize("classes", [2, 7, 300])
@pytest.mark.parametrize("size", [1, 65, 17_001])
def test_plain_counts_are_numpys(rng, classes, size):
    y, p = rng.integers(0, classes, (2, size))
    assert_counts(computed(COUNTS, y, p), matrix_of(y, p, None, classes))


@pytest.mark.parametrize("classes", [2, 7])
@pytest.mark.parametrize("spare", range(4))
def test_rows_left_over_from_the_four_lanes_are_counted(rng, classes, spare):
    y, p = rng.integers(0, classes, (2, 16_384 + spare))
    assert_counts(computed(COUNTS, y, p), matrix_of(y, p, None, classes))


def test_a_run_of_ones_longer_than_16_bits_is_counted_in_full(both_ways):
    ones = np.ones(70_001, bool)
    assert computed("tp", ones, ones)["tp"] == computed("tp", ones, y_score=ones)["tp"] == 70_001


@pytest.mark.parametrize("stray", [-1, 2**40])
@pytest.mark.parametrize("classes", [2, 7])
def test_a_raw_label_outside_the_table_is_counted_as_itself(rng, classes, stray):
    y, p = rng.integers(0, classes, (2, 17_001))
    p[9000] = stray
    result = computed(["accuracy", *COUNTS], y, p)
    assert (result["accuracy"], result[COUNTS[1]][stray]) == ((y == p).mean(), 1)


@pytest.mark.parametrize("classes", [2, 7])
def test_weighted_counts_and_matrices_by_slice_are_numpys(rng, classes):
    (y, p), by, weight = (
        rng.integers(0, classes, (2, 400)),
        rng.integers(0, 3, 400),
        rng.random(400),
    )
    result = computed([*COUNTS, "confusion_matrix"], y, p, sample_weight=weight, by=by)
    for value in range(3):
        matrix = matrix_of(y, p, weight * (by == value), classes)
        assert_counts(result, matrix, {"by": value})
        np.testing.assert_allclose(result.table("confusion_matrix", slice={"by": value}), matrix)


def test_multilabel_counts_are_numpys(rng):
    (y, p), weight = rng.integers(0, 2, (2, 90, 5)), rng.random(90)
    result = computed("confusion_matrix", y, p, sample_weight=weight)
    right = [matrix_of(*column, weight, 2) for column in zip(y.T, p.T, strict=True)]
    np.testing.assert_allclose(result["confusion_matrix"], right)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [2, 9, 67])
def test_ranks_are_those_of_a_stable_sort(rng, dtype, width):
    y = rng.integers(0, width, 60)
    for values in (rng.normal(size=999), [-np.inf, -0.0, 0.0, 1, np.inf]):
        scores = rng.choice(values, (60, width)).astype(dtype)
        ranks = 1 + (np.argsort(-scores, kind="stable") == y[:, None]).argmax(axis=1)
        assert computed("mrr", y, y_score=scores)["mrr"] == pytest.approx(np.mean(1 / ranks))


def test_a_nan_in_any_cell_of_a_score_matrix_is_found(rng):
    for row, column in np.ndindex(3, 9):
        scores = rng.random((3, 9))
        scores[row, column] = np.nan
        with pytest.raises(sy.InputError, match=f"Row {row} "):
            computed("mrr", [[0], [8], [-1]], y_score=scores)
