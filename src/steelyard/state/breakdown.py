"""The tallies of one way of slicing the rows, and their merge over different slices and classes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard._typing import Array
from steelyard.errors import InputError, listed
from steelyard.inputs.groups import Slice, check_slice_count, union_of_slices
from steelyard.inputs.labels import Label
from steelyard.plan import Key, Plan
from steelyard.tallies.base import Move, TooLarge


@dataclass(frozen=True)
class Breakdown:
    slices: tuple[Slice, ...]
    rows: Array
    """How many rows, or queries, each (slice, block) holds."""
    tallies: dict[Key, Any]


def naming(error: TooLarge, by: tuple[str, ...]) -> InputError:
    return InputError(
        f"Slicing by {listed(by)} needs too much memory. {error}" if by else str(error)
    )


def _places(own: tuple[Label, ...], classes: tuple[Label, ...]) -> Array | None:
    if own == classes:
        return None
    place = {label: index for index, label in enumerate(classes)}
    return np.array([place[label] for label in own], np.int64)


def _moved(plan: Plan, breakdown: Breakdown, slices: tuple[Slice, ...], move: Move) -> Breakdown:
    if move.slices is None and move.classes is None:
        return breakdown
    rows = breakdown.rows
    if move.slices is not None:
        rows = np.zeros((len(slices), rows.shape[1]), rows.dtype)
        rows[move.slices] = breakdown.rows
    tallies = {
        key: plan.slots[key].spec.moved(data, move)
        for key, data in breakdown.tallies.items()
        if key in plan.slots
    }
    return Breakdown(slices, rows, tallies)


def with_classes(
    plan: Plan, breakdown: Breakdown, own: tuple[Label, ...], classes: tuple[Label, ...]
) -> Breakdown:
    move = Move(None, len(breakdown.slices), _places(own, classes), len(classes))
    return _moved(plan, breakdown, breakdown.slices, move)


def merged(
    plan: Plan,
    by: tuple[str, ...],
    sides: list[Breakdown],
    own_classes: tuple[tuple[Label, ...], ...],
    classes: tuple[Label, ...],
) -> Breakdown:
    slices = sides[0].slices
    places: list[Any] = [None, None]
    if slices != sides[1].slices:
        slices, places = union_of_slices(*(side.slices for side in sides))
        check_slice_count(len(slices), by)
        places = [None if at.size == len(slices) else at for at in places]
    try:
        left, right = (
            _moved(plan, side, slices, Move(at, len(slices), _places(own, classes), len(classes)))
            for side, at, own in zip(sides, places, own_classes, strict=True)
        )
    except TooLarge as error:
        raise naming(error, by) from None
    tallies = {
        key: slot.spec.merged(left.tallies[key], right.tallies[key])
        for key, slot in plan.slots.items()
        if key in left.tallies and key in right.tallies
    }
    return Breakdown(slices, left.rows + right.rows, tallies)
