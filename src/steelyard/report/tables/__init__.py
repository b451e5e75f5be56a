"""Findings as titled tables of plain text, which the terminal, Markdown and HTML all show."""

from __future__ import annotations

from steelyard.errors import counted
from steelyard.estimation.conclusions import joined
from steelyard.estimation.summaries import Findings
from steelyard.report.tables.matrices import matrices
from steelyard.report.tables.notes import notes
from steelyard.report.tables.overall import checks, gaps, overall
from steelyard.report.tables.slices import breakdowns, sliced
from steelyard.report.tables.table import Sheet


def heading(findings: Findings) -> str:
    source = joined(findings.inputs, 3)
    return f"{source + ': ' if source else ''}{counted(findings.n, *findings.noun)}"


def sheets(findings: Findings) -> list[Sheet]:
    found = [checks(findings), overall(findings), gaps(findings), *matrices(findings)]
    for by in breakdowns(findings):
        found += [sliced(findings, by), sliced(findings, by, of_differences=True)]
    return [sheet for sheet in found if sheet.rows]


def remarks(findings: Findings) -> dict[str, list[str]]:
    """The lists that follow the sheets, by title."""
    lists = {
        "Notes": [*notes(findings, of_slices=False), *notes(findings, of_slices=True)],
        "Assumptions": list(findings.assumptions),
    }
    return {title: items for title, items in lists.items() if items}
