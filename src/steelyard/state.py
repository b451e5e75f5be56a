"""The tallies so far. A state never changes: adding rows, or merging, makes a new one."""

from __future__ import annotations

import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from steelyard.errors import InputError, listed, option
from steelyard.inputs.batch import Batch, read_batch
from steelyard.inputs.cells import Cells, Slice, check_slice_count, union_of_slices
from steelyard.inputs.columns import Columns
from steelyard.inputs.labels import Label, in_order
from steelyard.kernels.compiling import Array
from steelyard.kernels.threads import in_order as mapped_in_order
from steelyard.plan.layout import Layout
from steelyard.plan.options import Options
from steelyard.plan.plan import Key, Plan, Slot, option_difference
from steelyard.tallies.ledger import Ledger
from steelyard.tallies.pile import BUFFER_SHARE, Pile
from steelyard.tallies.spec import Move, TooLarge

_CHUNK_CELLS = 1 << 20
_LIGHT_CELLS = 1 << 22
_LEAST_CELLS = 1 << 18


@dataclass(frozen=True)
class Breakdown:
    slices: tuple[Slice, ...]
    rows: Array
    """How many rows, or queries, each (slice, block) holds."""
    tallies: dict[Key, Any]


@dataclass(frozen=True)
class State:
    options: Options
    plan: Plan | None = None
    """It is settled by the first batch."""
    breakdowns: tuple[Breakdown, ...] = ()
    """All rows, then one for each entry of `by`. There are none before the first row."""
    classes: tuple[Label, ...] = ()
    """What the tallies' class axis stands for."""
    labels: tuple[Label, ...] = ()
    """The labels met in the truth or the predictions."""
    facts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Counts for the notes, by model (or "" for all) and by what was counted."""
    queries: tuple[frozenset[str], ...] = ()
    """The queries met, in a few sets of falling size, so that adding some copies few."""
    position: int = 0
    """How many rows have been given, whether kept or dropped."""
    shards: frozenset[str] = frozenset()
    """An id for each stream that went into it."""

    def as_shard(self) -> State:
        """With a new id, so that merging it twice is refused."""
        return replace(self, shards=self.shards | {uuid.uuid4().hex})

    def knowing(self, stream: State) -> State:
        """One batch's state, with the labels of its stream, so that both have the same task."""
        own = replace(self, labels=stream.labels, plan=stream.plan)
        return own.with_classes(stream.classes) if self.breakdowns else own

    def of(self, batches: Iterable[Columns]) -> State:
        """The state of these batches alone, read as this one's were."""
        plan = self.plan

        def pieces() -> Iterator[tuple[Plan, Columns]]:
            nonlocal plan
            for columns in filter(len, batches):
                layout = Layout.of(columns)
                plan = plan or Plan(self.options, layout)
                _check_columns(plan, layout, columns)
                yield from ((plan, piece) for piece in _split(columns, plan))

        total = State(self.options)
        work = list(pieces()) if isinstance(batches, list) else pieces()
        threads = 1 if isinstance(work, list) and len(work) < 2 else self.options.room.threads
        for part in mapped_in_order(lambda job: _tallied(*job, self.labels), work, threads):
            total = total.merged(part)
        return total

    def merged(self, other: State) -> State:
        if self.options is not other.options or self.plan is not other.plan:
            self._check_merge(other)
        if self.shards & other.shards:
            raise InputError("Some of these rows have been merged already, and would count twice.")
        plan, options = self.plan or other.plan, self.options
        if plan and plan.options is not options:
            options = replace(options, attempt=plan.options.attempt)
            plan = Plan(options, plan.layout)
        labels = (
            self.labels if self.labels == other.labels else in_order(self.labels + other.labels)
        )
        if plan and labels is not self.labels:
            plan.check_labels(labels)
        classes, breakdowns = self.classes or other.classes, self.breakdowns or other.breakdowns
        if plan and self.breakdowns and other.breakdowns:
            classes = classes if classes == other.classes else in_order(classes + other.classes)
            breakdowns = tuple(
                _merged(plan, by, sides, (self.classes, other.classes), classes)
                for by, *sides in zip(
                    ((), *plan.layout.by), self.breakdowns, other.breakdowns, strict=True
                )
            )
        return State(
            options,
            plan,
            breakdowns,
            classes,
            labels,
            self.facts + other.facts if other.facts else self.facts,
            _joined_queries(self.queries, other.queries),
            self.position + other.position,
            self.shards | other.shards,
        )._within_memory()

    def _check_merge(self, other: State) -> None:
        if self.plan and other.plan:
            difference = self.plan.difference(other.plan)
        else:
            same = self.options is other.options
            difference = None if same else option_difference(self.options, other.options)
        if difference:
            raise InputError(f"These evaluations cannot be merged. They differ in {difference}.")

    def _within_memory(self) -> State:
        piles = [
            data for each in self.breakdowns for data in each.tallies.values() if type(data) is Pile
        ]
        if (
            not piles
            or sum(pile.buffered for pile in piles) <= BUFFER_SHARE * self.options.memory_limit
        ):
            return self
        room = self.options.room
        breakdowns = tuple(
            replace(
                each,
                tallies={
                    key: data.spilled(room) if type(data) is Pile else data
                    for key, data in each.tallies.items()
                },
            )
            for each in self.breakdowns
        )
        return replace(self, breakdowns=breakdowns)

    def counted_on(self, ledgers: dict[Key, Ledger]) -> State:
        """The same, with the pairs behind ROC AUC carried on from a stream's last reading."""
        if not (self.breakdowns and self.plan and self.plan.pairs_alone):
            return self
        whole = self.breakdowns[0]
        tallies = dict(whole.tallies)
        for key, pile in whole.tallies.items():
            if type(pile) is not Pile or not pile.plain:
                ledgers.pop(key, None)
            elif key not in ledgers:
                # Most streams are read once, and one sort on all threads serves those best.
                ledgers[key] = Ledger()
            elif ledger := ledgers[key].advanced(pile):
                ledgers[key] = ledger
                tallies[key] = replace(pile, pairs=(ledger.won, ledger.tied))
        return replace(self, breakdowns=(replace(whole, tallies=tallies), *self.breakdowns[1:]))

    def with_classes(self, classes: tuple[Label, ...]) -> State:
        """The same, on a longer class axis."""
        assert self.plan
        places = _places(self.classes, classes)
        breakdowns = tuple(
            _moved(self.plan, each, each.slices, Move(None, len(each.slices), places, len(classes)))
            for each in self.breakdowns
        )
        return replace(self, breakdowns=breakdowns, classes=classes)


