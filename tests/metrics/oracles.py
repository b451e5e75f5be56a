# ruff: noqa: E501
"""The right value of each built-in metric, from another library or from its definition.

A new metric needs one row in `ORACLES`: its kind, a function, and any options to try. The kind
says what the function gets, and `cases.py` derives the averages from it.

    LABEL, CLASSES   (y, predicted, w): of one label against the rest, or of all labels
    CURVE, SCORES    (y, score, w): likewise
    TARGET           (y, predicted, w): of one output
    QUERY            (query): of one query, or None to leave it out of the mean
    TABLE            (y, predicted, score, w): the arrays of a matrix or a curve
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import statsmodels.api as sm
from scipy import optimize, special, stats
from sklearn import metrics as sk

LABEL, CLASSES, CURVE, SCORES, TARGET, QUERY, TABLE = range(7)


@dataclass(frozen=True)
class Query:
    grades: list
    """Of its results, from the first rank down."""
    scores: list

    @property
    def hits(self):
        return [rank for rank, grade in enumerate(self.grades, 1) if grade > 0]

    def top(self, k):
        return [rank for rank in self.hits if k is None or rank <= k]


def sklearn(function, **fixed):
    return lambda y, p, w, **options: function(y, p, sample_weight=w, **fixed, **options)


def cells(formula):
    """A formula of tp, fp, fn and tn, in exact arithmetic."""

    def oracle(y, p, w, **options):
        masks = ((y == 1) & (p == 1), (y == 0) & (p == 1), (y == 1) & (p == 0), (y == 0) & (p == 0))
        try:
            return float(formula(*(Fraction(math.fsum(w[mask])) for mask in masks), **options))
        except ZeroDivisionError:
            return math.nan

    return oracle


def mean_of(loss):
    return lambda y, p, w, **options: np.average(loss(y, p, **options), weights=w)


def recalibrated(y, s, w, *, slope):
    x = special.logit(np.clip(s, 2.0**-52, 1 - 2.0**-52))
    if len(set(y)) < 2 or (slope and np.ptp(x) == 0):
        return math.nan, math.nan
    if slope and (x[y == 1].min() >= x[y == 0].max() or x[y == 1].max() <= x[y == 0].min()):
        return math.nan, math.nan
    design, offset = np.column_stack([x**0, x]), 0
    if not slope:
        # The fit is the one shift at which the expected positives equal the actual ones.
        return [optimize.brentq(lambda a: w @ (y - special.expit(x + a)), -80, 80, xtol=1e-15)]
    fit = sm.GLM(y, design, sm.families.Binomial(), offset=offset + 0 * x, freq_weights=w).fit(
        tol=1e-13
    )
    # Where the library's own stopping rule leaves it, one Newton step makes it exact.
    chance = special.expit(design @ fit.params + offset)
    curvature = design.T @ (design * (w * chance * (1 - chance))[:, None])
    return fit.params + np.linalg.solve(curvature, design.T @ (w * (y - chance)))


def net_benefit(y, s, w, threshold=0.5):
    (_, fp), (_, tp) = sk.confusion_matrix(
        y, s >= threshold, labels=[0, 1], sample_weight=w, normalize="all"
    )
    return tp - fp * threshold / (1 - threshold)


def decision_curve(y, s, w):
    thresholds = np.arange(1, 100) / 100
    return np.array(
        [(t, net_benefit(y, s, w, t), net_benefit(y, 1 + 0 * s, w, t)) for t in thresholds]
    ).T


def by_column(oracle):
    """For a matrix of labels, the mean over them."""
    return lambda y, s, w: (
        oracle(y, s, w) if y.ndim == 1 else np.mean(list(map(oracle, y.T, s.T, [w] * len(y.T))))
    )


def roc(y, s, w):
    return sk.roc_curve(y, s, sample_weight=w, drop_intermediate=False)


def pr(y, s, w):
    precision, recall, thresholds = sk.precision_recall_curve(y, s, sample_weight=w)
    return precision[-2::-1], recall[-2::-1], thresholds[::-1]


def best(values, held, least):
    return values[held >= least - 1e-12].max(initial=0)


def partial_auc(y, s, w, max_fpr=0.1, scale="standard"):
    value = sk.roc_auc_score(y, s, sample_weight=w, max_fpr=max_fpr)
    chance = max_fpr**2 / 2
    return value if scale == "standard" else chance + (2 * value - 1) * (max_fpr - chance)


def equal_error_rate(y, s, w):
    fpr, tpr, _ = roc(y, s, w)
    return optimize.brentq(lambda x: 1 - x - np.interp(x, fpr, tpr), 0, 1, xtol=1e-15, rtol=1e-15)


def gain(y, s, w, fraction=0.1):
    fpr, tpr, _ = roc(y, s, w)
    share = np.average(y, weights=w)
    return np.interp(fraction, share * tpr + (1 - share) * fpr, tpr)


def sensitivity_at_specificity(y, s, w, specificity=0.9):
    fpr, tpr, _ = roc(y, s, w)
    return best(tpr, 1 - fpr, specificity)


def specificity_at_sensitivity(y, s, w, sensitivity=0.9):
    fpr, tpr, _ = roc(y, s, w)
    return best(1 - fpr, tpr, sensitivity)


def binned(y, s, w, bins=10):
    """Each bin's observed share, mean probability and weight."""
    if s.ndim == 2:
        y, s = s.argmax(axis=1) == y, s.max(axis=1)
    index = np.digitize(s, np.linspace(0, 1, bins + 1)[1:-1], right=True)
    masks = [index == at for at in np.unique(index)]
    means = [[np.average(x[mask], weights=w[mask]) for mask in masks] for x in (y, s)]
    return np.array([*means, [w[mask].sum() for mask in masks]])


