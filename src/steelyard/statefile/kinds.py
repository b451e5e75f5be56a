"""What the format calls each tally, whatever its class or its key in memory is called."""

from __future__ import annotations

import math
from typing import Any

from steelyard.plan import PlannedTally
from steelyard.tallies.base import TallySpec
from steelyard.tallies.counts import ConfusionSpec, CountsSpec, PrevalenceSpec
from steelyard.tallies.moments import MomentsSpec
from steelyard.tallies.rows import PerQuerySpec, RowsSpec, SampleSpec
from steelyard.tallies.sorted.specs import ScoresSpec, ValuesSpec
from steelyard.tallies.sums import BinsSpec, LargestSpec, SumsSpec


def heading(planned: PlannedTally) -> dict[str, Any]:
    """All that tells a tally from the others of its breakdown."""
    kind, settings = _kind(planned.spec)
    return {
        "model": planned.model,
        "with_baseline": planned.joint,
        "kind": kind,
        "settings": settings,
    }


def scalar(value: Any) -> Any:
    """JSON has no infinity, and a custom metric's default may be any object."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if value is None or isinstance(value, int | str) else repr(value)


def _kind(spec: TallySpec) -> tuple[str, dict[str, Any]]:
    match spec:
        case CountsSpec():
            return "counts", {"threshold": scalar(spec.threshold)}
        case ConfusionSpec():
            uses = {"by_block": spec.blocks, "for_plots": spec.optional}
            return "confusion", {"threshold": scalar(spec.threshold), **uses}
        case PrevalenceSpec():
            return "prevalence", {}
        case MomentsSpec():
            return "moments", {"of": "error" if spec.of_error else "prediction"}
        case SumsSpec():
            return "sums", {"of": spec.terms.name}
        case LargestSpec():
            return "largest", {"of": spec.terms.name}
        case BinsSpec():
            return "bins", {"bins": spec.bins}
        case ScoresSpec() if spec.cost is None:
            return "sorted scores", {"streams": spec.streams}
        case ValuesSpec():
            return "sorted values", {"of": spec.terms.name}
        case RowsSpec():
            return "rows", {"columns": spec.names}
        case PerQuerySpec():
            return "per query", {"of": spec.terms.name}
        case SampleSpec():
            return "sample", {}
    raise NotImplementedError(f"The format has no name for the tally {spec.key}.")
