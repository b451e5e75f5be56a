"""The functions of `sklearn.metrics`, worked out by Steelyard's tallies and formulas.

    from steelyard.compat import sklearn as metrics

`__all__` lists the metric functions. `make_scorer`, `get_scorer`, `get_scorer_names` and
`check_scoring` are here too, and need scikit-learn. `scorer` makes a native metric into a scorer.
`UndefinedMetricWarning` is scikit-learn's own class wherever that is installed.
"""

from steelyard.compat.sklearn.areas import auc, average_precision_score, roc_auc_score
from steelyard.compat.sklearn.classification import (
    accuracy_score,
    balanced_accuracy_score,
    class_likelihood_ratios,
    cohen_kappa_score,
    confusion_matrix,
    hamming_loss,
    matthews_corrcoef,
    zero_one_loss,
)
from steelyard.compat.sklearn.clustering import (
    adjusted_mutual_info_score,
    adjusted_rand_score,
    completeness_score,
    fowlkes_mallows_score,
    homogeneity_completeness_v_measure,
    homogeneity_score,
    normalized_mutual_info_score,
    rand_score,
    v_measure_score,
)
from steelyard.compat.sklearn.curves import (
    confusion_matrix_at_thresholds,
    det_curve,
    metric_at_thresholds,
    precision_recall_curve,
    roc_curve,
)
from steelyard.compat.sklearn.deviances import (
    d2_absolute_error_score,
    d2_pinball_score,
    d2_tweedie_score,
    mean_gamma_deviance,
    mean_pinball_loss,
    mean_poisson_deviance,
    mean_tweedie_deviance,
)
from steelyard.compat.sklearn.label_ranking import (
    coverage_error,
    label_ranking_average_precision_score,
    label_ranking_loss,
)
from steelyard.compat.sklearn.named_scorers import check_scoring as check_scoring
from steelyard.compat.sklearn.named_scorers import get_scorer as get_scorer
from steelyard.compat.sklearn.named_scorers import get_scorer_names as get_scorer_names
from steelyard.compat.sklearn.named_scorers import make_scorer as make_scorer
from steelyard.compat.sklearn.per_label import (
    f1_score,
    fbeta_score,
    jaccard_score,
    multilabel_confusion_matrix,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)
from steelyard.compat.sklearn.probabilities import (
    brier_score_loss,
    d2_brier_score,
    d2_log_loss_score,
    hinge_loss,
    log_loss,
)
from steelyard.compat.sklearn.ranking import dcg_score, ndcg_score, top_k_accuracy_score
from steelyard.compat.sklearn.regression import (
    explained_variance_score,
    max_error,
    mean_absolute_error,
    mean_absolute_percentage_error,
    mean_squared_error,
    mean_squared_log_error,
    median_absolute_error,
    r2_score,
    root_mean_squared_error,
    root_mean_squared_log_error,
)
from steelyard.compat.sklearn.report import classification_report
from steelyard.compat.sklearn.scorers import Scorer as Scorer
from steelyard.compat.sklearn.scorers import scorer as scorer
from steelyard.compat.sklearn.validation import undefined_category as _undefined_category

__all__ = [
    "accuracy_score",
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "auc",
    "average_precision_score",
    "balanced_accuracy_score",
    "brier_score_loss",
    "class_likelihood_ratios",
    "classification_report",
    "cohen_kappa_score",
    "completeness_score",
    "confusion_matrix",
    "confusion_matrix_at_thresholds",
    "coverage_error",
    "d2_absolute_error_score",
    "d2_brier_score",
    "d2_log_loss_score",
    "d2_pinball_score",
    "d2_tweedie_score",
    "dcg_score",
    "det_curve",
    "explained_variance_score",
    "f1_score",
    "fbeta_score",
    "fowlkes_mallows_score",
    "hamming_loss",
    "hinge_loss",
    "homogeneity_completeness_v_measure",
    "homogeneity_score",
    "jaccard_score",
    "label_ranking_average_precision_score",
    "label_ranking_loss",
    "log_loss",
    "matthews_corrcoef",
    "max_error",
    "mean_absolute_error",
    "mean_absolute_percentage_error",
    "mean_gamma_deviance",
    "mean_pinball_loss",
    "mean_poisson_deviance",
    "mean_squared_error",
    "mean_squared_log_error",
    "mean_tweedie_deviance",
    "median_absolute_error",
    "metric_at_thresholds",
    "multilabel_confusion_matrix",
    "ndcg_score",
    "normalized_mutual_info_score",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "r2_score",
    "rand_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "root_mean_squared_error",
    "root_mean_squared_log_error",
    "top_k_accuracy_score",
    "v_measure_score",
    "zero_one_loss",
]


# A pickled scorer then names this module, and not one that may move.
for _name in __all__:
    globals()[_name].__module__ = __name__


def __getattr__(name: str) -> type[Warning]:
    if name != "UndefinedMetricWarning":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _undefined_category()
