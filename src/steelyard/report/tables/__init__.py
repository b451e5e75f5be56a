"""Findings as titled tables of plain text, which the terminal, Markdown and HTML all show."""

from __future__ import annotations

from typing import TYPE_CHECKING

from steelyard.errors import counted
from steelyard.estimation.conclusions import join_words
from steelyard.estimation.summaries import Summary
from steelyard.report.tables.matrices import matrices
from steelyard.report.tables.notes import notes
from steelyard.report.tables.overall import checks, differences, overall
from steelyard.report.tables.slices import breakdowns, sliced
from steelyard.report.tables.table import DisplayTable

if TYPE_CHECKING:
    from steelyard.report.sections import SectionView


def heading(summary: Summary) -> str:
    source = join_words(summary.inputs, 3)
    return f"{source + ': ' if source else ''}{counted(summary.n, *summary.noun)}"


def result_tables(summary: Summary) -> list[DisplayTable]:
    """Every table of a result, in the order in which they are printed."""
    views = _section_views(summary)
    found = [table for view in views if view.leads for table in view.titled_tables()]
    found += overall_tables(summary)
    for by in breakdowns(summary):
        if not any(by in view.replaces for view in views):
            found += [sliced(summary, by), sliced(summary, by, of_differences=True)]
    found += [table for view in views if not view.leads for table in view.titled_tables()]
    return [table for table in found if table.rows]


def overall_tables(summary: Summary) -> list[DisplayTable]:
    """The tables about all rows."""
    found = [checks(summary), overall(summary), differences(summary), *matrices(summary)]
    return [table for table in found if table.rows]


def _section_views(summary: Summary) -> list[SectionView]:
    # Sections build their tables with this package.
    from steelyard.report.sections import section_views

    return section_views(summary)


def remarks(summary: Summary) -> dict[str, list[str]]:
    """The lists that follow the tables, by title."""
    of_sections = [note for view in _section_views(summary) for note in view.notes]
    lists = {
        "Notes": [*notes(summary, of_slices=False), *notes(summary, of_slices=True), *of_sections],
        "Assumptions": list(summary.assumptions),
    }
    return {title: items for title, items in lists.items() if items}
