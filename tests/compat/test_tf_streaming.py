"""What holds for each of the 33 functions."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from steelyard import InputError
from steelyard.compat import tf

ROWS, CLASSES = 24, 5
COUNTS = ["true_positives", "false_positives", "true_negatives", "false_negatives"]


def values(random):
    return {"values": random.normal(size=ROWS)}


def targets(random):
    return {"labels": random.normal(size=ROWS), "predictions": random.normal(size=ROWS)}


def scaled_targets(random):
    return {**targets(random), "normalizer": random.uniform(1, 2, ROWS)}


def vectors(random):
    return {"labels": random.normal(size=(ROWS, 3)), "predictions": random.normal(size=(ROWS, 3))}


def bits(random):
    return {"labels": random.integers(2, size=ROWS), "predictions": random.integers(2, size=ROWS)}


def probabilities(random):
    return {**bits(random), "predictions": random.random(ROWS)}


def classes(random):
    return {name: random.integers(CLASSES, size=ROWS) for name in ("labels", "predictions")}


def scores(random):
    labels = random.integers(CLASSES, size=(ROWS, 2))
    return {"labels": labels, "predictions": random.random((ROWS, CLASSES))}


def ranked_ids(random):
    return {
        name: random.integers(CLASSES, size=(ROWS, 2)) for name in ("labels", "predictions_idx")
    }


FUNCTIONS = {
    "mean": ((), values),
    "mean_tensor": ((), values),
    "percentage_below": ((0.1,), values),
    "accuracy": ((), classes),
    "mean_absolute_error": ((), targets),
    "mean_squared_error": ((), targets),
    "root_mean_squared_error": ((), targets),
    "mean_relative_error": ((), scaled_targets),
    "mean_cosine_distance": ((1,), vectors),
    **dict.fromkeys([*COUNTS, "precision", "recall"], ((), bits)),
    **{
        f"{stem}_at_thresholds": (([0.7, 0.2],), probabilities)
        for stem in [*COUNTS, "precision", "recall"]
    },
    "auc": ((), probabilities),
    "sensitivity_at_specificity": ((0.6,), probabilities),
    "specificity_at_sensitivity": ((0.6,), probabilities),
    "mean_iou": ((CLASSES,), classes),
    "mean_per_class_accuracy": ((CLASSES,), classes),
    **{
        f"{stem}_at_k": ((2,), scores)
        for stem in [
            "precision",
            "recall",
            "average_precision",
            "sparse_precision",
            "sparse_average_precision",
        ]
    },
    "precision_at_top_k": ((), ranked_ids),
    "recall_at_top_k": ((), ranked_ids),
}
every_function = pytest.mark.parametrize("name", FUNCTIONS)
# mean_tensor averages over batches, element by element, and so has no rows to split or repeat.
every_function_of_rows = pytest.mark.parametrize("name", sorted(set(FUNCTIONS) - {"mean_tensor"}))


def made(name, *batches):
    metric = getattr(tf, name)(*FUNCTIONS[name][0])
    for tensors in batches:
        metric.update(**tensors)
    return metric


def batch(name, seed=0):
    return FUNCTIONS[name][1](np.random.default_rng(seed))


def taken(tensors, rows):
    return {name: array[rows] for name, array in tensors.items()}


def assert_alike(metric, expected):
    assert_allclose(metric.result(), expected.result(), rtol=1e-12)
    assert metric.variables.keys() == expected.variables.keys()
    for name, value in expected.variables.items():
        assert_allclose(metric.variables[name], value, rtol=1e-12)


def test_there_are_33_functions_and_these_tests_cover_them_all():
    assert len(FUNCTIONS) == 33
    assert set(FUNCTIONS) == set(tf.__all__) - {"Metric"}


@every_function_of_rows
def test_any_split_gives_the_one_pass_value(name):
    whole = batch(name)
    pieces = [taken(whole, rows) for rows in np.split(np.arange(ROWS)[::-1], [1, 1, 9])]
    assert_alike(made(name, *pieces), made(name, whole))


@every_function
def test_a_merge_equals_one_stream_and_leaves_the_other_as_it_was(name):
    first, second = batch(name, 1), batch(name, 2)
    metric, other = made(name), made(name, second)
    for part in (made(name, first), made(name), other):
        metric.merge(part)
    assert_alike(metric, made(name, first, second))
    assert_alike(other, made(name, second))


@every_function_of_rows
def test_a_weight_equals_repeated_rows(name):
    tensors, weights = batch(name), np.arange(ROWS) % 4
    repeated = taken(tensors, np.repeat(np.arange(ROWS), weights))
    assert_alike(made(name, {**tensors, "weights": weights}), made(name, repeated))


@every_function
def test_a_reset_leaves_a_new_metric(name):
    metric = made(name, batch(name, 1))
    metric.reset()
    assert_alike(metric, made(name))
    metric.update(**batch(name, 2))
    assert_alike(metric, made(name, batch(name, 2)))


@every_function
@pytest.mark.parametrize("clone", [lambda m: pickle.loads(pickle.dumps(m)), copy.copy])
def test_a_copy_carries_on_alone(name, clone):
    first, second = batch(name, 1), batch(name, 2)
    original = made(name, first)
    twin = clone(original)
    twin.update(**second)
    assert_alike(twin, made(name, first, second))
    assert_alike(original, made(name, first))


@every_function
def test_a_refused_batch_changes_nothing(name):
    good = batch(name)
    metric = made(name, good)
    bad = [{**good, "weights": np.ones(ROWS + 1)}, {**good, "weights": [*[1] * (ROWS - 1), np.nan]}]
    for spoiled, array in good.items():
        holed = array.astype(object)
        holed[-1] = None
        bad.append({**good, spoiled: holed})
    for tensors in bad:
        with pytest.raises(InputError):
            metric.update(**tensors)
    assert_equal(metric.variables, made(name, good).variables)


@every_function
def test_no_array_is_shared_with_the_caller(name):
    tensors, metric = {**batch(name), "weights": np.ones(ROWS)}, made(name)
    returned = metric.update(**tensors)
    assert_equal(tensors, {**batch(name), "weights": np.ones(ROWS)})
    for array in (*tensors.values(), returned, metric.result(), *metric.variables.values()):
        if isinstance(array, np.ndarray):
            array[...] = 7
    assert_alike(metric, made(name, batch(name)))


@every_function
def test_counters_do_not_stall_at_two_to_the_24(name):
    tensors = batch(name)
    metric = made(name, {**tensors, "weights": np.full(ROWS, 2**30, np.float32)})
    before = metric.variables
    metric.update(**tensors)
    for variable, gain in made(name, tensors).variables.items():
        assert_allclose(metric.variables[variable] - before[variable], gain, atol=1e-4)


def test_one_batch_of_more_than_two_to_the_24_rows_is_counted_exactly():
    ones = np.ones(2**24 + 1, np.float32)
    assert tf.true_positives().update(ones, ones) == 2**24 + 1
    mean = tf.mean()
    mean.update(ones)
    assert mean.variables == {"total": 2**24 + 1, "count": 2**24 + 1}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (tf.precision(), tf.recall()),
        (tf.mean_squared_error(), tf.mean_absolute_error()),
        (tf.precision_at_k(1), tf.precision_at_k(2)),
        (tf.precision_at_k(1), tf.precision_at_k(1, class_id=0)),
        (tf.recall_at_thresholds([0.1, 0.5]), tf.recall_at_thresholds([0.5, 0.1])),
        (tf.recall_at_thresholds([0.5]), tf.recall_at_thresholds([0.5000001])),
        (tf.auc(3), tf.auc(thresholds=[0.4])),
        (tf.percentage_below(1), tf.percentage_below(2)),
    ],
    ids=lambda metric: metric.name,
)
def test_metrics_that_count_different_things_do_not_merge(ours, theirs):
    with pytest.raises(InputError, match="count different things"):
        ours.merge(theirs)


def test_a_name_does_not_keep_metrics_from_merging():
    ours, theirs = tf.mean(name="train"), tf.mean(name="test")
    theirs.update([1, 2])
    ours.merge(theirs)
    assert (ours.name, ours.result()) == ("train", 1.5)


def test_a_metric_merges_neither_itself_nor_a_number():
    metric = tf.mean()
    with pytest.raises(InputError, match="twice"):
        metric.merge(metric)
    with pytest.raises(InputError, match="not float"):
        metric.merge(0.5)


def test_mean_tensor_refuses_another_shape_until_it_is_reset():
    metric, other = tf.mean_tensor(), tf.mean_tensor()
    metric.update([1, 2])
    other.update([5])
    for change in (lambda: metric.update([5]), lambda: metric.merge(other)):
        with pytest.raises(InputError, match=r"\(2,\).*\(1,\)"):
            change()
    assert metric.result().tolist() == [1, 2]
    metric.reset()
    assert metric.update([5]).tolist() == [5]


def test_threads_that_share_a_metric_lose_no_batch():
    metric = tf.mean_tensor()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(metric.update, [np.ones(20_000)] * 200))
    assert (metric.variables["count_tensor"] == 200).all()


def test_using_it_imports_no_tensorflow():
    code = (
        "import sys; sys.modules['tensorflow'] = None\n"
        "from steelyard.compat import tf; print(tf.recall().update([1, 1], [1, 0]))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "0.5"


def test_a_pickle_keeps_arguments_that_are_infinite_or_need_every_digit():
    edge = np.nextafter(np.float32(0.1), np.float32(1))
    metric = pickle.loads(pickle.dumps(tf.true_positives_at_thresholds([-np.inf, 0.1, edge])))
    assert metric.update([1], np.float32([edge])).tolist() == [1, 1, 0]
    assert pickle.loads(pickle.dumps(tf.percentage_below(np.inf))).update([1e300]) == 1
