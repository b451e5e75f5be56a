"""Model metrics that stream, merge, explain themselves and compare models honestly."""

from steelyard.api.diagnose import diagnose
from steelyard.api.evaluate import compare, evaluate
from steelyard.api.evaluator import Evaluator
from steelyard.api.gate import gate
from steelyard.api.monitor import monitor
from steelyard.api.result import GateResult, Result, ThresholdResult
from steelyard.api.threshold import choose_threshold
from steelyard.errors import InputError
from steelyard.estimation.summaries import Difference, Estimate
from steelyard.legacy import serve_old_modules as _serve_old_modules
from steelyard.metrics.explain import explain
from steelyard.metrics.recipes import AllRows, Mean, Ratio, Sum, SumsOf
from steelyard.metrics.registry import metric
from steelyard.tallies.counts import Counts

_serve_old_modules()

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
    "SumsOf",
    "ThresholdResult",
    "choose_threshold",
    "compare",
    "diagnose",
    "evaluate",
    "explain",
    "gate",
    "metric",
    "monitor",
]
