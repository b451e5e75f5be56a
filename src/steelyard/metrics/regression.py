"""Metrics of numeric predictions. With several outputs each is worked out alone, then averaged."""

from __future__ import annotations

from typing import Any

import numpy as np

from steelyard.errors import InputError
from steelyard.inputs.targets import TargetRows
from steelyard.kernels.compiling import Array
from steelyard.metrics.arithmetic import flagged, ratio
from steelyard.metrics.catalogue import (
    FROM_ZERO,
    HIGHEST,
    LOWEST,
    SIGNED,
    UNIT,
    UP_TO_ONE,
    elsewhere,
    metric,
)
from steelyard.metrics.recipes import Largest, Mean, quantiles_of, sums_of
from steelyard.tallies.folds import Quantiles
from steelyard.tallies.kept import JointRows
from steelyard.tallies.moments import Covariance, Moments
from steelyard.tallies.sums import Sums
from steelyard.uncertainty.ranks import Ranking

_TASK = "regression"
_CONSTANT = "the target is constant"
_EITHER_CONSTANT = "the target or the prediction is constant"
_FINITE = "which gives 0 or 1 where this is undefined"
_ANY_POWER = {"power": (-100.0, 100.0)}


def _variance(moments: Moments) -> Array:
    return moments.truth_spread / moments.weight


def _no_skill(moments: Moments) -> Array:
    return 0 * ratio(1, moments.truth_spread)


@metric(
    tally=Moments,
    best=LOWEST,
    range=FROM_ZERO,
    aliases=("mean_absolute_error", "l1"),
    formula="Σ|error| / N",
    misleads="It favours predicting the median, so with a skewed target the best model by MAE "
    "runs low in total.",
    beside=("rmse", "mean_error"),
    elsewhere=elsewhere("mean_absolute_error", "mean_absolute_error"),
)
def mae(moments: Moments) -> Array:
    """The mean size of the errors, in the target's units."""
    return moments.absolute_error / moments.weight


@metric(
    tally=Moments,
    best=LOWEST,
    range=FROM_ZERO,
    aliases=("mean_squared_error", "l2"),
    formula="Σerror² / N",
    misleads="A few large errors dominate it, and its units are the target's squared.",
    beside=("rmse", "mae"),
    elsewhere=elsewhere("mean_squared_error", "mean_squared_error"),
    trivial=_variance,
)
def mse(moments: Moments) -> Array:
    """The mean of the squared errors."""
    return moments.squared_error / moments.weight


@metric(
    tally=Moments,
    best=LOWEST,
    range=FROM_ZERO,
    aliases="root_mean_squared_error",
    formula="√(Σerror² / N)",
    misleads="A few large errors dominate it. Far above MAE, it points to outliers.",
    beside=("mae", "max_error"),
    elsewhere=elsewhere("root_mean_squared_error", "root_mean_squared_error"),
    trivial=lambda moments: np.sqrt(_variance(moments)),
)
def rmse(moments: Moments) -> Array:
    """The typical error in the target's units, with large ones counting extra."""
    return np.sqrt(mse(moments))


def _targets_near_zero(moments: Moments, value: Array, _: Array) -> Array:
    near = moments.near_zero
    near = near if near.shape == value.shape else near.sum(axis=-1, keepdims=True)
    text = "Targets at or near zero: {:,.0f}. MAPE divides by them, so use wape or smape."
    return flagged(near > 0, text, near)


@metric(
    tally=Moments,
    best=LOWEST,
    range=FROM_ZERO,
    aliases="mean_absolute_percentage_error",
    formula="Σ(|error| / |target|) / N",
    misleads="Targets near zero blow it up, and it rewards predicting too low.",
    beside=("wape", "smape"),
    elsewhere=elsewhere(
        "mean_absolute_percentage_error", "mean_relative_error, where a zero divisor gives 0"
    ),
    caution=_targets_near_zero,
)
def mape(moments: Moments) -> Array:
    """The mean error relative to the target, as a fraction: 0.1 is 10%."""
    return moments.relative_error / moments.weight


