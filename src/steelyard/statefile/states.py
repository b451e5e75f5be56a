"""A state, to and from an open stream."""

from __future__ import annotations

import json
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import IO, Any

import numpy as np

from steelyard._typing import Array
from steelyard.errors import InputError
from steelyard.inputs.groups import BLOCKS, slice_key
from steelyard.inputs.labels import in_order
from steelyard.plan import Key, Plan
from steelyard.plan.options import Keywords
from steelyard.state import Breakdown, State
from steelyard.statefile.archive import Damaged, Reader, Writer
from steelyard.statefile.kinds import heading
from steelyard.statefile.manifest import check_form
from steelyard.statefile.plans import described, restored_options, restored_plan
from steelyard.statefile.shapes import Axes, Wanted, check_tally
from steelyard.tallies.base import Room
from steelyard.tallies.sorted.specs import Sorted


def write(state: State, stream: IO[bytes]) -> None:
    with zipfile.ZipFile(stream, "w") as archive:
        writer = Writer(archive)
        queries = sorted(frozenset().union(*state.queries))
        facts = sorted(state.facts.items())
        writer.finish(
            {
                **described(state.options, state.plan),
                "shards": sorted(state.shards),
                "rows_given": state.position,
                "labels": state.labels,
                "classes": state.classes,
                "facts": [{"model": model, "fact": fact, "count": n} for (model, fact), n in facts],
                "queries": writer.add(np.array(queries)) if queries else None,
                "breakdowns": [_written(each, state.plan, writer) for each in state.breakdowns],
            }
        )


def _written(breakdown: Breakdown, plan: Plan | None, writer: Writer) -> dict[str, Any]:
    assert plan
    tallies = [
        {
            **heading(slot),
            "arrays": {
                name: writer.add(array) for name, array in slot.spec.arrays(breakdown.tallies[key])
            },
        }
        for key, slot in plan.slots.items()
        if key in breakdown.tallies
    ]
    return {"slices": breakdown.slices, "rows": writer.add(breakdown.rows), "tallies": tallies}


def read(stream: IO[bytes], name: str, room: Keywords) -> State:
    """`name` is for messages."""
    try:
        reader = Reader(stream)
        manifest = reader.manifest()
        check_form(manifest)
        return _state(manifest, reader, room)
    except Damaged as error:
        raise InputError(f"{name} is damaged: {error}. Copy or save it again.") from None
    except InputError as error:
        raise InputError(f"{name} cannot be loaded. {error}") from None


@dataclass(frozen=True)
class _Members(Mapping[str, Array]):
    """A tally's arrays, each read only when it is asked for."""

    entries: dict[str, dict[str, str]]
    reader: Reader

    def __getitem__(self, name: str) -> Array:
        return self.reader.array(self.entries[name]["member"], self.entries[name]["sha256"])

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


def _state(manifest: dict[str, Any], reader: Reader, room: Keywords) -> State:
    options = restored_options(manifest, room)
    plan = manifest["data"] and restored_plan(manifest["data"], options)
    facts = {(each["model"], each["fact"]): each["count"] for each in manifest["facts"]}
    state = State(
        options,
        plan,
        facts=Counter(facts),
        position=manifest["rows_given"],
        shards=frozenset(manifest["shards"]),
    )
    if not (saved := manifest["breakdowns"]):
        return state
    if not plan or len(saved) != 1 + len(plan.layout.by):
        raise Damaged("its breakdowns are not those of its columns")
    state = replace(state, labels=tuple(manifest["labels"]), classes=tuple(manifest["classes"]))
    _check_classes(state, plan)
    # The sorted tallies share the memory limit.
    piles = len(saved) * sum(isinstance(slot.spec, Sorted) for slot in plan.slots.values())
    share = replace(options.room, memory=options.memory_limit // max(piles, 1))
    breakdowns = []
    for by, each in zip(plan.layout.breakdowns, saved, strict=True):
        axes = Axes(plan.form, _Members(each, reader)["rows"], len(state.classes))
        slices = tuple(map(tuple, each["slices"]))
        _check_slices(slices, by, axes, state.position)
        tallies = _tallies(each["tallies"], plan, bool(by), axes, reader, share)
        breakdowns.append(Breakdown(slices, axes.rows, tallies))
    queries = _Members(manifest, reader)["queries"].ravel() if manifest["queries"] else None
    return replace(
        state,
        breakdowns=tuple(breakdowns),
        queries=() if queries is None else (frozenset(map(str, queries.tolist())),),
    )


def _check_classes(state: State, plan: Plan) -> None:
    form, labels, classes = plan.form, state.labels, state.classes
    if form.family != "classification":
        fits = not labels and classes == (() if form.family == "topk" else form.columns)
        fits = fits and (bool(classes) or form.family in ("topk", "ranking"))
    else:
        every = in_order((*labels, *form.labels, *(() if form.one_score else classes)))
        fits = bool(labels) and labels == in_order(labels)
        fits = fits and classes == ((0, 1) if form.one_score else form.columns or every)
        fits = fits and (form.one_score or set(every) == set(classes))
    if not fits:
        raise Damaged("its labels do not fit its columns")
    plan.check_labels(labels)


def _check_slices(slices: tuple[Any, ...], by: tuple[str, ...], axes: Axes, given: int) -> None:
    shape = (len(slices), BLOCKS if axes.form.blocks else 1)
    if (
        not slices
        or any(len(values) != len(by) for values in slices)
        or any(left >= right for left, right in pairwise(map(slice_key, slices)))
        or not Wanted(("i8",), (shape,)).fits(axes.rows)
        or not axes.rows.any(axis=1).all()
        or axes.rows.sum(dtype=np.float64) > given
    ):
        raise Damaged("its slices do not fit their counts of rows")


def _title(tally: dict[str, Any]) -> str:
    settings, model = json.dumps(tally["settings"], sort_keys=True), json.dumps(tally["model"])
    joint = " with the baseline" * tally["with_baseline"]
    return f"tally {tally['kind']} {settings} of {model}{joint}"


def _tallies(
    saved: list[dict[str, Any]], plan: Plan, sliced: bool, axes: Axes, reader: Reader, room: Room
) -> dict[Key, Any]:
    entries = {_title(each): each["arrays"] for each in saved}
    tallies = {}
    for key, slot in plan.slots.items():
        if sliced and not slot.sliced:
            continue
        title = _title(heading(slot))
        arrays = entries.get(title)
        if arrays is None and slot.optional:
            continue
        if arrays is None:
            raise InputError(f"It lacks the {title}. Has a metric's declaration changed?")
        try:
            tallies[key] = slot.spec.restored(_Members(arrays, reader), room)
            check_tally(slot, tallies[key], axes)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            cause = error if type(error) is ValueError else "an array is missing, or has no rows"
            raise InputError(f"Its {title} does not fit its metrics: {cause}.") from None
    return tallies
