"""TensorFlow's conventions, against plain arithmetic, Python's sets and scikit-learn."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from sklearn import metrics as sklearn

from steelyard.compat import tf

NAN = math.nan
SCORES = [[0.1, 0.2, 0.7], [0.5, 0.3, 0.2]]
seeds = pytest.mark.parametrize("seed", range(5))


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (tf.mean(), 0),
        (tf.root_mean_squared_error(), 0),
        (tf.mean_cosine_distance(1), 1),
        (tf.precision(), 0),
        (tf.recall(), 0),
        (tf.precision_at_thresholds([0.1, 0.5]), [0, 0]),
        (tf.auc(), 0),
        (tf.mean_iou(3), 0),
        (tf.precision_at_k(1), NAN),
        (tf.recall_at_top_k(), NAN),
        (tf.average_precision_at_k(1), 0),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_before_any_batch_the_value_is_tensorflows(metric, expected):
    assert_allclose(metric.result(), expected, strict=False)
    assert np.shape(metric.result()) == np.shape(expected)


def test_a_vector_holds_one_weight_for_each_row():
    assert tf.mean().update([[1, 2], [3, 4]], weights=[1, 0]) == 1.5
    assert tf.mean().update([[1, 2], [3, 4]], weights=[[1, 0]]) == 2


def test_weights_may_be_negative_and_a_count_that_is_not_positive_gives_zero():
    assert tf.mean().update([1, 4], weights=[3, -1]) == -0.5
    assert tf.mean().update([1, 4], weights=[1, -3]) == 0


def test_a_zero_weight_does_not_hide_a_nan():
    assert math.isnan(tf.mean().update([1, NAN], weights=[1, 0]))


def test_accuracy_casts_predictions_to_the_type_of_the_labels():
    assert tf.accuracy().update([1, 2], [1.9, 1.9]) == 0.5
    assert tf.accuracy().update([1.0, 2.0], [1.9, 1.9]) == 0


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int64])
def test_a_nan_or_infinite_prediction_matches_no_integer_label(dtype):
    labels = np.array([0, 0, np.iinfo(dtype).min, 1], dtype)
    assert tf.accuracy().update(labels, [NAN, math.inf, NAN, 1]) == 0.25


def test_accuracy_takes_text_and_bytes_alike():
    assert tf.accuracy().update(["cat", "é", "dog"], [b"cat", "é".encode(), b"cow"]) == 2 / 3


def test_errors_are_pooled_before_the_root_is_taken():
    metric = tf.root_mean_squared_error()
    assert metric.update([0], [1]) == 1
    assert metric.update([0], [7]) == 5


def test_integer_errors_neither_wrap_nor_round():
    assert tf.mean_absolute_error().update(np.uint8([1]), np.uint8([3])) == 2
    assert tf.mean_squared_error().update(np.int8([-100]), np.int8([100])) == 40_000
    assert tf.mean_absolute_error().update([2**60], [2**60 + 1]) == 1


def test_a_normalizer_keeps_its_sign_and_a_zero_one_still_counts():
    assert tf.mean_relative_error().update([0, 0, 0], [4, 6, 9], [1, -6, 0]) == (4 - 1 + 0) / 3


def test_percentage_below_is_strict_and_a_fraction():
    assert tf.percentage_below(2).update([1, 2, 3, 4]) == 0.25
    assert tf.percentage_below(0.7).update(np.float32([0.7])) == 0


def test_cosine_distance_does_not_normalise():
    assert tf.mean_cosine_distance(1).update([[2, 0], [0, 1]], [[3, 0], [1, 0]]) == 1 - 6 / 2


def test_mean_tensor_averages_each_element_over_the_batches():
    metric = tf.mean_tensor()
    metric.update([1, 2, 3], weights=[1, 1, 0])
    assert metric.update([5, 5, 5], weights=[3, 0, 0]).tolist() == [4, 2, 0]


@pytest.mark.parametrize("weights", [None, 1])
@pytest.mark.parametrize(
    ("name", "count"),
    [("true_positives", 4), ("false_positives", 3), ("false_negatives", 2), ("true_negatives", 1)],
)
def test_anything_but_zero_is_true(name, count, weights):
    labels = [1, 2, -1, 0.5, 0, 0, 0, 1, 256, 0]
    predictions = [0.1, 1, -1, 256, 1, 0.1, -3, 0, 0, 0]
    assert getattr(tf, name)().update(labels, predictions, weights) == count


@pytest.mark.parametrize("weights", [None, 1])
def test_a_mask_whose_true_bytes_are_255_counts_as_ones(weights):
    mask = np.uint8([255, 0, 255, 0]).view(bool)
    assert tf.recall().update(mask, [1, 0, 0, 0], weights) == 0.5
    assert tf.auc().update(mask, [0.9, 0.1, 0.8, 0.2], weights) == approx(1, abs=1e-5)
    assert tf.mean_iou(2).update(mask, mask).tolist() == [[2, 0], [0, 2]]


def test_a_prediction_must_exceed_the_threshold_in_float32():
    metric = tf.true_positives_at_thresholds([0.3])
    assert metric.update([1, 1, 1], [0.3, 0.3 + 1e-12, 0.3001]).tolist() == [1]


@seeds
def test_counts_at_unsorted_and_repeated_thresholds_equal_direct_comparison(seed):
    random = np.random.default_rng(seed)
    labels, weights = random.integers(2, size=50), random.integers(-1, 4, 50)
    predictions, thresholds = random.integers(9, size=50) / 8, random.integers(-1, 10, 12) / 8
    above = predictions > thresholds[:, None]
    for metric, marked in (
        (tf.true_positives_at_thresholds, above & (labels == 1)),
        (tf.false_positives_at_thresholds, above & (labels == 0)),
        (tf.false_negatives_at_thresholds, ~above & (labels == 1)),
        (tf.true_negatives_at_thresholds, ~above & (labels == 0)),
    ):
        counts = metric(thresholds).update(labels, predictions, weights)
        assert counts.tolist() == (marked @ weights).tolist()


def test_rates_at_thresholds_keep_tensorflows_epsilon():
    assert tf.precision_at_thresholds([0.5]).update([1], [0.9]).tolist() == [1 / (1 + 1e-7)]
    assert tf.recall_at_thresholds([0.5]).update([1, 1], [0.9, 0]).tolist() == [1 / (2 + 1e-7)]


@seeds
def test_auc_is_the_exact_area_for_scores_rounded_up_to_the_grid(seed):
    random = np.random.default_rng(seed)
    labels, weights = random.integers(2, size=300), random.random(300)
    scores = (random.random(300) + 0.3 * labels) / 1.3
    expected = sklearn.roc_auc_score(labels, np.ceil(scores * 10), sample_weight=weights)
    assert tf.auc(11).update(labels, scores, weights) == approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("method", "area"), [("minoring", 0.75), ("trapezoidal", 0.875), ("majoring", 1)]
)
def test_a_tied_pair_counts_as_lost_half_won_or_won(method, area):
    metric = tf.auc(summation_method=method)
    assert metric.update([0, 0, 1, 1], [0.1, 0.5, 0.5, 0.9]) == approx(area, abs=1e-5)


def test_careful_interpolation_integrates_precision_along_the_tie():
    # From (tp, fp) = (1, 0) to (2, 1), precision is (1 + t) / (1 + 2t).
    expected = 0.5 + 0.5 * (0.5 + math.log(3) / 4)
    metric = tf.auc(curve="PR", summation_method="careful_interpolation")
    assert metric.update([0, 1, 1], [0.5, 0.5, 0.9]) == approx(expected, rel=1e-12)


@pytest.mark.parametrize(("label", "roc", "pr"), [(0, 1, 0), (1, 0, 1)])
def test_auc_of_one_class_is_a_number(label, roc, pr):
    batch = [label] * 2, [0.2, 0.8]
    assert tf.auc().update(*batch) == approx(roc, abs=1e-5)
    assert tf.auc(curve="PR").update(*batch) == approx(pr, abs=1e-5)


def test_the_nearest_grid_point_is_taken_even_if_it_falls_short():
    labels, scores = [0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9]
    assert tf.sensitivity_at_specificity(0.6).update(labels, scores) == approx(1)
    assert tf.sensitivity_at_specificity(0.8).update(labels, scores) == approx(0.5)
    assert tf.specificity_at_sensitivity(0.6).update(labels, scores) == approx(1)
    assert tf.specificity_at_sensitivity(0.8).update(labels, scores) == approx(0.5)


@seeds
def test_mean_iou_returns_the_matrix_and_leaves_out_unseen_classes(seed):
    random = np.random.default_rng(seed)
    labels, predictions = random.integers(4, size=(2, 6, 5))
    weights, metric = random.random(30), tf.mean_iou(6)
    flat = {"y_true": labels.ravel(), "y_pred": predictions.ravel(), "sample_weight": weights}
    matrix = metric.update(labels, predictions, weights)
    assert_allclose(matrix, sklearn.confusion_matrix(**flat, labels=range(6)))
    assert metric.result() == approx(sklearn.jaccard_score(**flat, average="macro"))


def test_per_class_accuracy_returns_each_class_and_counts_an_unseen_one_as_zero():
    metric = tf.mean_per_class_accuracy(3)
    assert metric.update([0, 0, 1], [0, 99, 1]).tolist() == [0.5, 1, 0]
    assert metric.result() == 0.5


def best(scores, k):
    return sorted(range(len(scores)), key=lambda column: (-scores[column], column))[:k]


@seeds
@pytest.mark.parametrize("class_id", [None, 2, -1, 6])
@pytest.mark.parametrize("k", [1, 3, 6])
def test_top_k_counts_are_the_sizes_of_sets(seed, k, class_id):
    random = np.random.default_rng(seed)
    scores, weights = random.integers(3, size=(20, 6)), random.integers(4, size=20)
    labels = [random.integers(-1, 8, size).tolist() for size in random.integers(5, size=20)]
    top = [best(row, k) for row in scores]
    kept = set(range(-1, 8)) if class_id is None else {class_id}
    pairs = [(set(ids) & kept, set(own) & kept) for ids, own in zip(labels, top, strict=True)]
    tp, fp, fn = weights @ [[len(a & p), len(p - a), len(a - p)] for a, p in pairs]
    for precision, recall, predictions in (
        (tf.precision_at_k, tf.recall_at_k, scores),
        (tf.precision_at_top_k, tf.recall_at_top_k, top),
    ):
        for function, name, missed in (
            (precision, "false_positives", fp),
            (recall, "false_negatives", fn),
        ):
            metric = function(k, class_id)
            value = metric.update(labels, predictions, weights)
            assert metric.variables == {"true_positives": tp, name: missed}
            assert value == approx(tp / (tp + missed) if tp + missed else NAN, nan_ok=True)


@seeds
@pytest.mark.parametrize("k", [1, 3, 6])
def test_average_precision_ignores_dense_padding_and_counts_repeats(seed, k):
    random = np.random.default_rng(seed)
    scores, labels = random.integers(3, size=(20, 6)), random.integers(-1, 8, (20, 4))
    labels[:, 0] %= 6

    def of_row(ids, row):
        hits = [column in ids for column in best(row, k)]
        precisions = [sum(hits[:rank]) / rank for rank, hit in enumerate(hits, 1) if hit]
        return sum(precisions) / min(k, sum(0 <= each < 6 for each in ids))

    expected = np.mean(list(map(of_row, labels, scores)))
    assert tf.average_precision_at_k(k).update(labels, scores) == approx(expected, rel=1e-12)


def test_average_precision_of_ragged_labels_counts_distinct_ids_and_padding():
    value = tf.average_precision_at_k(3).update([[2, 2, 2], [0, -1]], SCORES)
    assert value == (1 + 1 / 2) / 2


def test_a_row_with_no_label_leaves_average_precision_nan_until_a_reset():
    metric = tf.average_precision_at_k(1)
    metric.update([2, -1], SCORES, weights=[1, 0])
    assert math.isnan(metric.update([2, 0], SCORES))
    metric.reset()
    assert metric.update([2, 0], SCORES) == 1


def test_at_k_zero_precision_is_nan_and_recall_zero():
    assert math.isnan(tf.precision_at_k(0).update([2, 0], SCORES))
    assert tf.recall_at_k(0).update([2, 0], SCORES) == 0


def test_k_cuts_nothing_off_ids_that_are_already_ranked():
    assert tf.recall_at_top_k(k=1).update([[5]], [[1, 2, 5]]) == 1


def test_every_axis_of_scores_but_the_last_runs_over_rows():
    metric = tf.precision_at_k(1)
    assert metric.update([[2, 0], [2, 1]], [SCORES, SCORES], weights=[[1], [3]]) == 5 / 8
