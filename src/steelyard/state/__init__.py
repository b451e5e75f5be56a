"""The tallies so far. A state never changes: adding rows, or merging, makes a new one."""

from __future__ import annotations

import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from steelyard.errors import InputError, listed
from steelyard.inputs.batch import DroppedRows, read_batch
from steelyard.inputs.facts import ALL_MODELS, Fact
from steelyard.inputs.groups import MOST_SLICES, blocks_of, hash_words
from steelyard.inputs.labels import Label, sort_labels
from steelyard.inputs.raw_batch import RawBatch
from steelyard.inputs.roles import Role
from steelyard.inputs.schema import Schema
from steelyard.kernels.threads import parallel_map
from steelyard.metrics.parse import MetricCall
from steelyard.plan import Key, Plan
from steelyard.plan.options import Options
from steelyard.state import breakdown
from steelyard.state.batches import check_columns, tally_batch
from steelyard.state.breakdown import Breakdown
from steelyard.state.pieces import split
from steelyard.tallies.compaction import compact
from steelyard.tallies.sorted.incremental_auc import IncrementalAUC
from steelyard.tallies.sorted.store import BUFFER_SHARE, SortedStore
from steelyard.tasks.input_forms import in_standard_form


@dataclass(frozen=True)
class State:
    options: Options
    plan: Plan | None = None
    """The plan, which is None until the first batch shows the columns."""
    breakdowns: tuple[Breakdown, ...] = ()
    """One for each of the schema's `tallied_breakdowns`. There are none before the first row."""
    classes: tuple[Label, ...] = ()
    """What the tallies' class axis stands for."""
    labels: tuple[Label, ...] = ()
    """The labels met in the truth or the predictions."""
    facts: Counter[tuple[str, Fact]] = field(default_factory=Counter)
    """Counts for the notes, by model (or `ALL_MODELS`) and by what was counted."""
    queries: tuple[frozenset[str], ...] = ()
    """The queries met, in a few sets of falling size, so that adding some copies few."""
    position: int = 0
    """How many rows have been given, whether kept or dropped."""
    shards: frozenset[str] = frozenset()
    """An id for each stream that went into it."""
    dropped: DroppedRows = field(default_factory=Counter)

    def as_shard(self) -> State:
        """The same state with a new id, so that merging it twice is refused."""
        return replace(self, shards=self.shards | {uuid.uuid4().hex})

    def with_labels_of(self, stream: State) -> State:
        """One batch's state, with the labels of its stream, so that both have the same task."""
        own = replace(self, labels=stream.labels, plan=stream.plan)
        return own.with_classes(stream.classes) if self.breakdowns else own

    def tally_batches(self, batches: Iterable[RawBatch]) -> State:
        """The state of these batches alone, read as this one's were."""
        plan = self.plan

        def pieces() -> Iterator[tuple[Plan, RawBatch]]:
            nonlocal plan
            for given in filter(len, batches):
                columns = in_standard_form(given, self.options, plan.schema if plan else None)
                schema = Schema.of(columns)
                plan = plan or Plan(self.options, schema)
                check_columns(plan, schema, columns)
                yield from ((plan, piece) for piece in split(columns, plan))

        parts: tuple[State, ...] = ()
        work = list(pieces()) if isinstance(batches, list) else pieces()
        threads = 1 if isinstance(work, list) and len(work) < 2 else self.options.resources.threads
        for part in parallel_map(lambda job: _state_of(*job, self.labels), work, threads):
            parts = stacked(parts, part)
        return reduce(State.merged, parts, State(self.options))

    def merged(self, other: State) -> State:
        if self.options is not other.options or self.plan is not other.plan:
            self._check_merge(other)
        if self.shards & other.shards:
            raise InputError("Some of these rows have been merged already, and would count twice.")
        if self.plan and other.plan and self.options.intervals_from != other.options.intervals_from:
            return self._merged_across_releases(other)
        plan, options = self.plan or other.plan, self.options
        if plan and plan.options is not options:
            kept = plan.options
            options = replace(options, attempt=kept.attempt, intervals_from=kept.intervals_from)
            plan = Plan(options, plan.schema)
        labels = (
            self.labels if self.labels == other.labels else sort_labels(self.labels + other.labels)
        )
        if plan and labels is not self.labels:
            plan.check_labels(labels)
        classes, breakdowns = self.classes or other.classes, self.breakdowns or other.breakdowns
        if plan and self.breakdowns and other.breakdowns:
            classes = classes if classes == other.classes else sort_labels(classes + other.classes)
            breakdowns = tuple(
                breakdown.merge(plan, by, sides, (self.classes, other.classes), classes)
                for by, *sides in zip(
                    plan.schema.tallied_breakdowns, self.breakdowns, other.breakdowns, strict=True
                )
            )
        return State(
            options,
            plan,
            breakdowns,
            classes,
            labels,
            self.facts + other.facts if other.facts else self.facts,
            _joined_queries(self, other),
            self.position + other.position,
            self.shards | other.shards,
            self.dropped + other.dropped if other.dropped else self.dropped,
        ).within_memory()

    def merged_with_shard(self, other: State) -> State:
        return self.merged(self.following(other))

    def following(self, other: State) -> State:
        """Make ready for merging a state that numbered its rows from 0 too, as this one did.

        Row 7 of every shard would otherwise fall in the same block, and blocks would then differ
        by more than chance wherever the rows follow a pattern, such as the hours of a day.
        """
        plan = other.plan
        named = (
            plan and plan.schema.roles & {Role.UNIT, Role.QUERY} and not plan.schema.numbered_units
        )
        if not plan or named or not self.position:
            return other
        mask = int(blocks_of(hash_words(np.array([self.position], np.uint64), seed=1))[0])
        other = other._with_blocks_moved(plan, mask)
        if plan.schema.numbered_units:
            renamed = (
                breakdown.with_units_renamed(each, self.position) for each in other.breakdowns
            )
            other = replace(other, breakdowns=tuple(renamed))
        return other

    def _merged_across_releases(self, other: State) -> State:
        """Both take the first release's layout. Its blocks are valid only if both had them."""
        has_blocks = all(
            each.options.intervals_from == "blocks"
            or not each.breakdowns
            or (each.options.intervals_from == "rows" and not each._plan.rows_are_independent)
            for each in (self, other)
        )
        sides = []
        for each in (self, other):
            options = replace(each.options, intervals_from="blocks" if has_blocks else "nothing")
            sides.append(each._with_blocks_moved(Plan(options, each._plan.schema), 0))
        return sides[0].merged(sides[1])

    def _with_blocks_moved(self, plan: Plan, mask: int) -> State:
        breakdowns = self.breakdowns
        if plan.blocks:
            breakdowns = tuple(breakdown.with_blocks_moved(plan, each, mask) for each in breakdowns)
        return replace(self, options=plan.options, plan=plan, breakdowns=breakdowns)

    @property
    def _plan(self) -> Plan:
        assert self.plan
        return self.plan

    def has_tallies_for(self, call: MetricCall) -> bool:
        """Whether a metric can be read. A new default cannot, once an older file is merged in."""
        if not (self.plan and self.breakdowns):
            return True
        held = self.breakdowns[0].tallies.keys()
        return len(held) == len(self.plan.tallies) or self.plan.required_tallies([call]) <= held

    def queries_shared_with(self, other: State) -> list[str]:
        return sorted(query for old in self.queries for new in other.queries for query in old & new)

    def _check_merge(self, other: State) -> None:
        if self.plan and other.plan:
            difference = self.plan.difference(other.plan)
        else:
            same = self.options is other.options
            difference = None if same else self.options.difference(other.options)
        if difference:
            raise InputError(f"These evaluations cannot be merged. They differ in {difference}.")

    @property
    def slice_count(self) -> int:
        return max((len(each.slices) for each in self.breakdowns), default=0)

    @property
    def buffered(self) -> int:
        """The bytes of sorted rows that it holds in memory."""
        tallies = (data for each in self.breakdowns for data in each.tallies.values())
        return sum(data.buffered for data in tallies if type(data) is SortedStore)

    def within_memory(self) -> State:
        if self.buffered <= BUFFER_SHARE * self.options.memory_limit:
            return self
        resources = self.options.resources
        breakdowns = tuple(
            replace(
                each,
                tallies={
                    key: data.spilled(resources) if type(data) is SortedStore else data
                    for key, data in each.tallies.items()
                },
            )
            for each in self.breakdowns
        )
        return replace(self, breakdowns=breakdowns)

    def with_incremental_auc(self, incrementals: dict[Key, IncrementalAUC]) -> State:
        """The same state, with ROC AUC's pair counts carried on from the last `compute`."""
        if not (self.breakdowns and self.plan and self.plan.needs_only_auc):
            return self
        whole = self.breakdowns[0]
        tallies = dict(whole.tallies)
        for key, store in whole.tallies.items():
            if type(store) is not SortedStore or not store.plain:
                incrementals.pop(key, None)
            elif key not in incrementals:
                # Most streams are read once, and one sort on all threads serves those best.
                incrementals[key] = IncrementalAUC()
            elif incremental := incrementals[key].advanced(store):
                incrementals[key] = incremental
                tallies[key] = replace(store, pairs=(incremental.won, incremental.tied))
        return replace(self, breakdowns=(replace(whole, tallies=tallies), *self.breakdowns[1:]))

    def with_classes(self, classes: tuple[Label, ...]) -> State:
        """The same state on a longer class axis."""
        assert self.plan
        breakdowns = tuple(
            breakdown.with_classes(self.plan, each, self.classes, classes)
            for each in self.breakdowns
        )
        return replace(self, breakdowns=breakdowns, classes=classes)


