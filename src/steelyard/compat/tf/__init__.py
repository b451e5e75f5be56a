"""The functions of `tf.compat.v1.metrics`, with no graph, no session and no TensorFlow.

Each takes TensorFlow's arguments other than the tensors, and returns a `Metric`:

    metric = tf.precision_at_k(k=10)
    metric.update(labels=[[1, 5, 10]], predictions=scores)    # what update_op returns
    metric.result()                                           # what the value tensor holds
"""

from steelyard.compat.tf.classes import mean_iou, mean_per_class_accuracy
from steelyard.compat.tf.counts import (
    false_negatives,
    false_positives,
    precision,
    recall,
    true_negatives,
    true_positives,
)
from steelyard.compat.tf.curves import auc, sensitivity_at_specificity, specificity_at_sensitivity
from steelyard.compat.tf.means import (
    accuracy,
    mean,
    mean_absolute_error,
    mean_cosine_distance,
    mean_relative_error,
    mean_squared_error,
    mean_tensor,
    percentage_below,
    root_mean_squared_error,
)
from steelyard.compat.tf.streaming import Metric
from steelyard.compat.tf.thresholds import (
    false_negatives_at_thresholds,
    false_positives_at_thresholds,
    precision_at_thresholds,
    recall_at_thresholds,
    true_negatives_at_thresholds,
    true_positives_at_thresholds,
)
from steelyard.compat.tf.top_k import (
    average_precision_at_k,
    precision_at_k,
    precision_at_top_k,
    recall_at_k,
    recall_at_top_k,
)

sparse_average_precision_at_k = average_precision_at_k
sparse_precision_at_k = precision_at_k

__all__ = [
    "Metric",
    "accuracy",
    "auc",
    "average_precision_at_k",
    "false_negatives",
    "false_negatives_at_thresholds",
    "false_positives",
    "false_positives_at_thresholds",
    "mean",
    "mean_absolute_error",
    "mean_cosine_distance",
    "mean_iou",
    "mean_per_class_accuracy",
    "mean_relative_error",
    "mean_squared_error",
    "mean_tensor",
    "percentage_below",
    "precision",
    "precision_at_k",
    "precision_at_thresholds",
    "precision_at_top_k",
    "recall",
    "recall_at_k",
    "recall_at_thresholds",
    "recall_at_top_k",
    "root_mean_squared_error",
    "sensitivity_at_specificity",
    "sparse_average_precision_at_k",
    "sparse_precision_at_k",
    "specificity_at_sensitivity",
    "true_negatives",
    "true_negatives_at_thresholds",
    "true_positives",
    "true_positives_at_thresholds",
]
