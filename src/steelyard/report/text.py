"""Sheets for a terminal, and as Markdown. Users' text is never markup in either."""

from __future__ import annotations

import re
import shutil
import textwrap
from collections.abc import Iterable, Iterator

import numpy as np
from rich.cells import cell_len

from steelyard.estimation.findings import Findings, number
from steelyard.metrics.explaining import worked
from steelyard.report.records import printable, titled
from steelyard.report.sheets import Sheet, heading, notes, sheets

_GAP = "  "
# An underscore inside a word is no emphasis, and metric names are full of them.
_MARKDOWN = re.compile(
    r"[\\`*\[\]<>|~$&!#]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=^\d)\.(?= )|:(?=\S)|(?<=www)\."
)


def _width() -> int:
    return max(shutil.get_terminal_size((120, 0)).columns, 60)


def wrapped(text: str, first: str = "", later: str = "") -> list[str]:
    width = min(_width(), 100)
    return textwrap.wrap(
        printable(text),
        width,
        initial_indent=first,
        subsequent_indent=later,
        break_long_words=False,
        break_on_hyphens=False,
    )


def as_text(findings: Findings) -> str:
    blocks = [wrapped(heading(findings)), *(sheet_lines(sheet) for sheet in sheets(findings))]
    for title, items in (("Notes", notes(findings)), ("Assumptions", findings.assumptions)):
        if items:
            blocks.append([title, *(line for item in items for line in wrapped(item, "- ", "  "))])
    if findings.differences or findings.outcome:
        blocks.append(wrapped(findings.conclusion))
    return "\n\n".join("\n".join(block) for block in blocks)


def sheet_lines(sheet: Sheet) -> list[str]:
    table = [[printable(cell) for cell in row] for row in (sheet.header, *sheet.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    lines = wrapped(sheet.title)
    for index, columns in enumerate(_panels(widths, sheet.keys)):
        lines += [""] * bool(index)
        for row in (table[0], ["-" * width for width in widths], *table[1:]):
            pads = {at: " " * (widths[at] - cell_len(row[at])) for at in columns}
            cells = [
                pads[at] + row[at] if at in sheet.numeric else row[at] + pads[at] for at in columns
            ]
            lines.append(_GAP.join(cells).rstrip())
    return lines + [line for text in sheet.footer for line in wrapped(text)]


def _panels(widths: list[int], keys: int) -> Iterator[list[int]]:
    """Split a table that is too wide into several, each with the columns that name the rows."""
    panel = list(range(keys))
    for at in range(keys, len(widths)):
        if (
            len(panel) > keys
            and sum(widths[each] + len(_GAP) for each in panel) + widths[at] > _width()
        ):
            yield panel
            panel = list(range(keys))
        panel.append(at)
    yield panel


def escaped(text: str) -> str:
    # A word joiner after @ keeps a pull request from notifying whoever has that name.
    return re.sub(
        r"(?<!\w)@", "@&#8288;", _MARKDOWN.sub(lambda match: "\\" + match[0], printable(text))
    )


def sheet_markdown(sheet: Sheet) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rule = line("---:" if at in sheet.numeric else "---" for at in range(len(sheet.header)))
    table = [
        line(map(escaped, sheet.header)),
        rule,
        *(line(map(escaped, row)) for row in sheet.rows),
    ]
    title = [f"#### {escaped(sheet.title)}"] * bool(sheet.title)
    return "\n\n".join([*title, "\n".join(table), *map(escaped, sheet.footer)])


def as_markdown(findings: Findings) -> str:
    blocks = [f"### {escaped(heading(findings))}", f"**{escaped(findings.conclusion)}**"]
    blocks += map(sheet_markdown, sheets(findings))
    for title, items in (("Notes", notes(findings)), ("Assumptions", findings.assumptions)):
        if items:
            blocks += [f"#### {title}", "\n".join(f"- {escaped(item)}" for item in items)]
    return "\n\n".join(blocks)


def workings(findings: Findings) -> str:
    reader, blocks = findings.reader, []
    for grid in (grid for grid in findings.estimates if reader and not grid.by):
        assert reader
        with np.errstate(all="ignore"):
            formula = worked(
                grid.call, reader.outcome(grid.call, grid.model).subject, reader.positive
            )
        value = number(grid.value[0, 0], whole=True) if grid.labels == (None,) else ""
        name = titled(grid, findings) if value else grid.call.spelling
        lines = [printable(" = ".join(filter(None, [name, formula, value])))]
        if grid.model == findings.models[-1]:
            lines += wrapped(
                f"{grid.call.metric.meaning} {grid.call.metric.misleads}", "    ", "    "
            )
        blocks += lines
    if reader:
        reader.forget()
    return "\n".join(blocks)
