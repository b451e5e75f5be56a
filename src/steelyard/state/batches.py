"""From a batch's columns to its tallies."""

from __future__ import annotations

from collections import Counter

from steelyard.errors import InputError, listed, option
from steelyard.inputs.batch import Batch
from steelyard.inputs.facts import Fact
from steelyard.inputs.groups import GroupIndex
from steelyard.inputs.raw_batch import RawBatch
from steelyard.inputs.schema import Schema
from steelyard.plan import Key, Plan, PlannedTally
from steelyard.state.breakdown import Breakdown, memory_error_for
from steelyard.tallies.base import TooLarge


def check_columns(plan: Plan, schema: Schema, columns: RawBatch) -> None:
    if schema is not plan.schema and schema != plan.schema:
        difference = plan.schema.difference(schema, ragged=plan.family.ragged)
        if difference:
            raise InputError(f"This batch differs from the first in {difference}.")
    if absent := [name for name in plan.options.columns if name not in columns.others]:
        raise InputError(
            f"A metric or a plot reads the column {listed(absent)}. "
            f"Pass it in {option('columns')}, by name."
        )


def tally_batch(
    plan: Plan, batch: Batch, facts: Counter[tuple[str, Fact]]
) -> tuple[Breakdown, ...]:
    """Tally a batch for each breakdown, and add each model's counts to `facts`."""
    breakdowns = batch.breakdowns()
    tallies: list[dict[Key, object]] = [{} for _ in breakdowns]
    for by, groups, into in zip(plan.schema.tallied_breakdowns, breakdowns, tallies, strict=True):
        for key, planned in plan.tallies.items():
            if not planned.optional and (planned.sliced or not by):
                try:
                    into[key] = _tally(planned, batch, groups)
                except TooLarge as error:
                    raise memory_error_for(error, by) from None
    for model, rows in batch.models.items():
        facts.update({(model, name): count for name, count in rows.facts.items() if count})
    if plan.options.plots:
        _add_plot_tallies(plan, batch, breakdowns[0], tallies[0], facts)
    return tuple(
        Breakdown(groups.slices, groups.rows, kept)
        for groups, kept in zip(breakdowns, tallies, strict=True)
    )


def _tally(planned: PlannedTally, batch: Batch, groups: GroupIndex) -> object:
    rows, groups = batch.models[planned.model], groups if planned.blocked else groups.unblocked()
    if planned.other is not None:
        return planned.spec.joint(rows, batch.models[planned.other], groups)
    return planned.spec.tally(rows, groups)


def _add_plot_tallies(
    plan: Plan,
    batch: Batch,
    groups: GroupIndex,
    tallies: dict[Key, object],
    facts: Counter[tuple[str, Fact]],
) -> None:
    for rows in batch.models.values():
        rows.config = plan.lenient_config
    for key, planned in plan.tallies.items():
        if planned.optional:
            try:
                tallies[key] = _tally(planned, batch, groups)
            except InputError:
                # A tally that one batch lacks is lost in the merge, and its plot with it.
                if plan.options.order:
                    raise
    for model, rows in batch.models.items():
        if rows.facts[Fact.NOT_PROBABILITIES]:
            facts[model, Fact.NOT_PROBABILITIES] = rows.facts[Fact.NOT_PROBABILITIES]
