"""What must be looked up in all the rows before they can be tallied."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from steelyard.api.sources import Source
from steelyard.estimation.state_reader import StateReader
from steelyard.inputs.labels import MOST_LABELS, Label, sort_labels, too_many_labels
from steelyard.inputs.lists import list_items
from steelyard.inputs.raw_batch import ONLY_MODEL
from steelyard.inputs.slicers import Bins
from steelyard.metrics.parse import parse
from steelyard.plan.options import Options


def find_labels(source: Source, options: Options) -> tuple[Label, ...]:
    """Every label that the lists of the truth or the predictions hold."""
    labels: set[Label] = set()
    for batch in source.batches() or ():
        for column in (batch.truth, *batch.predictions.values()):
            known = (
                np.flatnonzero(~column.missing()) if options.missing == "drop" else slice(0, None)
            )
            labels.update(list_items(column.take(known)).values)
            if len(labels) > MOST_LABELS:
                raise too_many_labels(column.name)
    return sort_labels(labels)


def with_quantile_edges(source: Source, options: Options) -> Source:
    """Give each slicer such as `quantiles(age, 5)` the edges that all the rows call for."""
    slicers = dict(source.slicers)
    for name, slicer in source.slicers.items():
        if isinstance(slicer, Bins) and slicer.edges is None and slicer.quantiles:
            edges = quantile_edges(source.values_of(name), slicer.quantiles, options)
            slicers[name] = replace(slicer, edges=edges)
    return source.with_slicers(slicers) if slicers else source


def quantile_edges(values: Source, bins: int, options: Options) -> tuple[float, ...]:
    median = parse("median", built_in=True)
    own = Options(
        (median,), missing="drop", memory_limit=options.memory_limit, threads=options.threads
    )
    if not (state := values.tally(own)).breakdowns:
        return ()
    reader = StateReader(state)
    view = reader.view(reader.plan.specs(median, ONLY_MODEL)[0], ONLY_MODEL)
    return readable_edges(view.at_each(np.arange(bins + 1) / bins).tolist())


def readable_edges(quantiles: list[float]) -> tuple[float, ...]:
    """From the least value, the inner quantiles and the greatest: edges with few digits.

    An edge moves by under a hundredth of the bins beside it. Tied quantiles give one edge.
    """
    points = sorted(set(quantiles))
    gaps = [high - low for low, high in pairwise(points)]
    edges = []
    for at, edge in enumerate(points[1:], 1):
        if edge in quantiles[1:-1]:
            digits = 2 - math.floor(math.log10(min(gaps[at - 1 : at + 1])))
            edges.append(float(round(edge, digits)) + 0.0)
    # Where most rows share the least value, it gets a bin of its own.
    if len(points) > 1 and quantiles[1] == points[0] and not edges:
        edges.append(points[1] if len(points) > 2 else points[0] / 2 + points[1] / 2)
    return tuple(edges)
