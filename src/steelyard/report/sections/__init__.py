"""How each optional section of a result is shown: gaps, weak slices, a leaderboard, alerts.

A section takes two pieces. Its data is a frozen dataclass beside the code that computes it. The
fields become keys of the JSON and attributes of the result:

    @dataclass(frozen=True)
    class Alerts(Section):
        alerts: tuple[Alert, ...]

    summary = replace(summary, sections=(*summary.sections, Alerts(found)))

Its appearance is a file in this folder. Every file here is imported, and nothing else lists it:

    @view_of.register
    def _view(section: Alerts, summary: Summary) -> SectionView:
        table = DisplayTable("", ["metric", "since"], rows)
        return SectionView("Alerts", [table], [PlotRequest("over_time")], leads=True)

The terminal, Markdown, a notebook and the page all show that view. Plots are requested by kind
and declared in `steelyard.report.plots`, so that printing a table never imports Matplotlib.
A section with no view appears in the JSON alone.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, singledispatch
from importlib import import_module

from steelyard.estimation.summaries import Section, Summary
from steelyard.report.tables.table import DisplayTable


@dataclass(frozen=True)
class PlotRequest:
    kind: str
    choices: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class SectionView:
    title: str
    """The heading on the page. Elsewhere it names the first table, if that has no title."""
    tables: Sequence[DisplayTable] = ()
    """The section's tables. Those with no rows are left out."""
    plots: Sequence[PlotRequest] = ()
    introduction: str = ""
    """A sentence or two under the heading on the page, for a reader who knows no statistics."""
    notes: Sequence[str] = ()
    leads: bool = False
    """Whether it comes before the values on all rows. Otherwise it follows the slices."""
    page_title: str = ""
    """The title of the whole page, where this section is its purpose."""
    page_tables: Sequence[DisplayTable] | None = None
    """The tables for the page, if they differ from those for the terminal."""
    after_plots: Sequence[DisplayTable] = ()
    """Further tables for the page, which follow its plots."""
    replaces: Sequence[tuple[str, ...]] = ()
    """Breakdowns that this section shows in its own way, in place of the usual slice tables."""
    csv: dict[str, list[object]] | None = None
    """The columns that `--format csv` prints in place of the estimates."""

    def titled_tables(self) -> list[DisplayTable]:
        """The tables for the terminal, Markdown and a notebook, where sections have no heading."""
        tables = [table for table in self.tables if table.rows]
        return [
            *(replace(each, title=each.title or self.title) for each in tables[:1]),
            *tables[1:],
        ]

    def tables_on_page(self) -> list[DisplayTable]:
        tables = self.tables if self.page_tables is None else self.page_tables
        return [table for table in tables if table.rows]


@singledispatch
def view_of(section: Section, summary: Summary) -> SectionView | None:
    """How a section is shown. Each file in this folder registers one class of section."""
    return None


def section_views(summary: Summary) -> list[SectionView]:
    if summary.sections:
        _import_views()
    return [view for section in summary.sections if (view := view_of(section, summary))]


@cache
def _import_views() -> None:
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