def calibration_error(y, s, w, bins=10):
    observed, claimed, weight = binned(y, s, w, bins)
    return np.average(abs(observed - claimed), weights=weight)


def confusion(y, p, s, w):
    return (sk.confusion_matrix if y.ndim == 1 else sk.multilabel_confusion_matrix)(
        y, p, sample_weight=w
    )


def det(y, p, s, w):
    fpr, tpr, thresholds = roc(y, s, w)
    return fpr, 1 - tpr, thresholds


def quantile(y, p, w, q=0.9):
    errors, share = abs(y - p), np.array([q - 1e-13, q + 1e-13]).clip(0, 1)
    if (w == 1).all():
        return np.quantile(errors, q, method="averaged_inverted_cdf")
    return np.quantile(errors, share, weights=w, method="inverted_cdf").mean()


def pearson(y, p, w):
    covariance = np.cov(y, p, aweights=w)
    return covariance[0, 1] / math.sqrt(covariance[0, 0] * covariance[1, 1])


def concordance(y, p, w):
    covariance = np.cov(y, p, aweights=w, ddof=0)
    return 2 * covariance[0, 1] / (covariance.trace() + np.average(y - p, weights=w) ** 2)


def spearman(y, p, w):
    if (w == 1).all():
        return stats.spearmanr(y, p).statistic
    return pearson(*([w[x < own].sum() + w[x == own].sum() / 2 for own in x] for x in (y, p)), w)


def average_precision_of(query, k=None, divisor="min"):
    most = len(query.hits) if k is None or divisor == "relevant" else min(k, len(query.hits))
    return sum(Fraction(found, rank) for found, rank in enumerate(query.top(k), 1)) / max(most, 1)


def dcg(query, k=None, gain="linear"):
    worth = query.grades if gain == "linear" else [2**grade - 1 for grade in query.grades]
    return sum(each / math.log2(rank + 1) for rank, each in enumerate(worth[:k], 1))


def ndcg(query, **options):
    ideal = dcg(Query(sorted(query.grades, reverse=True), []), **options)
    return dcg(query, **options) / ideal if ideal else 0


def bpref(query):
    relevant, rejected = len(query.hits), query.grades.count(0)
    above = [min(query.grades[:rank].count(0), relevant) for rank in query.hits]
    return sum(1 - Fraction(n, min(relevant, rejected) or 1) for n in above) / max(relevant, 1)


def query_auc(query):
    pairs = list(zip(query.grades, query.scores, strict=True))
    wins = [(a > b) + (a == b) / 2 for hit, a in pairs if hit for other, b in pairs if not other]
    return np.mean(wins) if wins else None


def normalized_entropy(y, s, w):
    if y.ndim == 1:
        return 1 - sk.d2_log_loss_score(y, s, sample_weight=w)
    return np.mean([normalized_entropy(*column, w) for column in zip(y.T, s.T, strict=True)])


K = ("k=1", "k=3", "k=20")
POWERS = ("", "power=-1", "power=1", "power=1.5", "power=2", "power=3")
GAINS = ("", "k=3", "k=3, gain=exponential")