@metric(
    tally=Moments,
    best=HIGHEST,
    range=UP_TO_ONE,
    aliases=("r2_score", "r_squared", "coefficient_of_determination"),
    formula="1 - Σerror² / Σ(target - mean)²",
    undefined=_CONSTANT,
    misleads="It depends on how much the target varies, so a narrow slice scores low with the "
    "same errors. It is not the squared correlation.",
    beside=("rmse", "pearson"),
    elsewhere=elsewhere(f"r2_score, {_FINITE}"),
    trivial=_no_skill,
    caution=lambda _, value, __: flagged(
        value < 0, "Below 0: worse than always predicting the mean."
    ),
)
def r2(moments: Moments) -> Array:
    """The share of the target's variance that the predictions account for."""
    return 1 - ratio(moments.squared_error, moments.truth_spread)


@metric(
    tally=Moments,
    best=HIGHEST,
    range=UP_TO_ONE,
    aliases="explained_variance_score",
    formula="1 - variance of the errors / variance of the target",
    undefined=_CONSTANT,
    misleads="Predictions that are all off by a million still score 1.",
    beside=("r2", "mean_error"),
    elsewhere=elsewhere(f"explained_variance_score, {_FINITE}"),
    trivial=_no_skill,
)
def explained_variance(moments: Moments) -> Array:
    """R² with any constant bias forgiven."""
    return 1 - ratio(moments.error_spread, moments.truth_spread)


@metric(
    tally=Moments,
    best="zero",
    aliases=("bias", "mean_bias_error"),
    formula="Σ(prediction - target) / N",
    misleads="Errors of opposite sign cancel, so a very poor model can score 0. Some tools give "
    "it the opposite sign.",
    beside="mae",
)
def mean_error(moments: Moments) -> Array:
    """The bias: above 0, the predictions run high."""
    return 0.0 - moments.error_mean


@metric(
    tally=Moments,
    best=LOWEST,
    range=FROM_ZERO,
    aliases=("wmape", "weighted_absolute_percentage_error"),
    formula="Σ|error| / Σ|target|",
    undefined="every target is zero",
    misleads="The largest targets dominate it, and hide poor predictions of the small ones.",
    beside=("mae", "smape"),
)
def wape(moments: Moments) -> Array:
    """The total error as a fraction of the total target. Single zeros do it no harm."""
    return ratio(moments.absolute_error, moments.absolute_truth)


@metric(
    tally=Mean,
    best=LOWEST,
    range=(0.0, 2.0),
    tasks=_TASK,
    aliases="symmetric_mean_absolute_percentage_error",
    formula="mean of 2 × |error| / (|target| + |prediction|)",
    misleads="Any miss on a zero target scores the full 2, and too low costs more than too high. "
    "Other tools halve it, or give a percentage.",
    beside="wape",
)
def smape(rows: TargetRows) -> Array:
    """The mean error relative to the size of target and prediction, as a fraction. 0 for 0 is 0."""
    size = abs(rows.y_true) / 2 + abs(rows.y_pred) / 2
    return abs(rows.error) / np.where(size > 0, size, 1)


def _squared_log_error(rows: TargetRows) -> Array:
    for role in ("y_true", "y_pred"):
        rows.require(role, getattr(rows, role) > -1, "msle and rmsle need values above -1")
    return (np.log1p(rows.y_true) - np.log1p(rows.y_pred)) ** 2


@metric(
    tally=sums_of(_squared_log_error),
    best=LOWEST,
    range=FROM_ZERO,
    tasks=_TASK,
    aliases="mean_squared_log_error",
    formula="mean of (ln(1 + target) - ln(1 + prediction))²",
    misleads="The added 1 makes it depend on the units, and too low costs more than too high.",
    beside="mae",
    elsewhere=elsewhere("mean_squared_log_error"),
)
def msle(sums: Sums) -> Array:
    """The mean squared error on a log scale, so that ratios count, not differences."""
    return sums.mean


