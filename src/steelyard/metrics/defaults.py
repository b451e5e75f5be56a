"""The metrics that are worked out when none is named."""

from __future__ import annotations

OF_LABELS = {
    "binary": ("accuracy", "precision", "recall", "f1", "mcc"),
    "multiclass": (
        "accuracy",
        "balanced_accuracy",
        "precision_macro",
        "recall_macro",
        "f1_macro",
        "mcc",
    ),
    "multilabel": ("subset_accuracy", "hamming_loss", "f1_micro", "f1_macro"),
    "regression": ("mae", "rmse", "mape", "r2"),
}
OF_ORDER = {
    "binary": ("roc_auc", "average_precision"),
    "multilabel": ("roc_auc_macro", "average_precision_macro"),
    "topk": (
        "top_k_accuracy@1",
        "top_k_accuracy@5",
        "precision@5",
        "recall@5",
        "map@5",
        "ndcg@5",
        "mrr",
    ),
    "ranking": ("ndcg@10", "map", "mrr", "precision@10", "recall@10"),
}
OF_PROBABILITIES = {"binary": ("log_loss", "brier"), "multiclass": ("log_loss", "brier")}


def default_names(task: str, *, scores: bool) -> tuple[str, ...]:
    of_scores = (*OF_ORDER.get(task, ()), *OF_PROBABILITIES.get(task, ())) if scores else ()
    return (*OF_LABELS.get(task, ()), *of_scores)