def stacked(parts: tuple[State, ...], new: State) -> tuple[State, ...]:
    """A merge costs as much as all the slices, so a state waits until it has nearly as many.

    Where a limit might be passed they merge at once, so that a refusal meets the rows behind it.
    """
    parts = compact((*parts, new), lambda each: each.slice_count, lambda two: two[0].merged(two[1]))
    crowded = sum(each.slice_count for each in parts) > MOST_SLICES
    if parts[1:] and (
        crowded or sum(each.buffered for each in parts) > BUFFER_SHARE * new.options.memory_limit
    ):
        return (reduce(State.merged, parts),)
    return parts


def _state_of(plan: Plan, columns: RawBatch, known: tuple[Label, ...]) -> State:
    batch = read_batch(columns, plan.config, known, blocks=plan.blocks)
    plan.check_labels(batch.labels)
    facts = Counter({(ALL_MODELS, name): count for name, count in batch.facts.items() if count})
    breakdowns = tally_batch(plan, batch, facts) if batch.size else ()
    queries = (frozenset(map(str, batch.queries.ids)),) if batch.queries else ()
    return State(
        plan.options, plan, breakdowns, batch.classes, batch.labels, facts, queries, len(columns),
        dropped=batch.dropped,
    )  # fmt: skip


def _joined_queries(left: State, right: State) -> tuple[frozenset[str], ...]:
    if not right.queries:
        return left.queries
    if again := left.queries_shared_with(right):
        raise InputError(
            f"The query {listed(again, 3)} has been seen already. Give each query's rows in one "
            "batch, or pass the whole table to evaluate, which regroups them."
        )
    return compact(left.queries + right.queries, len, lambda pair: pair[0] | pair[1])
