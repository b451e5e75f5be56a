import re
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from steelyard import InputError
from steelyard.compat import tf

SCORES = [[0.1, 0.2, 0.7], [0.5, 0.3, 0.2]]
RAGGED = [[2], [1, 2]]


class Tensor:
    """All that is read of an eager tensor, which has no length if it is a scalar."""

    def __init__(self, values):
        self._values = values

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self._values, dtype)


def sparse_tensor(indices, values, dense_shape):
    return SimpleNamespace(indices=indices, values=values, dense_shape=dense_shape)


@pytest.mark.parametrize(
    "wrap",
    [
        tuple,
        Tensor,
        pd.Series,
        pl.Series,
        pa.array,
        lambda values: np.array(values)[:, None],
        lambda values: np.array(values, np.float16),
        lambda values: np.array(values, ml_dtypes.bfloat16),
        lambda values: np.array(values, ">f8"),
        lambda values: np.repeat(values, 2)[::2],
    ],
)
def test_any_array_gives_the_same_counts(wrap):
    labels, scores, weights = [1, 0, 1, 1], [0.75, 0.75, 0.25, 1.0], [1, 2, 4, 8]
    metric = tf.precision_at_thresholds(np.float32([0.5]))
    metric.update(wrap(labels), wrap(scores), wrap(weights))
    assert {name: count.item() for name, count in metric.variables.items()} == {
        "true_positives": 9,
        "false_positives": 2,
    }


def test_pytorch_tensors_may_need_gradients_and_be_bfloat16():
    torch = pytest.importorskip("torch")
    scores = torch.tensor(SCORES, dtype=torch.bfloat16, requires_grad=True)
    labels = [torch.tensor(ids) for ids in RAGGED]
    assert tf.recall_at_k(2).update(labels, scores, torch.tensor(2.0)) == 2 / 3


@pytest.mark.parametrize("value", [3, np.float32(3), np.array(3), Tensor(3)])
def test_a_single_value_is_a_batch(value):
    assert tf.mean().update(value, weights=value) == 3


@pytest.mark.parametrize(
    "labels",
    [
        RAGGED,
        [2, {1, 2}],
        [np.int32(ids) for ids in RAGGED],
        np.int32([[2, 2], [1, 2]]),
        pd.Series(RAGGED),
        pl.Series(RAGGED),
        sparse_tensor([[0, 0], [1, 0], [1, 1]], [2, 1, 2], [2, 2]),
        sparse_tensor(Tensor([[1, 1], [0, 0], [1, 0]]), Tensor([2, 2, 1]), Tensor([2, 2])),
        SimpleNamespace(row_splits=[0, 1, 3], to_list=lambda: RAGGED),
    ],
)
def test_class_ids_may_be_dense_ragged_or_sparse_and_of_any_integer_type(labels):
    metric = tf.recall_at_k(2)
    metric.update(labels, SCORES)
    assert metric.variables == {"true_positives": 2, "false_negatives": 1}


