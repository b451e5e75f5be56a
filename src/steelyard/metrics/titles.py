"""Metric names as a reader would write them: "ROC AUC" for roc_auc, "F1 (macro)" for f1_macro."""

from __future__ import annotations

from steelyard.metrics.parse import MetricCall

_ACRONYMS = (
    "AUC", "BLEU", "chrF", "CRPS", "DCG", "DET", "F1", "Huber", "IoU", "J", "KS", "MAE", "MAPE",
    "MASE", "MCC", "MRR", "MSE", "MSLE", "nDCG", "NPV", "Poisson", "PSI", "Rand", "RMSE", "RMSLE",
    "RMSSE", "ROC", "sMAPE", "Tweedie", "WAPE",
)  # fmt: skip
_WORDS = {word.lower(): word for word in _ACRONYMS} | {"r2": "R²", "d2": "D²"}
_TITLES = {
    "brier": "Brier score",
    "cer": "Character error rate",
    "cohen_kappa": "Cohen's kappa",
    "cost_flag_all": "Cost of flagging every row",
    "cost_flag_none": "Cost of flagging no row",
    "fbeta": "F-beta",
    "fn": "False negatives",
    "fp": "False positives",
    "g_mean": "G-mean",
    "map": "Mean average precision",
    "normalized_exact_match": "Exact match",
    "pearson": "Pearson correlation",
    "pr_curve": "Precision-recall curve",
    "r_precision": "R-precision",
    "rouge1": "ROUGE-1",
    "rouge2": "ROUGE-2",
    "rouge_l": "ROUGE-L",
    "spearman": "Spearman correlation",
    "tn": "True negatives",
    "top_k_accuracy": "Top-k accuracy",
    "tp": "True positives",
    "v_measure": "V-measure",
    "wer": "Word error rate",
    "youden_j": "Youden's J",
}
_AVERAGES = {"none": "", "ovo": "one against one", "samples": "by row", "unit": "by unit"}


def metric_title(call: MetricCall) -> str:
    """The metric's readable name, followed by whichever options differ from its defaults."""
    name, defaults = call.metric.name.removesuffix("@k"), call.metric.parameters
    title = _TITLES.get(name) if call.metric.built_in else None
    if title is None:
        first, *others = name.split("_")
        words = [_WORDS.get(first, first[:1].upper() + first[1:])]
        title = " ".join(words + [_WORDS.get(word, word) for word in others]).strip()
    options = {key: value for key, value in call.arguments if value != defaults[key]}
    if call.metric.built_in and name.startswith("cost"):
        # The prices are the whole point of the request, and its conclusion states them.
        options = {}
    if (k := options.pop("k", None)) is not None:
        title = title.replace("-k ", f"-{k} ") if "-k " in title else f"{title}@{k}"
    if call.threshold is not None:
        options["threshold"] = call.threshold
    details = [_AVERAGES.get(call.average, call.average)] if call.average else []
    details += [
        f"{key} {format(value, 'g' if isinstance(value, float) else '')}"
        for key, value in options.items()
    ]
    inside = ", ".join(filter(None, details))
    return f"{title} ({inside})" if inside else title


def in_sentence(title: str) -> str:
    """A title for the middle of a sentence: "error rate", but "ROC AUC" and "Brier score"."""
    first = title.split(" ")[0]
    proper = first in ("Brier", "Cohen's", "Gini", "Jaccard", "Pearson", "Spearman", "Youden's")
    if proper or first in _ACRONYMS or not first[1:2].islower():
        return title
    return title[:1].lower() + title[1:]