@metric(
    tally=sums_of(_squared_log_error),
    best=LOWEST,
    range=FROM_ZERO,
    tasks=_TASK,
    aliases="root_mean_squared_log_error",
    formula="√msle",
    misleads="The added 1 makes it depend on the units, and too low costs more than too high.",
    beside="mae",
    elsewhere=elsewhere("root_mean_squared_log_error"),
)
def rmsle(sums: Sums) -> Array:
    """The typical error on a log scale: 0.1 is roughly 10% off."""
    return np.sqrt(sums.mean)


def _absolute_error(rows: TargetRows) -> Array:
    return abs(rows.error)


@metric(
    tally=Largest,
    best=LOWEST,
    range=FROM_ZERO,
    tasks=_TASK,
    aliases="max_absolute_error",
    formula="max |error|",
    misleads="One row decides it, and it only grows as rows are added.",
    beside="error_quantile",
    elsewhere=elsewhere("max_error"),
    interval="a maximum rests on one row, and new data can always exceed it",
)
def max_error(rows: TargetRows) -> Array:
    """The worst error."""
    return _absolute_error(rows)


@metric(
    tally=quantiles_of(_absolute_error),
    best=LOWEST,
    range=FROM_ZERO,
    aliases=("medae", "median_error"),
    formula="median of |error|",
    misleads="Almost half the predictions can be wildly wrong without moving it.",
    beside=("mae", "error_quantile"),
    elsewhere=elsewhere("median_absolute_error"),
    interval="half-samples",
)
def median_absolute_error(errors: Quantiles) -> Array:
    """The error that half of the rows stay within."""
    return errors.at(0.5)


@metric(
    tally=quantiles_of(_absolute_error),
    best=LOWEST,
    range=FROM_ZERO,
    aliases="absolute_error_quantile",
    formula="the q quantile of |error|, as NumPy's averaged_inverted_cdf",
    misleads="It says nothing of how bad the errors beyond it are.",
    beside="max_error",
    interval="half-samples",
    limits={"q": UNIT},
    tail=lambda q: min(q, 1 - q),
)
def error_quantile(errors: Quantiles, *, q: float = 0.9) -> Array:
    """The error that a share q of the rows stay within."""
    return errors.at(q)


@metric(
    tally=Mean,
    best=LOWEST,
    range=FROM_ZERO,
    tasks=_TASK,
    aliases="huber_loss",
    formula="mean of error² / 2 up to delta, and of delta × (|error| - delta / 2) beyond",
    misleads="delta is in the target's units, so the default suits only targets of about that size.",
    beside=("mae", "rmse"),
    limits={"delta": FROM_ZERO},
)
def huber(rows: TargetRows, *, delta: float = 1.0) -> Array:
    """Squared error for small misses and absolute error for large ones, so outliers count less."""
    size = abs(rows.error)
    inner = np.minimum(size, delta)
    return inner * (size - inner / 2)


def _tilted_loss(error: Array, alpha: float) -> Array:
    return np.maximum(alpha * error, (alpha - 1) * error)


def _pinball(rows: TargetRows, *, alpha: float = 0.5) -> Array:
    return _tilted_loss(rows.error, alpha)


@metric(
    tally=sums_of(_pinball),
    best=LOWEST,
    range=FROM_ZERO,
    tasks=_TASK,
    aliases=("pinball_loss", "mean_pinball_loss", "quantile_loss"),
    formula="mean of alpha × shortfall + (1 - alpha) × excess",
    misleads="Values for different alphas do not compare.",
    beside="d2_pinball",
    elsewhere=elsewhere("mean_pinball_loss"),
    limits={"alpha": UNIT},
)
def pinball(losses: Sums, *, alpha: float = 0.5) -> Array:
    """The loss for predicting the alpha quantile: too low and too high cost differently."""
    return losses.mean


