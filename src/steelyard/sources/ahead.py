"""Parsing the next blocks on other threads while this one is being used."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def map_ahead(work: Callable[[T], R], items: Iterable[T], ahead: int = 2) -> Iterator[tuple[T, R]]:
    """Yield each item with its result, in order, holding no more than `ahead` others."""
    with ThreadPoolExecutor(ahead, "steelyard-read") as threads:
        coming: deque[tuple[T, Future[R]]] = deque()
        for item in items:
            coming.append((item, threads.submit(work, item)))
            if len(coming) > ahead:
                yield coming[0][0], coming.popleft()[1].result()
        while coming:
            yield coming[0][0], coming.popleft()[1].result()