def _check_columns(plan: Plan, layout: Layout, columns: Columns) -> None:
    if layout is not plan.layout and layout != plan.layout:
        difference = plan.layout.difference(layout, ragged_truth=plan.form.family == "topk")
        if difference:
            raise InputError(f"This batch differs from the first in {difference}.")
    if absent := [name for name in plan.options.columns if name not in columns.others]:
        raise InputError(
            f"A metric or a plot reads the column {listed(absent)}. "
            f"Pass it in {option('columns')}, by name."
        )


def _split(columns: Columns, plan: Plan) -> Iterator[Columns]:
    """Pieces for the threads. Their size must not depend on how many threads there are."""
    rows = len(columns)
    width = max(column.width for column in (columns.truth, *columns.scores.values()))
    # Each piece costs a fraction of a millisecond in Python, so those that need no scratch are few.
    cells = _LIGHT_CELLS if plan.light and columns.weight is None else _CHUNK_CELLS
    most = min(cells // width, max(plan.options.memory_limit // 128, 1024))
    if plan.form.family == "topk":
        most = _CHUNK_CELLS
    count = max(-(-rows // max(most, 1)), min(rows * width // _LEAST_CELLS, 4))
    if count < 2 or plan.form.family == "ranking":
        yield columns
        return
    size = -(-rows // (count + count % 2))
    for start in range(0, len(columns), size):
        yield columns.take(slice(start, start + size))


def _tallied(plan: Plan, columns: Columns, known: tuple[Label, ...]) -> State:
    batch = read_batch(columns, plan.form, known)
    plan.check_labels(batch.labels)
    facts = Counter({("", name): count for name, count in batch.facts.items() if count})
    if not batch.size:
        return State(plan.options, plan, facts=facts, position=len(columns))
    breakdowns = batch.breakdowns()
    tallies: list[dict[Key, Any]] = [{} for _ in breakdowns]
    for by, cells, into in zip(((), *plan.layout.by), breakdowns, tallies, strict=True):
        for key, slot in plan.slots.items():
            if not slot.optional and (slot.sliced or not by):
                try:
                    into[key] = _tally(plan, slot, batch, cells)
                except TooLarge as error:
                    raise _naming(error, by) from None
    for model, rows in batch.models.items():
        facts.update({(model, name): count for name, count in rows.facts.items() if count})
    if plan.options.plots:
        _add_pictures(plan, batch, breakdowns[0], tallies[0], facts)
    return State(
        plan.options,
        plan,
        tuple(
            Breakdown(cells.slices, cells.rows, kept)
            for cells, kept in zip(breakdowns, tallies, strict=True)
        ),
        batch.classes,
        batch.labels,
        facts,
        (frozenset(map(str, batch.queries.ids)),) if batch.queries else (),
        len(columns),
    )


def _tally(plan: Plan, slot: Slot, batch: Batch, cells: Cells) -> Any:
    rows = batch.models[slot.model]
    if slot.joint:
        return slot.spec.joint(rows, batch.models[plan.layout.models[0]], cells)
    return slot.spec.tally(rows, cells)


def _add_pictures(
    plan: Plan, batch: Batch, cells: Cells, tallies: dict[Key, Any], facts: Counter[tuple[str, str]]
) -> None:
    for rows in batch.models.values():
        rows.form = plan.lenient_form
    for key, slot in plan.slots.items():
        if slot.optional:
            try:
                tallies[key] = _tally(plan, slot, batch, cells.unblocked())
            except InputError:
                # A tally that one batch lacks is lost in the merge, and its plot with it.
                if plan.options.order:
                    raise
    for model, rows in batch.models.items():
        if rows.facts["improbable"]:
            facts[model, "improbable"] = rows.facts["improbable"]


def _naming(error: TooLarge, by: tuple[str, ...]) -> InputError:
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


def _merged(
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
        raise _naming(error, by) from None
    tallies = {
        key: slot.spec.merged(left.tallies[key], right.tallies[key])
        for key, slot in plan.slots.items()
        if key in left.tallies and key in right.tallies
    }
    return Breakdown(slices, left.rows + right.rows, tallies)


def _joined_queries(
    left: tuple[frozenset[str], ...], right: tuple[frozenset[str], ...]
) -> tuple[frozenset[str], ...]:
    if not right:
        return left
    if again := sorted(query for old in left for new in right for query in old & new):
        raise InputError(
            f"The query {listed(again, 3)} has been seen already. Give each query's rows in one "
            "batch, or pass the whole table to evaluate, which regroups them."
        )
    sets = [*left, *right]
    while len(sets) > 1 and len(sets[-2]) <= 2 * len(sets[-1]):
        sets[-2:] = [sets[-2] | sets[-1]]
    return tuple(sets)
