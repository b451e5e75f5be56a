"""Spark: each partition's Arrow batches to a state, merged on the executors and then here."""

from __future__ import annotations

import pickle
import zoneinfo
from collections.abc import Iterator
from typing import Any

from steelyard.engines.job import Job
from steelyard.engines.partitions import Selection
from steelyard.engines.workers import FAN_IN, WorkerResult, Workload, with_caller_options
from steelyard.errors import InputError
from steelyard.state import State

_SCHEMA = "part long, outcome binary"
_LARGE_TYPES = "spark.sql.execution.arrow.useLargeVarTypes"


def tally_frame(job: Job, frame: Any, selection: Selection) -> State:
    from pyspark import TaskContext, cloudpickle
    from pyspark.sql.functions import expr

    frame = frame.to_spark() if hasattr(type(frame), "to_spark") else frame
    if frame.isStreaming:
        raise InputError("A streaming frame has no end. Evaluate each batch, in foreachBatch.")
    places, names = selection.places(frame.columns), frame.columns
    # Spark would read a dot or a backtick in a name as syntax, so columns are chosen by place.
    frame = frame.toDF(*(f"c{at}" for at in range(len(names))))
    frame = _with_known_zone(frame.select(*(f"c{at}" for at in places.values())))
    if selection.query:
        frame = frame.repartition(f"c{places[selection.query]}")
    tasks, columns = Workload.of(job, cloudpickle), list(places)
    # Spark requires the Arrow type of the states to follow this setting.
    large = frame.sparkSession.conf.get(_LARGE_TYPES, "false").lower() == "true"

    def tally(batches: Iterator[Any]) -> Iterator[Any]:
        import pyarrow

        index = TaskContext.get().partitionId()
        tables = (pyarrow.table(batch.columns, names=columns) for batch in batches)
        yield from _sent(index, selection.tally(tasks, index, tables), large).to_batches()

    def merge(group: Any) -> Any:
        return _sent(group["part"][0].as_py() // FAN_IN, _merged(tasks, group.to_pylist()), large)

    states = frame.mapInArrow(tally, _SCHEMA)
    merged = states.groupBy(expr(f"part div {FAN_IN}")).applyInArrow(merge, _SCHEMA).collect()
    return with_caller_options(job, _merged(tasks, merged) if merged else State(job.options))


def _with_known_zone(frame: Any) -> Any:
    """Have Spark give local times where only Java knows the session's zone, such as +05:30."""
    instants = [name for name, kind in frame.dtypes if kind == "timestamp"]
    zone = frame.sparkSession.conf.get("spark.sql.session.timeZone")
    if not instants or zone in zoneinfo.available_timezones():
        return frame
    return frame.withColumns({name: frame[name].cast("timestamp_ntz") for name in instants})


def _sent(part: int, outcome: WorkerResult, large: bool) -> Any:
    import pyarrow
    from pyspark import cloudpickle

    kind = pyarrow.large_binary() if large else pyarrow.binary()
    content = pyarrow.array([cloudpickle.dumps(outcome)], kind)
    return pyarrow.table({"part": [part], "outcome": content})


def _merged(tasks: Workload, rows: list[Any]) -> WorkerResult:
    """In the partitions' order, so that sums round the same way in every run."""
    ordered = sorted(rows, key=lambda row: row["part"])
    return tasks.merge(*(pickle.loads(row["outcome"]) for row in ordered))
