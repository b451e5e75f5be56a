"""Findings as titled tables of plain text, which the terminal, Markdown and HTML all show."""

from __future__ import annotations

from steelyard.errors import counted
from steelyard.estimation.conclusions import join_words
from steelyard.estimation.summaries import Summary
from steelyard.report.tables.matrices import matrices
from steelyard.report.tables.notes import notes
from steelyard.report.tables.overall import checks, gaps, overall
from steelyard.report.tables.slices import breakdowns, sliced
from steelyard.report.tables.table import DisplayTable


def heading(summary: Summary) -> str:
    source = join_words(summary.inputs, 3)
    return f"{source + ': ' if source else ''}{counted(summary.n, *summary.noun)}"


def sheets(summary: Summary) -> list[DisplayTable]:
    found = [checks(summary), overall(summary), gaps(summary), *matrices(summary)]
    for by in breakdowns(summary):
        found += [sliced(summary, by), sliced(summary, by, of_differences=True)]
    return [sheet for sheet in found if sheet.rows]


def remarks(summary: Summary) -> dict[str, list[str]]:
    """The lists that follow the sheets, by title."""
    lists = {
        "Notes": [*notes(summary, of_slices=False), *notes(summary, of_slices=True)],
        "Assumptions": list(summary.assumptions),
    }
    return {title: items for title, items in lists.items() if items}
