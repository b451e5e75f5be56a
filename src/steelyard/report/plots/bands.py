"""Values along ordered slices, such as bins or periods: a line with its interval as a band."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.lines import Line2D
from rich.cells import cell_len

from steelyard._typing import Array
from steelyard.report.plots.canvas import Canvas, colour, dots, line
from steelyard.report.plots.lettering import shortened

_ISO_TIME = re.compile(r"[12]\d{3}-\d\d-\d\d([T ][\d:.]+)?")
_MOST_MARKERS = 40
_MOST_TICKS = 12
_CHARACTERS_ACROSS = 56


def as_times(names: Sequence[object] | Array) -> Array | None:
    """The names as NumPy's datetimes, if they are all ISO dates or times."""
    if all(_ISO_TIME.fullmatch(str(name)) for name in names):
        with suppress(ValueError):
            return np.array(list(map(str, names)), "datetime64[us]")
    return None


def use_date_ticks(canvas: Canvas) -> None:
    canvas.ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))
    canvas.ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=True))


def label_positions(canvas: Canvas, names: Sequence[object]) -> Array:
    """Label the horizontal axis with these ordered names, and return each one's position on it.

    Dates and numbers are spaced by their values, and anything else evenly.
    """
    if len(names) > 1 and (times := as_times(names)) is not None:
        use_date_ticks(canvas)
        return date2num(times)
    with suppress(ValueError):
        numbers = np.array(list(map(str, names)), np.float64)
        if np.isfinite(numbers).all() and (np.diff(numbers) > 0).all():
            canvas.ax.locator_params(axis="x", integer=bool((numbers % 1 == 0).all()))
            return numbers
    ticks = range(0, len(names), -(-len(names) // _MOST_TICKS))
    labels = [shortened(names[at], 18) for at in ticks]
    canvas.ax.set_xticks(ticks, labels)
    if (max(map(cell_len, labels)) + 2) * len(labels) > _CHARACTERS_ACROSS:
        for label in canvas.ax.get_xticklabels():
            label.set(rotation=35, ha="right", rotation_mode="anchor")
        canvas.legend_drop += 3 * max(map(cell_len, labels))
    return np.arange(len(names), dtype=np.float64)


def draw_band(canvas: Canvas, x: Array, value: Array, low: Array, high: Array, look: int) -> Line2D:
    """Draw one line and its band, and return the line for the legend. NaN leaves a gap."""
    ax = canvas.ax
    ax.fill_between(x, low, high, color=colour(look), alpha=0.18, linewidth=0)
    # A band needs two neighbours and a line does too, so what stands alone is marked.
    alone = _has_no_neighbour(low)
    ax.vlines(x[alone], low[alone], high[alone], color=colour(look), alpha=0.3, linewidth=4)
    few = len(x) <= _MOST_MARKERS
    style = {**dots(look), **line(look), "linewidth": 1.6 if few else 1.0}
    marked = None if few else _has_no_neighbour(value).tolist()
    return ax.plot(x, value, **style, markersize=4 if few else 2.5, markevery=marked)[0]


def _has_no_neighbour(values: Array) -> Array:
    known = np.pad(np.isfinite(values), 1)
    return known[1:-1] & ~known[:-2] & ~known[2:]
