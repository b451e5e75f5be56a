"""Model metrics that stream, merge, explain themselves and compare models honestly."""

from steelyard.api.evaluating import compare, evaluate
from steelyard.api.gating import gate
from steelyard.api.thresholds import choose_threshold
from steelyard.errors import InputError
from steelyard.estimation.findings import Difference, Estimate
from steelyard.evaluator import Evaluator
from steelyard.metrics.catalogue import metric
from steelyard.metrics.explaining import explain
from steelyard.metrics.recipes import AllRows, Mean, Ratio, Sum
from steelyard.result import GateResult, Result, ThresholdResult
from steelyard.tallies.counts import Counts

__version__ = "0.1.0"

__all__ = [
    "AllRows",
    "Counts",
    "Difference",
    "Estimate",
    "Evaluator",
    "GateResult",
    "InputError",
    "Mean",
    "Ratio",
    "Result",
    "Sum",
    "ThresholdResult",
    "choose_threshold",
    "compare",
    "evaluate",
    "explain",
    "gate",
    "metric",
]
