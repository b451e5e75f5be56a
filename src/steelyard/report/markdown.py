"""Sheets as Markdown, where users' text is never markup, a link or a mention."""

from __future__ import annotations

import re
from collections.abc import Iterable

from steelyard.estimation.summaries import Summary
from steelyard.report.records import printable
from steelyard.report.tables import heading, remarks, sheets
from steelyard.report.tables.table import Cell, DisplayTable

_MARKUP = re.compile(
    r"""[\\`*\[\]<>|~$&!\#]
    | (?<![^\W_])_ | _(?![^\W_])  # Inside a word, as in a metric's name, it is no emphasis.
    | :(?=\S) | (?<=www)\.        # Bare links and emoji.
    """,
    re.VERBOSE,
)
_LIST_START = re.compile(r"^(\d*)((?<=\d)[.)](?= |$)|(?<!\d)[-+](?![\d.]))")


def escaped(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", printable(text).strip(" "))
    # A word joiner after @ keeps a pull request from notifying whoever has that name.
    return re.sub(r"(?<![^\W_])@", "@&#8288;", _LIST_START.sub(r"\1\\\2", text))


def _entry(cell: str | Cell) -> str:
    # A cell's parts are numbers and the product's own words, so they read well unrendered too.
    return str(cell).replace("*", r"\*") if isinstance(cell, Cell) else escaped(cell)


def sheet_markdown(sheet: DisplayTable) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rule = line("---:" if at in sheet.numeric else "---" for at in range(len(sheet.header)))
    table = [
        line(map(escaped, sheet.header)),
        rule,
        *(line(map(_entry, row)) for row in sheet.rows),
    ]
    title = [f"#### {escaped(sheet.title)}"] * bool(sheet.title)
    return "\n\n".join([*title, "\n".join(table), *map(escaped, sheet.footer)])


def as_markdown(summary: Summary) -> str:
    blocks = [f"### {escaped(heading(summary))}", f"**{escaped(summary.conclusion)}**"]
    blocks += map(sheet_markdown, sheets(summary))
    for title, items in remarks(summary).items():
        blocks += [f"#### {title}", "\n".join(f"- {escaped(item)}" for item in items)]
    return "\n\n".join(blocks)
