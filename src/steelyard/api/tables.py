"""From a request's table and column names to an open table and the roles of its columns."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from steelyard import io
from steelyard.api.arguments import Request, names_columns
from steelyard.engines.job import Names, Roles
from steelyard.engines.partitions import engine_of
from steelyard.errors import InputError, option, quoted
from steelyard.inputs.cell_kinds import CellKind
from steelyard.inputs.raw_batch import ONLY_MODEL, check_roles
from steelyard.inputs.roles import Role, Use
from steelyard.io import Reading, Table, own_key
from steelyard.io.files import names_files
from steelyard.plan.options import Options
from steelyard.tasks import declared_task


def resolve_roles(request: Request, options: Options) -> Roles:
    if request.qrels is None:
        check_roles(request.roles, "Name the column of")
    shared, outputs = {}, {}
    for role, value in request.roles.items():
        if role.use is Use.OUTPUT:
            outputs[role] = _models(role, value)
        else:
            shared[role] = _names(role, value) if role.use is Use.TRUTH else (_name(role, value),)
    predictions, scores = outputs.get(Role.PREDICTION, {}), outputs.get(Role.SCORE, {})
    if len(predictions) == len(scores) == 1 and not isinstance(request.roles[Role.SCORE], Mapping):
        outputs[Role.SCORE] = dict(zip(predictions, scores.values(), strict=True))
    by = [] if request.by is None else request.by if isinstance(request.by, list) else [request.by]
    crossed = tuple(dict.fromkeys(_names("by", each) for each in by))
    return Roles(shared, outputs, crossed, options.columns)


def _names(role: str, value: Any) -> Names:
    # pandas numbers the columns that it is given no names for.
    several = value if isinstance(value, list | tuple) else [value]
    if several and all(type(each) is int for each in several) and len(set(several)) == len(several):
        return tuple(map(str, several))
    if isinstance(value, Mapping) or not names_columns(value):
        raise InputError(
            f"{option(role)} must name columns when the data is a table, but it is a "
            f"{type(value).__name__}."
        )
    return (value,) if isinstance(value, str) else tuple(value)


def _name(role: str, value: object) -> str:
    if not isinstance(value, str):
        raise InputError(
            f"{option(role)} must be the name of one column when the data is a table, but it is "
            f"a {type(value).__name__}."
        )
    return value


def _models(role: str, value: object) -> dict[str, Names]:
    if isinstance(value, Mapping):
        return {str(model): _names(role, names) for model, names in value.items()}
    names = _names(role, value)
    return {names[0] if len(names) == 1 else ONLY_MODEL: names}


def column_kinds(roles: Roles, options: Options) -> dict[str, CellKind]:
    """A column with two roles is read as the more demanding one needs."""
    task = declared_task(options, {*roles.shared, *roles.outputs})
    named = [*roles.shared.items()]
    named += [(role, names) for role, own in roles.outputs.items() for names in own.values()]
    cells = task.cells if task else {}
    wanted = [(cells.get(role, role.cells), role, names) for role, names in named]
    # The truth and the predictions have the last word, and then any other number.
    wanted.sort(key=lambda each: (each[1].cells is CellKind.LABEL, each[0] is CellKind.NUMBER))
    kinds = {name: CellKind.KEY for crossed in roles.by for name in crossed}
    kinds |= {name: kind for kind, _, names in wanted for name in names}
    for name in roles.others:
        if kinds.get(name) in (None, CellKind.KEY, CellKind.ITEM):
            kinds[name] = CellKind.OTHER
    return dict(reversed(kinds.items()))


def check_engine(request: Request) -> None:
    """Refuse what no cluster is asked to do, before connecting to one."""
    table, scheduler = request.table, option("scheduler")
    several = table.values() if isinstance(table, Mapping) else table
    inner = several if isinstance(table, Mapping | list | tuple) else ()
    joined = request.id is not None or request.qrels is not None
    if any(map(engine_of, (*inner, request.qrels))) or (joined and engine_of(table)):
        raise InputError(
            "A Dask or Spark frame must be the only table. Join it to the others there, and name "
            "the columns of the joined frame."
        )
    if request.scheduler is None:
        return
    if joined:
        raise InputError(
            f"{scheduler} gives each file to a worker, so it cannot join files, as "
            f"{option('id' if request.qrels is None else 'qrels')} does. Leave it out: a join on "
            "one machine spills to disk."
        )
    if engine_of(table) != "dask" and not names_files(table):
        raise InputError(f"{scheduler} is for files or a Dask frame. Leave it out for this table.")


def open_request(request: Request, options: Options, reading: Reading) -> tuple[Table, Roles]:
    roles = resolve_roles(request, options)
    kinds = column_kinds(roles, options)
    if request.qrels is not None:
        return _runs(request, roles, kinds, reading)
    if request.id is not None:
        table, roles = _joined(request, roles, kinds, reading)
    else:
        table = io.open_table(request.table, kinds, reading)
    if not (query := roles.name_of(Role.QUERY)):
        return table, roles
    # A cluster's workers regroup a file each.
    groups = [table.parts] if request.scheduler is None else [[part] for part in table.parts]
    tables = [io.whole_queries(replace(table, parts=g), query, reading) for g in groups]
    return replace(table, parts=[part for each in tables for part in each.parts]), roles


def _by_model(data: Any) -> dict[str, Any]:
    """Each model's table. A file's model is named after it, by as much of its path as it takes."""
    if isinstance(data, Mapping) and not all(
        getattr(value, "ndim", None) == 1 or isinstance(value, list) for value in data.values()
    ):
        return {str(model): table for model, table in data.items()}
    tables = list(data) if isinstance(data, list | tuple) else [data]
    if not all(isinstance(table, str | os.PathLike) for table in tables):
        return {
            ONLY_MODEL if len(tables) == 1 else f"model {at + 1}": table
            for at, table in enumerate(tables)
        }
    paths = [PurePath(table) for table in tables]
    for names in (
        [path.stem for path in paths],
        [path.name for path in paths],
        list(map(str, paths)),
    ):
        if len(set(names)) == len(names):
            return dict(zip(names, tables, strict=True))
    raise InputError("The same file is given twice. Each model needs its own.")


def _joined(
    request: Request, roles: Roles, kinds: dict[str, CellKind], reading: Reading
) -> tuple[Table, Roles]:
    tables = _by_model(request.table)
    assert request.id is not None
    # With one name for the model's column, each table is a model. Otherwise they only pool columns.
    apart = request.apart and len({model for own in roles.outputs.values() for model in own}) == 1
    outputs = [name for own in roles.outputs.values() for names in own.values() for name in names]
    truth = roles.shared.get(Role.TRUTH, ())
    # A competition's solution and submissions share one header, and the solution comes first.
    shared_header = len(tables) > 1 and truth == tuple(outputs)
    solution = next(iter(tables)) if shared_header else None
    if not (apart or solution):
        return io.join_by_id(tables, request.id, kinds, {}, reading), roles
    crossed = (name for names in roles.by for name in names)
    shared = [names[0] for role, names in roles.shared.items() if role is not Role.TRUTH]
    for name in (*shared, *crossed, *roles.others, request.id, *(() if solution else truth)):
        if name in outputs:
            raise InputError(
                f"Each model has its own {quoted(name)}, so it can have no other role."
            )
    own = {name: kinds.pop(name) for name in dict.fromkeys(outputs)}
    table = io.join_by_id(tables, request.id, kinds, own, reading)

    def each(models: Mapping[str, Names]) -> dict[str, Names]:
        return {
            model: tuple(own_key(model, name) for name in names)
            for model in tables
            for names in models.values()
            if model != solution and own_key(model, names[0]) in table.columns
        }

    written = {own_key(model, name): name for model in tables for name in own}
    by_table = {role: each(models) for role, models in roles.outputs.items()}
    roles = replace(roles, outputs=by_table, written=written)
    if solution is None:
        return table, roles
    said = f"The truth is that of {quoted(solution)}, which comes first."
    truth = tuple(own_key(solution, name) for name in truth)
    roles = replace(roles, shared={**roles.shared, Role.TRUTH: truth})
    return replace(table, assumptions=(*table.assumptions, said)), roles


def _runs(
    request: Request, roles: Roles, kinds: dict[str, CellKind], reading: Reading
) -> tuple[Table, Roles]:
    scores, query, item = (
        roles.outputs.get(Role.SCORE, {}),
        *map(roles.name_of, (Role.QUERY, Role.ITEM)),
    )
    several = len(scores) > 1 or len(roles.shared.get(Role.TRUTH, ())) > 1
    if several or roles.outputs.keys() - {Role.SCORE} or request.id:
        raise InputError(
            f"With {option('qrels')}, each run is a table of its own, with one column of scores."
        )
    runs = _by_model(request.table)
    if len(runs) > 1 and not request.apart and not isinstance(request.table, Mapping):
        runs = {ONLY_MODEL: request.table}
    score = next((names[0] for names in scores.values()), None)
    relevance = roles.name_of(Role.TRUTH)
    alike = {query or "query": "query"}
    extra = {
        name: kind for name, kind in kinds.items() if name not in (*alike, item, score, relevance)
    }
    if clash := {"query", "item", "relevance"} & extra.keys():
        raise InputError(
            f"Beside {option('qrels')}, no other column can be called {quoted(clash.pop())}."
        )
    table = io.open_runs(
        runs, request.qrels, query=query, item=item, score=score, relevance=relevance,
        extra=extra, reading=reading,
    )  # fmt: skip
    shared = {role: (alike.get(names[0], names[0]),) for role, names in roles.shared.items()}
    return table, replace(
        roles,
        shared=shared | {Role.TRUTH: ("relevance",), Role.QUERY: ("query",), Role.ITEM: ("item",)},
        outputs={Role.SCORE: {model: (own_key(model, "score"),) for model in runs}},
        by=tuple(tuple(alike.get(name, name) for name in crossed) for crossed in roles.by),
        judged=True,
    )
