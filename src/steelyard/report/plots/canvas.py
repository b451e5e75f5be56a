"""The axes that a plot draws on, and the look that all plots share."""

from __future__ import annotations

import io
import math
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import EngFormatter, ScalarFormatter
from matplotlib.transforms import ScaledTranslation, Transform, blended_transform_factory
from rich.cells import cell_len

from steelyard._lazy import lazy
from steelyard.report.plots.lettering import distinct, make_literal, shortened

# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes and markers differ
# too, for print in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", (0, (4, 1.2)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)), (0, (8, 1.5)))
_MARKERS = "os^Dv"
INK, MUTED, RULE = "#1d2733", "#5b6775", "#e3e7ec"
Style = dict[str, Any]
"""Keyword arguments for Matplotlib, whose stubs give each keyword a type of its own."""
GUIDE: Style = {"color": "#8a94a0", "linewidth": 1, "linestyle": (0, (3, 3))}
"""The style of a line that shows chance or perfection."""
WIDTH = 4.6
"""Inches. Scaled to the width of a phone, its text is still about 10 pixels high."""
_LINE = 52
"""About how many characters of small text fit across."""


def line(look: int) -> Style:
    return {"color": colour(look), "linestyle": _DASHES[look % len(_DASHES)], "linewidth": 1.8}


def dots(look: int) -> Style:
    return {"color": colour(look), "marker": _MARKERS[look % len(_MARKERS)], "linestyle": "none"}


def colour(look: int) -> str:
    return COLOURS[look % len(COLOURS)]


class NotebookFigure(Figure):
    """Jupyter shows a plain figure only once pyplot has been loaded."""

    def _repr_png_(self) -> bytes:
        out = io.BytesIO()
        self.savefig(out, format="png")
        return out.getvalue()


class Canvas:
    def __init__(self, given: Axes | None) -> None:
        self._given = given
        self._keys: list[tuple[Artist, str, str]] = []
        self.height = 3.7
        """Inches, without the legend. A caller's own figure keeps its size."""
        self.legend_drop = 35
        """Points from the bottom of the axes to the legend."""

    @lazy
    def ax(self) -> Axes:
        ax = self._given or NotebookFigure(dpi=120, layout="constrained").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["left", "bottom"]].set_color(GUIDE["color"])
        ax.tick_params(labelsize=9, color=GUIDE["color"], length=3)
        ax.grid(color=RULE, linewidth=0.7)
        ax.set_axisbelow(True)
        return ax

    def name(self, title: str, *remarks: str, x: str = "", y: str = "") -> None:
        """The remarks go under the title, in small type."""
        ax, lines = self.ax, _lines(remarks)
        pad = 7 + 12 * len(lines)
        heading = ax.set_title(shortened(title, 42), loc="left", size=11, weight="bold", pad=pad)
        left, above = 0.012 * (not self._given), self._from_edge()
        heading.set(x=left, transform=above + self._raised(pad))
        for row, text in enumerate(reversed(lines)):
            where = above + self._raised(8 + 12 * row)
            ax.text(left, 1, text, size=9, color=MUTED, transform=where, in_layout=False)
        ax.set_xlabel(shortened(x, _LINE - 8) if x else "", size=9.5)
        ax.set_ylabel(shortened(y, 36) if y else "", size=9.5)
        self.height += len(lines) / 6

    def key(self, artist: Artist, name: object, remark: str = "") -> None:
        """Add an entry to the legend."""
        self._keys.append((artist, str(name), remark))

    def hollow_key(self, name: str) -> None:
        self.key(self.ax.plot([], [], "o", color=MUTED, markerfacecolor="white")[0], name)

    def rows(self, names: list[str], inches: float) -> Axes:
        """Axes with a row of that height for each name, the first at the top."""
        ax = self.ax
        ax.set_yticks(range(len(names)), distinct(names, 24))
        ax.set_ylim(len(names) - 0.5, -0.6)
        ax.tick_params(axis="y", length=0)
        ax.grid(False, axis="y")
        ax.spines["left"].set_visible(False)
        ax.locator_params(axis="x", nbins=5)
        self.height = 1.05 + max(inches * len(names), 0.9)
        return ax

    def unit_square(self) -> None:
        self.ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))

    def finished(self) -> Figure:
        ax = self.ax
        rows = self._legend() if self._keys else 0
        for axis in (ax.xaxis, ax.yaxis):
            _spell_out_ticks(axis)
        # Tick labels exist only once they are asked for.
        ax.get_xticklabels(), ax.get_yticklabels()
        for text in ax.findobj(Text):
            make_literal(text)
        figure = ax.figure.figure
        if not self._given:
            figure.set_size_inches(WIDTH, self.height + 0.2 * rows)
        return figure

    def _from_edge(self) -> Transform:
        """Across from the figure's edge, as long labels may leave the axes narrow."""
        edge = self.ax.transAxes if self._given else self.ax.figure.transFigure
        return blended_transform_factory(edge, self.ax.transAxes)

    def _raised(self, points: float) -> ScaledTranslation:
        return ScaledTranslation(0, points / 72, self.ax.figure.dpi_scale_trans)

    def _legend(self) -> int:
        artists, whole, remarks = zip(*self._keys, strict=True)
        names = distinct(whole, _LINE - 14 - max(map(len, remarks)))
        labels = [
            f"{name}{': ' * bool(remark)}{remark}"
            for name, remark in zip(names, remarks, strict=True)
        ]
        columns = _columns_for(labels)
        below: Style = {
            "loc": "upper left",
            "bbox_to_anchor": (0.03, 0),
            "bbox_transform": self._from_edge() + self._raised(-self.legend_drop),
            "ncols": columns,
            "frameon": False,
            "borderpad": 0,
            "borderaxespad": 0,
            "columnspacing": 1.2,
            "handletextpad": 0.5,
        }
        # The names go in afterwards, as Matplotlib drops one that starts with an underscore.
        legend = self.ax.legend(
            artists, ["-"] * len(labels), fontsize=9, **({} if self._given else below)
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
        return math.ceil(len(labels) / columns)


def _spell_out_ticks(axis: Axis) -> None:
    """A factor or an offset in the corner is easy to miss, and lands on the remarks."""
    if isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
        formatter.set_useOffset(False)
        size = max(map(abs, axis.get_view_interval()))
        if 1e6 <= size < 1e15:
            axis.set_major_formatter(EngFormatter(sep=""))
        elif not 1e-4 <= size < 1e6:
            axis.set_major_formatter("{x:.12g}")


def _columns_for(labels: list[str]) -> int:
    """The most that fit across. Matplotlib fills each column before the next."""
    widths = np.array([cell_len(label) + 7 for label in labels])
    fitting = (
        count
        for count in range(len(labels), 1, -1)
        if sum(map(max, np.array_split(widths, count))) <= _LINE + 8
    )
    return next(fitting, 1)


def _lines(remarks: tuple[str, ...]) -> list[str]:
    lines: list[str] = []
    for remark in (shortened(each, _LINE + 8) for each in remarks if each):
        if lines and cell_len(f"{lines[-1]} {remark}") <= _LINE + 8:
            lines[-1] += f" {remark}"
        else:
            lines.append(remark)
    return lines
