"""Parsing the next blocks on other threads while this one is being used."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from steelyard.kernels.threads import Item, Value, parallel_map


def map_ahead(work: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[tuple[Item, Value]]:
    """Each item with its result. Polars has threads of its own, so two at a time keep it busy."""
    rest = iter(items)
    first = list(islice(rest, 2))
    # A small file is one block, which is parsed sooner than another thread wakes.
    return parallel_map(lambda item: (item, work(item)), chain(first, rest), len(first))
