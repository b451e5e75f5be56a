"""The objects that users pickle, each made from early rows and able to take later ones."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from steelyard.compat import tf
from steelyard.compat.sklearn import scorer

_GENERATOR = np.random.default_rng(0)
_BITS, _OTHER_BITS = _GENERATOR.integers(0, 2, (2, 40))
_SCORES, _AMOUNTS = _GENERATOR.random((2, 40))
_CLASSES, _OTHER_CLASSES = _GENERATOR.integers(0, 4, (2, 40))
_MATRIX, _OTHER_MATRIX = _GENERATOR.random((2, 40, 4))

_COUNTS = ("true_positives", "false_positives", "false_negatives", "true_negatives")
_ERRORS = ("mean_absolute_error", "mean_squared_error", "root_mean_squared_error")
_RANKED = ("precision_at_k", "recall_at_k", "average_precision_at_k")

TF_METRICS = {
    **{name: ({}, (_BITS, _OTHER_BITS)) for name in (*_COUNTS, "precision", "recall", "accuracy")},
    **{
        f"{name}_at_thresholds": ({"thresholds": [0.3, 0.6]}, (_BITS, _SCORES))
        for name in (*_COUNTS, "precision", "recall")
    },
    **{name: ({}, (_AMOUNTS, _SCORES)) for name in _ERRORS},
    **{name: ({"k": 2}, (_CLASSES[:, None], _MATRIX)) for name in _RANKED},
    **{
        f"{name}_at_top_k": ({"class_id": 1}, (_CLASSES[:, None], _MATRIX.argsort()[:, :2]))
        for name in ("precision", "recall")
    },
    "auc": ({"num_thresholds": 11, "curve": "PR"}, (_BITS, _SCORES)),
    "sensitivity_at_specificity": ({"specificity": 0.5, "num_thresholds": 11}, (_BITS, _SCORES)),
    "specificity_at_sensitivity": ({"sensitivity": 0.5, "num_thresholds": 11}, (_BITS, _SCORES)),
    "mean_iou": ({"num_classes": 4}, (_CLASSES, _OTHER_CLASSES)),
    "mean_per_class_accuracy": ({"num_classes": 4}, (_CLASSES, _OTHER_CLASSES)),
    "mean": ({}, (_AMOUNTS,)),
    "mean_tensor": ({}, (_AMOUNTS,)),
    "percentage_below": ({"threshold": 0.4}, (_AMOUNTS,)),
    "mean_relative_error": ({}, (_AMOUNTS, _SCORES, _AMOUNTS + 1)),
    "mean_cosine_distance": ({"dim": 1}, (_MATRIX, _OTHER_MATRIX)),
}
"""Each function's arguments, and the tensors of its update."""
FIRST_HALF, SECOND_HALF = slice(0, 20), slice(20, 40)


def tf_batch(name, rows):
    return [tensor[rows] for tensor in TF_METRICS[name][1]]


def tf_metric(name, rows):
    metric = getattr(tf, name)(**TF_METRICS[name][0], name=f"my_{name}")
    metric.update(*tf_batch(name, rows))
    return metric


def scorers():
    return {
        "f1": scorer("f1", pos_label=0),
        "recall_at_precision": scorer("recall_at_precision(precision=0.6)"),
        "log_loss": scorer("log_loss").set_score_request(sample_weight=True),
    }


def score_with(made):
    return made(LogisticRegression().fit(_MATRIX, _BITS), _MATRIX, _BITS)
