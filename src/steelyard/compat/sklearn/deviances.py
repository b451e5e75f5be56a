"""The pinball loss, the Tweedie deviances, and the share of each that a model accounts for."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

import numpy as np

from steelyard.compat.sklearn.native import measure
from steelyard.compat.sklearn.outputs import read, skill
from steelyard.compat.sklearn.validation import check_number, refusal


def mean_pinball_loss(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    alpha: float = 0.5,
    multioutput: Any = "uniform_average",
) -> Any:
    """The loss for predicting the `alpha` quantile."""
    check_number("alpha", alpha, 0, 1)
    return read(y_true, y_pred, sample_weight, multioutput).of("pinball", alpha=float(alpha))


def d2_pinball_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    alpha: float = 0.5,
    multioutput: Any = "uniform_average",
) -> Any:
    """The share of the pinball loss accounted for, against always predicting that quantile."""
    check_number("alpha", alpha, 0, 1)
    outputs = read(y_true, y_pred, sample_weight, multioutput)
    if outputs.too_few("D²"):
        return math.nan
    measured = measure("d2_pinball", outputs.rows, alpha=float(alpha))
    perfect = measured.views[1].total.ravel() == 0
    return outputs.averaged(skill(measured.values, np.isnan(measured.values), perfect))


def d2_absolute_error_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The share of the absolute error accounted for, against always predicting the median."""
    return d2_pinball_score(y_true, y_pred, sample_weight=sample_weight, multioutput=multioutput)


def _checked_power(power: Any) -> float:
    if not (isinstance(power, Real) and math.isfinite(power)) or 0 < float(power) < 1:
        raise refusal("power", power, "a number that is at most 0 or at least 1")
    return float(power)


def mean_tweedie_deviance(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, power: float = 0
) -> float:
    """The mean unit deviance of that power: 0 is squared error, 1 Poisson and 2 gamma."""
    power = _checked_power(power)
    outputs = read(y_true, y_pred, sample_weight).single("a deviance")
    return outputs.of("tweedie_deviance", power=power)


def mean_poisson_deviance(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The loss for counts."""
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=1)


def mean_gamma_deviance(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The loss for positive amounts whose errors are in proportion to their size."""
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=2)


def d2_tweedie_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, power: float = 0
) -> float:
    """The share of the Tweedie deviance accounted for, against always predicting the mean."""
    power = _checked_power(power)
    outputs = read(y_true, y_pred, sample_weight).single("d2_tweedie_score")
    if outputs.too_few("D²"):
        return math.nan
    measured = measure("d2_tweedie", outputs.rows, power=power)
    if not measured.views[1].truth_spread.any():
        raise ZeroDivisionError("y_true is constant, so it has no deviance to account for.")
    return measured.values.item()