# fmt: off
ORACLES = {
    "accuracy": (CLASSES, sklearn(sk.accuracy_score)),
    "error_rate": (CLASSES, sklearn(sk.zero_one_loss)),
    "balanced_accuracy": (CLASSES, sklearn(sk.balanced_accuracy_score)),
    "mcc": (CLASSES, sklearn(sk.matthews_corrcoef)),
    "cohen_kappa": (CLASSES, sklearn(sk.cohen_kappa_score), "", "weights=linear", "weights=quadratic"),
    "hamming_loss": (CLASSES, sklearn(sk.hamming_loss)),
    "subset_accuracy": (CLASSES, sklearn(sk.accuracy_score)),
    "precision": (LABEL, cells(lambda tp, fp, fn, tn: tp / (tp + fp))),
    "recall": (LABEL, cells(lambda tp, fp, fn, tn: tp / (tp + fn))),
    "specificity": (LABEL, cells(lambda tp, fp, fn, tn: tn / (tn + fp))),
    "f1": (LABEL, cells(lambda tp, fp, fn, tn: tp / (tp + (fp + fn) / 2))),
    "fbeta": (LABEL, cells(lambda tp, fp, fn, tn, beta: tp / (tp + (fp + beta**2 * fn) / (1 + beta**2))), "beta=2", "beta=0"),
    "npv": (LABEL, cells(lambda tp, fp, fn, tn: tn / (tn + fn))),
    "false_positive_rate": (LABEL, cells(lambda tp, fp, fn, tn: 1 - tn / (tn + fp))),
    "false_negative_rate": (LABEL, cells(lambda tp, fp, fn, tn: 1 - tp / (tp + fn))),
    "false_discovery_rate": (LABEL, cells(lambda tp, fp, fn, tn: 1 - tp / (tp + fp))),
    "false_omission_rate": (LABEL, cells(lambda tp, fp, fn, tn: 1 - tn / (tn + fn))),
    "positive_likelihood_ratio": (LABEL, cells(lambda tp, fp, fn, tn: tp * (fp + tn) / (fp * (tp + fn)))),
    "negative_likelihood_ratio": (LABEL, cells(lambda tp, fp, fn, tn: fn * (fp + tn) / (tn * (tp + fn)))),
    "diagnostic_odds_ratio": (LABEL, cells(lambda tp, fp, fn, tn: tp / fn * tn / fp)),
    "youden_j": (LABEL, cells(lambda tp, fp, fn, tn: tp / (tp + fn) + tn / (tn + fp) - 1)),
    "markedness": (LABEL, cells(lambda tp, fp, fn, tn: tp / (tp + fp) + tn / (tn + fn) - 1)),
    "g_mean": (LABEL, cells(lambda tp, fp, fn, tn: math.sqrt(tp / (tp + fn) * tn / (tn + fp)))),
    "perplexity": (SCORES, lambda y, s, w: math.exp(ORACLES["log_loss"][1](y, s, w))),
    "jaccard": (LABEL, cells(lambda tp, fp, fn, tn: tp / (tp + fp + fn))),
    "prevalence": (LABEL, mean_of(lambda y, p: y)),
    "selection_rate": (LABEL, mean_of(lambda y, p: p)),
    "tp": (LABEL, cells(lambda tp, fp, fn, tn: tp)),
    "fp": (LABEL, cells(lambda tp, fp, fn, tn: fp)),
    "fn": (LABEL, cells(lambda tp, fp, fn, tn: fn)),
    "tn": (LABEL, cells(lambda tp, fp, fn, tn: tn)),
    "roc_auc": (CURVE, sklearn(sk.roc_auc_score)),
    "average_precision": (CURVE, sklearn(sk.average_precision_score)),
    "partial_auc": (CURVE, partial_auc, "", "max_fpr=0.35, scale=raw"),
    "gini": (CURVE, lambda y, s, w: 2 * sk.auc(*roc(y, s, w)[:2]) - 1),
    "ks": (CURVE, lambda y, s, w: abs(np.subtract(*roc(y, s, w)[:2])).max()),
    "equal_error_rate": (CURVE, equal_error_rate),
    "gain": (CURVE, gain, "fraction=0.33"),
    "lift": (CURVE, lambda y, s, w: gain(y, s, w) / 0.1),
    "recall_at_precision": (CURVE, lambda y, s, w, precision: best(*pr(y, s, w)[1::-1], precision), "precision=0.6"),
    "precision_at_recall": (CURVE, lambda y, s, w, recall: best(*pr(y, s, w)[:2], recall), "recall=0.75"),
    "sensitivity_at_specificity": (CURVE, sensitivity_at_specificity),
    "specificity_at_sensitivity": (CURVE, specificity_at_sensitivity),
    "log_loss": (SCORES, by_column(sklearn(sk.log_loss))),
    "normalized_entropy": (SCORES, normalized_entropy),
    "brier": (SCORES, by_column(sklearn(sk.brier_score_loss))),
    "hinge_loss": (SCORES, sklearn(sk.hinge_loss)),
    "calibration_error": (SCORES, calibration_error, "", "bins=3"),
    "calibration_slope": (SCORES, lambda y, s, w: recalibrated(y, s, w, slope=True)[1]),
    "calibration_intercept": (SCORES, lambda y, s, w: recalibrated(y, s, w, slope=False)[0]),
    "net_benefit": (SCORES, net_benefit, "", "threshold=0.2"),
    "decision_curve": (TABLE, lambda y, p, s, w: decision_curve(y, s, w)),
    "confusion_matrix": (TABLE, confusion),
    "roc_curve": (TABLE, lambda y, p, s, w: roc(y, s, w)),
    "pr_curve": (TABLE, lambda y, p, s, w: pr(y, s, w)),
    "det_curve": (TABLE, det),
    "calibration_curve": (TABLE, lambda y, p, s, w, bins: binned(y, s, w, bins), "bins=5"),
    "mae": (TARGET, sklearn(sk.mean_absolute_error)),
    "mse": (TARGET, sklearn(sk.mean_squared_error)),
    "rmse": (TARGET, sklearn(sk.root_mean_squared_error)),
    "mape": (TARGET, sklearn(sk.mean_absolute_percentage_error)),
    "r2": (TARGET, sklearn(sk.r2_score)),
    "explained_variance": (TARGET, sklearn(sk.explained_variance_score)),
    "mean_error": (TARGET, mean_of(lambda y, p: p - y)),
    "wape": (TARGET, lambda y, p, w: w @ abs(y - p) / (w @ abs(y))),
    "smape": (TARGET, mean_of(lambda y, p: 2 * abs(y - p) / (abs(y) + abs(p)))),
    "msle": (TARGET, sklearn(sk.mean_squared_log_error)),
    "rmsle": (TARGET, sklearn(sk.root_mean_squared_log_error)),
    "max_error": (TARGET, lambda y, p, w: sk.max_error(y, p)),
    "median_absolute_error": (TARGET, sklearn(sk.median_absolute_error)),
    "error_quantile": (TARGET, quantile, "", "q=0", "q=0.37", "q=1"),
    "huber": (TARGET, mean_of(lambda y, p, delta=1: special.huber(delta, y - p)), "", "delta=2.5"),
    "pinball": (TARGET, sklearn(sk.mean_pinball_loss), "", "alpha=0.8"),
    "poisson_deviance": (TARGET, sklearn(sk.mean_poisson_deviance)),
    "gamma_deviance": (TARGET, sklearn(sk.mean_gamma_deviance)),
    "tweedie_deviance": (TARGET, sklearn(sk.mean_tweedie_deviance), *POWERS),
    "d2_tweedie": (TARGET, sklearn(sk.d2_tweedie_score), *POWERS),
    "d2_pinball": (TARGET, sklearn(sk.d2_pinball_score), "", "alpha=0.8"),
    "d2_absolute_error": (TARGET, sklearn(sk.d2_absolute_error_score)),
    "pearson": (TARGET, pearson),
    "concordance": (TARGET, concordance),
    "spearman": (TARGET, spearman),
    "top_k_accuracy@k": (QUERY, lambda query, k: bool(query.top(k)), *K),
    "hit_rate@k": (QUERY, lambda query, k: bool(query.top(k)), *K),
    "precision@k": (QUERY, lambda query, k: len(query.top(k)) / k, *K),
    "recall@k": (QUERY, lambda query, k: len(query.top(k)) / max(len(query.hits), 1), *K),
    "map": (QUERY, average_precision_of, "", *K, "k=2, divisor=relevant"),
    "ndcg": (QUERY, ndcg, *GAINS),
    "dcg": (QUERY, dcg, *GAINS),
    "mrr": (QUERY, lambda query, k=None: 1 / min(query.top(k), default=math.inf), "", "k=2"),
    "r_precision": (QUERY, lambda query: len(query.top(len(query.hits))) / max(len(query.hits), 1)),
    "bpref": (QUERY, bpref),
    "query_auc": (QUERY, query_auc),
}
# fmt: on
