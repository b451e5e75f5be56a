"""One pass over a request's data, started again if a late row overturns how it was being read."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from steelyard.api.arguments import Request
from steelyard.api.tables import check_engine, column_kinds, open_request, resolve_roles
from steelyard.engines import dask, spark
from steelyard.engines.forks import with_polars
from steelyard.engines.job import Job
from steelyard.engines.partitions import Selection, engine_of
from steelyard.estimation.summaries import Summary
from steelyard.estimation.summarize import summarize
from steelyard.inputs.labels import NotLabels
from steelyard.inputs.raw_batch import from_arrays
from steelyard.inputs.roles import Role
from steelyard.io import Reading, Reread
from steelyard.io.files import keeping_pipes
from steelyard.plan.options import Options
from steelyard.state import State


@dataclass(frozen=True)
class Evaluation:
    state: State
    request: Request
    inputs: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    """About how the files were read."""

    def summary(self) -> Summary:
        found = summarize(self.state)
        assumptions = (*found.assumptions, *self.assumptions)
        return replace(
            found, assumptions=assumptions, inputs=self.inputs, command=self.request.command
        )


def run(request: Request, options: Options) -> Evaluation:
    if request.table is None:
        arrays = {role.value: request.roles.get(role) for role in Role}
        columns = from_arrays(**arrays, by=request.by, columns=request.columns)
        return Evaluation(
            _attempted(lambda each: State(each).tally_batches([columns]), options, typed=True),
            request,
        )
    if engine_of(request.table) or request.scheduler is not None:
        return _read(request, options)
    return with_polars(partial(_read, request, options))


@keeping_pipes()
def _read(request: Request, options: Options) -> Evaluation:
    reading = Reading(
        request.encoding, request.separator, request.decimal, request.sheet, options.memory_limit,
        labels=frozenset(map(str, {*options.labels, options.pos_label} - {None})),
    )  # fmt: skip
    check_engine(request)
    over = _over_partitions if engine_of(request.table) else _over_table
    with dask.connected(request.scheduler) as client:
        while True:
            try:
                return over(request, options, reading, client)
            except Reread as again:
                reading = again.reading


def _over_table(request: Request, options: Options, reading: Reading, client: Any) -> Evaluation:
    table, roles = open_request(request, options, reading)

    def tally(each: Options) -> State:
        if client:
            return dask.tally_files(Job(each, roles), table.parts, client, request.progress)
        return Job(each, roles).run(table.parts, request.progress)

    state = _attempted(tally, options, typed=table.typed)
    return Evaluation(state, request, tuple(table.inputs), tuple(table.assumptions))


def _over_partitions(
    request: Request, options: Options, reading: Reading, client: Any
) -> Evaluation:
    frame, roles = request.table, resolve_roles(request, options)
    selection = Selection(column_kinds(roles, options), reading, roles.name_of(Role.QUERY))

    def tally(each: Options) -> State:
        if engine_of(frame) == "spark":
            return spark.tally_frame(Job(each, roles), frame, selection)
        return dask.tally_frame(Job(each, roles), frame, selection, client, request.progress)

    return Evaluation(_attempted(tally, options, typed=True), request)


def _attempted(tally: Callable[[Options], State], options: Options, *, typed: bool) -> State:
    """Where nothing says whether numbers are labels or amounts, all the rows decide.

    In a text file they are labels unless there is a fraction. In a column of floats they are
    amounts unless they are only 0 and 1.
    """
    if not {"regression", "binary"} <= options.possible_tasks:
        return tally(options)
    try:
        return tally(replace(options, attempt="two labels" if typed else "labels"))
    except NotLabels as refusal:
        try:
            return tally(replace(options, attempt="regression"))
        except NotLabels:
            raise refusal from None
