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
from steelyard.plan import Key, Plan, PlannedTally
from steelyard.plan.options import Keywords
from steelyard.state import Breakdown, State
from steelyard.statefile.archive import ArchiveReader, ArchiveWriter, Damaged
from steelyard.statefile.manifest import check_form
from steelyard.statefile.plans import described, restored_options, restored_plan
from steelyard.tallies.base import Resources
from steelyard.tallies.sorted.specs import SortedSpec
from steelyard.tallies.stored import Axes, Expected


def write(state: State, stream: IO[bytes]) -> None:
    with zipfile.ZipFile(stream, "w") as archive:
        writer = ArchiveWriter(archive)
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


def _heading(planned: PlannedTally) -> dict[str, object]:
    """All that tells a tally from the others of its breakdown."""
    spec = planned.spec
    return {
        "model": planned.model,
        "with_baseline": planned.joint,
        "kind": spec.kind,
        "settings": spec.settings,
    }


def _written(breakdown: Breakdown, plan: Plan | None, writer: ArchiveWriter) -> dict[str, Any]:
    assert plan
    tallies = [
        {
            **_heading(planned),
            "arrays": {
                name: writer.add(array)
                for name, array in planned.spec.arrays(breakdown.tallies[key])
            },
        }
        for key, planned in plan.tallies.items()
        if key in breakdown.tallies
    ]
    return {"slices": breakdown.slices, "rows": writer.add(breakdown.rows), "tallies": tallies}


def read(stream: IO[bytes], name: str, resources: Keywords) -> State:
    """`name` is for messages."""
    try:
        reader = ArchiveReader(stream)
        manifest = reader.manifest()
        check_form(manifest)
        return _state(manifest, reader, resources)
    except Damaged as error:
        raise InputError(f"{name} is damaged: {error}. Copy or save it again.") from None
    except InputError as error:
        raise InputError(f"{name} cannot be loaded. {error}") from None


@dataclass(frozen=True)
class _Members(Mapping[str, Array]):
    """A tally's arrays, each read only when it is asked for."""

    entries: dict[str, dict[str, str]]
    reader: ArchiveReader

    def __getitem__(self, name: str) -> Array:
        return self.reader.array(self.entries[name]["member"], self.entries[name]["sha256"])

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


def _state(manifest: dict[str, Any], reader: ArchiveReader, resources: Keywords) -> State:
    options = restored_options(manifest, resources)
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
    if not plan or len(saved) != 1 + len(plan.schema.by):
        raise Damaged("its breakdowns are not those of its columns")
    state = replace(state, labels=tuple(manifest["labels"]), classes=tuple(manifest["classes"]))
    _check_classes(state, plan)
    # The sorted tallies share the memory limit.
    stores = len(saved) * sum(
        isinstance(planned.spec, SortedSpec) for planned in plan.tallies.values()
    )
    share = replace(options.resources, memory=options.memory_limit // max(stores, 1))
    breakdowns = []
    for by, each in zip(plan.schema.breakdowns, saved, strict=True):
        axes = Axes(plan.config, _Members(each, reader)["rows"], len(state.classes))
        slices = tuple(map(tuple, each["slices"]))
        _check_slices(slices, by, axes, state.position, plan.blocks)
        tallies = _tallies(each["tallies"], plan, bool(by), axes, reader, share)
        breakdowns.append(Breakdown(slices, axes.rows, tallies))
    queries = _Members(manifest, reader)["queries"].ravel() if manifest["queries"] else None
    return replace(
        state,
        breakdowns=tuple(breakdowns),
        queries=() if queries is None else (frozenset(map(str, queries.tolist())),),
    )


def _check_classes(state: State, plan: Plan) -> None:
    if not plan.family.classes_fit(plan.config, state.labels, state.classes):
        raise Damaged("its labels do not fit its columns")
    plan.check_labels(state.labels)


def _check_slices(
    slices: tuple[Any, ...], by: tuple[str, ...], axes: Axes, given: int, blocks: bool
) -> None:
    shape = (len(slices), BLOCKS if blocks else 1)
    if (
        not slices
        or any(len(values) != len(by) for values in slices)
        or any(left >= right for left, right in pairwise(map(slice_key, slices)))
        or not Expected(("i8",), (shape,)).fits(axes.rows)
        or not axes.rows.any(axis=1).all()
        or axes.rows.sum(dtype=np.float64) > given
    ):
        raise Damaged("its slices do not fit their counts of rows")


def _title(tally: dict[str, Any]) -> str:
    settings, model = json.dumps(tally["settings"], sort_keys=True), json.dumps(tally["model"])
    joint = " with the baseline" * tally["with_baseline"]
    return f"tally {tally['kind']} {settings} of {model}{joint}"


def _tallies(
    saved: list[dict[str, Any]],
    plan: Plan,
    sliced: bool,
    axes: Axes,
    reader: ArchiveReader,
    resources: Resources,
) -> dict[Key, Any]:
    entries = {_title(each): each["arrays"] for each in saved}
    tallies, unblocked = {}, replace(axes, rows=axes.rows.sum(axis=1, keepdims=True))
    for key, planned in plan.tallies.items():
        if sliced and not planned.sliced:
            continue
        title = _title(_heading(planned))
        arrays = entries.get(title)
        if arrays is None and planned.optional:
            continue
        if arrays is None:
            raise InputError(f"It lacks the {title}. Has a metric's declaration changed?")
        try:
            tallies[key] = planned.spec.restored(_Members(arrays, reader), resources)
            planned.spec.check(tallies[key], unblocked if planned.optional else axes)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            cause = error if type(error) is ValueError else "an array is missing, or has no rows"
            raise InputError(f"Its {title} does not fit its metrics: {cause}.") from None
    return tallies