def _deviance(truth: Array, mean: Array, power: float) -> Array:
    if power == 0:
        return (truth - mean) ** 2
    if power == 1:
        return 2 * (np.where(truth > 0, truth * np.log(truth / mean), 0.0) - truth + mean)
    if power == 2:
        return 2 * (np.log(mean / truth) + truth / mean - 1)
    one, two = 1 - power, 2 - power
    return 2 * (
        np.maximum(truth, 0) ** two / (one * two) - truth * mean**one / one + mean**two / two
    )


def _tweedie(rows: TargetRows, *, power: float) -> Array:
    if 0 < power < 1:
        raise InputError("No Tweedie distribution has a power between 0 and 1.")
    if power == 0:
        return rows.error**2
    name = {1: "the Poisson deviance", 2: "the gamma deviance"}.get(power, "this Tweedie deviance")  # type: ignore[call-overload]
    rows.require("y_pred", rows.y_pred > 0, f"{name} needs predictions above 0")
    if power >= 2:
        rows.require("y_true", rows.y_true > 0, f"{name} needs targets above 0")
    elif power >= 1:
        rows.require("y_true", rows.y_true >= 0, f"{name} needs targets of 0 or more")
    return _deviance(rows.y_true, rows.y_pred, power)


def _deviance_metric(name: str, formula: str, misleads: str, **more: Any) -> Any:
    return metric(
        tally=Mean,
        best=LOWEST,
        range=FROM_ZERO,
        tasks=_TASK,
        aliases=f"mean_{name}_deviance",
        formula=formula,
        misleads=misleads,
        beside="d2_tweedie",
        elsewhere=elsewhere(f"mean_{name}_deviance"),
        **more,
    )


@_deviance_metric(
    "poisson",
    "mean of 2 × (target × ln(target / prediction) - target + prediction)",
    "A prediction near 0 for an event that happens costs without limit.",
)
def poisson_deviance(rows: TargetRows) -> Array:
    """The loss for counts, whose spread grows with their size."""
    return _tweedie(rows, power=1)


@_deviance_metric(
    "gamma",
    "mean of 2 × (ln(prediction / target) + target / prediction - 1)",
    "It sees only ratios, so a miss on a tiny amount costs as much as one on a huge amount.",
)
def gamma_deviance(rows: TargetRows) -> Array:
    """The loss for positive amounts, whose errors are in proportion to their size."""
    return _tweedie(rows, power=2)


@_deviance_metric(
    "tweedie",
    "mean of the unit deviance of that power: 0 is squared error, 1 Poisson, 2 gamma",
    "Values for different powers do not compare.",
    limits=_ANY_POWER,
)
def tweedie_deviance(rows: TargetRows, *, power: float = 0.0) -> Array:
    """The loss for amounts whose variance is a power of their mean. 1.5 suits many zeros."""
    return _tweedie(rows, power=power)


def _tweedie_terms(rows: TargetRows, *, power: float) -> tuple[Array, Array]:
    return _tweedie(rows, power=power), _deviance(rows.y_true, np.ones(1), power)


@metric(
    tally=(sums_of(_tweedie_terms, count=2), Moments),
    best=HIGHEST,
    range=UP_TO_ONE,
    tasks=_TASK,
    aliases="d2_tweedie_score",
    formula="1 - deviance / the deviance of always predicting the mean",
    undefined=_CONSTANT,
    misleads="Like R², it depends on how much the target varies.",
    beside="tweedie_deviance",
    elsewhere=elsewhere("d2_tweedie_score"),
    limits=_ANY_POWER,
    trivial=lambda _, moments, power: _no_skill(moments),
)
def d2_tweedie(sums: Sums, moments: Moments, *, power: float = 0.0) -> Array:
    """The share of the Tweedie deviance that the predictions account for. Power 0 gives R²."""
    if power == 0:
        return r2(moments)
    # The deviance about the mean is that about any point, less the mean's own from that point.
    null = sums.totals[1] / sums.weight - _deviance(moments.truth_mean, np.ones(1), power)
    return 1 - ratio(sums.mean, null * (moments.truth_spread > 0))


def _target(rows: TargetRows) -> Array:
    return rows.y_true