def test_thresholds_may_be_integers():
    assert tf.true_positives_at_thresholds([0, 1]).update([1, 1], [0, 1]).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("metric", "tensors", "message"),
    [
        (tf.mean(), [None], "values must be a list or an array, not NoneType"),
        (tf.mean(), [{"a": 1}], "values must be a list or an array, not dict"),
        (tf.mean(), [[1, None]], "values[1] holds None, which is not a number"),
        (tf.mean(), [[[1], ["2"]]], 'values[1, 0] holds "2", which is not a number'),
        (tf.mean(), [[10**400]], "too large for a float"),
        (tf.mean(), [np.array([1], "M8[ns]")], "holds times, not numbers"),
        (tf.mean(), [np.ma.array([1, 2], mask=[0, 1])], "values[1] holds None"),
        (tf.mean(), [[1, 2], [1, np.inf]], "weights[1] holds inf"),
        (tf.mean(), [np.ones((2, 3)), np.ones(3)], "weights of the shape (3,) do not fit"),
        (tf.accuracy(), [[1, 2], [1]], "same shape, not (2,) and (1,)"),
        (tf.accuracy(), [["1"], [1]], 'labels[0] holds "1"'),
        (tf.mean_relative_error(), [[1, 2], [1, 2], 2], "predictions and normalizer"),
        (tf.mean_cosine_distance(2), [SCORES, SCORES], "no such axis"),
        (tf.auc(), [[0, 1], [0.5, 1.5]], "predictions[1] holds 1.5, but"),
        (tf.auc(), [[0, 1], [np.nan, 1]], "predictions[0] holds nan, but"),
        (tf.mean_iou(2), [[0, 2], [0, 1]], "labels[1] holds 2, but the 2 classes"),
        (tf.mean_iou(2), [[0, 1], [0, -1]], "predictions[1] holds -1"),
        (tf.mean_iou(2), [[0, 1], [0, np.nan]], "predictions[1] holds nan"),
        (tf.mean_iou(2), [[0, 1], [0, 1], 2], "labels and weights must have as many elements"),
        (tf.precision_at_k(4), [[2, 0], SCORES], "k is 4, but predictions has scores for only 3"),
        (tf.precision_at_k(1), [[0], [0.1, 0.2]], "two axes or more"),
        (tf.precision_at_k(1), [[0], [[0.1, np.nan]]], "predictions[0, 1] holds nan"),
        (tf.precision_at_k(1), [[2, 0.5], SCORES], "labels[1] holds 0.5, which is not a class id"),
        (tf.precision_at_k(1), [[2, 0, 1], SCORES], "labels of the shape (3,) do not fit"),
        (tf.precision_at_k(1), [[[2], [0, 1], []], SCORES], "labels do not fit"),
        (tf.precision_at_k(1), [[2, 0], SCORES, [[1], [1]]], "weights of the shape (2, 1)"),
        (tf.precision_at_k(1), [sparse.eye(2, 3), SCORES], "SciPy matrix"),
        (tf.precision_at_k(1), [sparse_tensor([[2, 0]], [1], [2, 1]), SCORES], "outside the shape"),
        (tf.precision_at_top_k(), [[2, 0], SCORES], "predictions_idx[0, 0] holds 0.1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_batch_is_refused_with_its_cause_and_place(metric, tensors, message):
    with pytest.raises(InputError, match=re.escape(message)):
        metric.update(*tensors)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (tf.auc, {"curve": "roc"}, 'curve must be one of "ROC", "PR", not "roc"'),
        (tf.auc, {"summation_method": "left"}, "summation_method must be one of"),
        (tf.auc, {"num_thresholds": 1}, "at least 2"),
        (tf.auc, {"num_thresholds": 10**10}, "at most 10,000,000"),
        (tf.auc, {"thresholds": [0.5, np.nan]}, "thresholds[1] holds nan"),
        (tf.recall_at_thresholds, {"thresholds": 0.5}, "must be a list of numbers"),
        (tf.sensitivity_at_specificity, {"specificity": 90}, "must lie in [0, 1]"),
        (tf.percentage_below, {"threshold": "1"}, 'must be a number, not "1"'),
        (tf.percentage_below, {"threshold": np.nan}, "must be a number, not nan"),
        (tf.percentage_below, {"threshold": 10**400}, "too large for a float"),
        (tf.mean_iou, {"num_classes": 10**5}, "at most 10,000"),
        (tf.mean_per_class_accuracy, {"num_classes": 10**12}, "at most 50,000,000"),
        (tf.precision_at_k, {"k": 2.5}, "k must be a whole number"),
        (tf.precision_at_k, {"k": 1, "class_id": "cat"}, "class_id must be a whole number"),
        (tf.average_precision_at_k, {"k": 0}, "k must be at least 1"),
        (tf.mean, {"name": 3}, "name must be text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_argument_is_refused_before_any_batch(function, arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        function(**arguments)


def test_a_misnamed_tensor_is_answered_with_the_right_names():
    with pytest.raises(TypeError, match="update takes labels, predictions_idx, weights"):
        tf.recall_at_top_k().update(labels=[1], predictions=[[1]])
