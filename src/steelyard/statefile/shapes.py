"""The arrays that each kind of tally must have. Kernels check no bounds, so a file is checked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard._typing import Array
from steelyard.inputs.task_config import TaskConfig
from steelyard.kernels.moments import WIDTH
from steelyard.plan import PlannedTally
from steelyard.tallies.base import Fields
from steelyard.tallies.counts import ConfusionSpec, CountsSpec, PrevalenceSpec
from steelyard.tallies.moments import MomentsSpec
from steelyard.tallies.rows import PerQuerySpec, RowsSpec, SampleSpec
from steelyard.tallies.sorted.specs import ScoresSpec, ValuesSpec
from steelyard.tallies.sums import BinsSpec, LargestSpec, SumsSpec

_FLOAT, _AMOUNT, _ANY = ("f8",), ("i8", "f8"), ()


@dataclass(frozen=True)
class Wanted:
    types: tuple[str, ...]
    """Any type will do if there are none."""
    shapes: tuple[tuple[int, ...], ...]
    signed: bool = False

    def fits(self, array: Array) -> bool:
        if array.shape not in self.shapes or (self.types and array.dtype.str[1:] not in self.types):
            return False
        return self.signed or not self.types or array.min(initial=0) >= 0


@dataclass(frozen=True)
class Axes:
    config: TaskConfig
    rows: Array
    """How many rows each (slice, block) holds."""
    classes: int


def check_tally(planned: PlannedTally, data: Any, axes: Axes) -> None:
    """Raise ValueError unless it is what these axes would have given."""
    spec = planned.spec
    if isinstance(spec, ScoresSpec | ValuesSpec):
        if not (data.segments or data.runs):
            raise ValueError("it has no rows")
        # The sorted rows were checked against these as they were read.
        arrays, wanted = {"totals": data.totals}, _sorted(spec, axes)
    elif isinstance(spec, RowsSpec | PerQuerySpec | SampleSpec):
        arrays, wanted = data[0], _kept(spec, data[0], axes)
    elif isinstance(spec, ConfusionSpec) and spec.optional and not data:
        return
    else:
        arrays, wanted = data, _dense(planned, axes)
    if arrays.keys() != wanted.keys():
        raise ValueError(f"its arrays are not {', '.join(wanted)}")
    for name, each in wanted.items():
        if not each.fits(arrays[name]):
            raise ValueError(f"its array {name} has the wrong type, shape or sign")
    if isinstance(spec, RowsSpec):
        cells = np.ravel_multi_index((arrays["slice"], arrays["block"]), axes.rows.shape)
        if (np.bincount(cells, minlength=axes.rows.size) != axes.rows.ravel()).any():
            raise ValueError("its rows are not those that were counted")


def _dense(planned: PlannedTally, axes: Axes) -> dict[str, Wanted]:
    spec, classes, multilabel = planned.spec, axes.classes, axes.config.family == "multilabel"
    slices, blocks = len(axes.rows), 1 if planned.optional else axes.rows.shape[1]
    outputs = (1, len(axes.config.columns) or 1)

    def amounts(*shape: int) -> Wanted:
        return Wanted(_AMOUNT, ((slices, blocks, *shape),))

    match spec:
        case CountsSpec():
            more = {"tn": amounts(classes), "correct": amounts()} if multilabel else {}
            return dict.fromkeys(("tp", "fp", "fn"), amounts(classes)) | more
        case ConfusionSpec():
            shape = (slices, blocks if spec.blocks else 1, classes, classes)
            return {"matrix": Wanted(_AMOUNT, (shape,))}
        case PrevalenceSpec():
            return {"weight": amounts(classes, 2) if multilabel else amounts(1, classes)}
        case BinsSpec():
            return dict.fromkeys(("weight", "claimed", "observed"), amounts(spec.bins))
        case MomentsSpec():
            return {"table": Wanted(_FLOAT, ((slices, blocks, classes, WIDTH),), signed=True)}
        case LargestSpec():
            return {"largest": Wanted(_FLOAT, tuple((slices, 1, width) for width in outputs))}
    assert isinstance(spec, SumsSpec)
    terms = 1 if planned.joint else spec.terms.count
    shapes = tuple((slices, blocks, terms, width) for width in outputs)
    return {"weight": amounts(), "totals": Wanted(_FLOAT, shapes, signed=True)}


def _sorted(spec: ScoresSpec | ValuesSpec, axes: Axes) -> dict[str, Wanted]:
    streams = axes.classes
    if isinstance(spec, ScoresSpec):
        streams = {"each": streams, "pairs": streams**2}.get(spec.streams, 1)
    return {"totals": Wanted(_FLOAT, ((*axes.rows.shape, streams, 2),))}


def _kept(
    spec: RowsSpec | PerQuerySpec | SampleSpec, arrays: Fields, axes: Axes
) -> dict[str, Wanted]:
    config, size = axes.config, int(axes.rows.sum())
    if isinstance(spec, SampleSpec):
        size = min(size, len(next(iter(arrays.values()))))

    def column(types: tuple[str, ...], width: int = 1) -> Wanted:
        return Wanted(types, ((size, width) if width > 1 else (size,),), signed=True)

    def as_given(name: str) -> Wanted:
        return column(_ANY, arrays[name].shape[-1] if np.ndim(arrays.get(name, 0)) == 2 else 1)

    if isinstance(spec, PerQuerySpec):
        return {"query": column(_ANY), "value": column(_FLOAT)}
    target = column(_ANY) if config.family == "classification" else column(_AMOUNT, axes.classes)
    read = {
        "y_true": target,
        "y_pred": target,
        "y_score": column(_FLOAT, len(config.columns)),
        "is_positive": column(("b1",)),
        "positive_score": column(("f4", "f8")),
    }
    wanted = {"weight": Wanted(_FLOAT, ((size,),)), **{name: read[name] for name in spec.reads}}
    if isinstance(spec, SampleSpec):
        return wanted | {"hash": column(("u8",)), "order": as_given("order")}
    others = {f"column.{name}": as_given(f"column.{name}") for name in spec.others}
    return wanted | others | {"slice": column(("i4",)), "block": column(("u1",))}