@metric(
    tally=(quantiles_of(_target, exact=True), sums_of(_pinball)),
    best=HIGHEST,
    range=UP_TO_ONE,
    aliases="d2_pinball_score",
    formula="1 - pinball / the pinball loss of always predicting the alpha quantile",
    undefined=_CONSTANT,
    misleads="Like R², it depends on how much the target varies.",
    beside="pinball",
    elsewhere=elsewhere(f"d2_pinball_score, {_FINITE}"),
    limits={"alpha": UNIT},
)
def d2_pinball(targets: Quantiles, losses: Sums, *, alpha: float = 0.5) -> Array:
    """The share of the pinball loss that the predictions account for."""
    null = targets.mean_about(targets.at(alpha), lambda error: _tilted_loss(error, alpha))
    return 1 - ratio(losses.mean, null)


@metric(
    tally=(quantiles_of(_target, exact=True), sums_of(_pinball)),
    best=HIGHEST,
    range=UP_TO_ONE,
    aliases="d2_absolute_error_score",
    formula="1 - mae / the MAE of always predicting the median",
    undefined=_CONSTANT,
    misleads="Like R², it depends on how much the target varies.",
    beside=("mae", "r2"),
    elsewhere=elsewhere(f"d2_absolute_error_score, {_FINITE}"),
)
def d2_absolute_error(targets: Quantiles, losses: Sums) -> Array:
    """The share of the absolute error that the predictions account for: an R² for MAE."""
    return d2_pinball(targets, losses)


@metric(
    tally=Covariance,
    best=HIGHEST,
    range=SIGNED,
    aliases=("pearson_r", "pearsonr", "correlation"),
    formula="covariance / (the target's standard deviation × the prediction's)",
    undefined=_EITHER_CONSTANT,
    misleads="Predictions that are ten times too large still score 1.",
    beside=("concordance", "r2"),
    elsewhere=elsewhere("r_regression, in feature_selection"),
)
def pearson(both: Covariance) -> Array:
    """How closely target and prediction follow a straight line, of any slope."""
    return ratio(both.cross, np.sqrt(both.truth_spread) * np.sqrt(both.prediction_spread))


@metric(
    tally=Covariance,
    best=HIGHEST,
    range=SIGNED,
    aliases=("ccc", "concordance_correlation"),
    formula="2 × covariance / (the two variances + the gap between the means²)",
    undefined="target and prediction are the same constant",
    misleads="Like any correlation it rises with the target's spread. It is not survival "
    "analysis's concordance index.",
    beside=("pearson", "mean_error"),
)
def concordance(both: Covariance) -> Array:
    """Lin's concordance: how closely the points follow the line prediction = target."""
    spread = both.truth_spread + both.prediction_spread + both.weight * both.gap**2
    return ratio(2 * both.cross, spread)


@metric(
    tally=JointRows,
    best=HIGHEST,
    range=SIGNED,
    aliases=("spearman_r", "spearmanr", "rank_correlation"),
    formula="pearson of the ranks, with ties sharing theirs",
    undefined=_EITHER_CONSTANT,
    misleads="It sees only the order, not the size of any error.",
    beside=("pearson", "mae"),
)
def spearman(rows: JointRows) -> Array:
    """How well the predictions put the rows in the target's order."""
    slices = rows.columns["slice"]
    truth, predicted = (
        rows.columns[role].reshape(slices.size, -1).T for role in ("y_true", "y_pred")
    )
    values = np.empty((rows.slices, rows.scope.design.shape[1], len(truth)))
    for output, sides in enumerate(zip(truth, predicted, strict=True)):
        rankings = [Ranking.of(side, slices, rows.slices) for side in sides]
        for replicate, weight in enumerate(rows.replicates()):
            a, b = (ranking.shares(weight) - 0.5 for ranking in rankings)
            aa, bb, ab = (
                np.bincount(slices, weight * x, rows.slices) for x in (a * a, b * b, a * b)
            )
            varies = rankings[0].varies(weight) & rankings[1].varies(weight)
            values[:, replicate, output] = ratio(ab, np.sqrt(aa * bb) * varies)
    return values
