"""Users' text in a figure: short enough to fit, never mathematics, and in a font that has it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cache

from matplotlib import font_manager
from matplotlib.text import Text
from rich.cells import cell_len

from steelyard.report.records import printable


def shortened(text: object, width: int) -> str:
    """The middle goes, as long names tend to differ at their ends."""
    whole = printable(str(text)) or '""'
    if cell_len(whole) <= width:
        return whole
    head, tail = whole[: width // 2], whole[-((width - 1) // 2) :]
    while cell_len(head + tail) >= width:
        head, tail = (head[:-1], tail) if cell_len(head) > cell_len(tail) else (head, tail[1:])
    return f"{head}…{tail}"


def distinct(texts: Iterable[object], width: int) -> list[str]:
    """Shortened, and numbered where that would make two alike."""
    names = [shortened(text, width) for text in texts]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} ({at + 1})" for at, name in enumerate(names)]


def make_literal(text: Text) -> None:
    text.set_parse_math(False)
    text.set_usetex(False)
    if not text.get_text().isascii():
        own = str(font_manager.findfont(text.get_fontproperties()))
        others = (_family_with(each) for each in text.get_text() if not _has(own, each))
        text.set_fontfamily([*text.get_fontfamily(), *dict.fromkeys(filter(None, others))])


def _has(path: str, character: str) -> bool:
    try:
        return character == "\n" or bool(font_manager.get_font(path).get_char_index(ord(character)))
    except (OSError, RuntimeError):
        # Matplotlib's list of fonts outlives the fonts.
        return False


@cache
def _family_with(character: str) -> str | None:
    def rank(font: font_manager.FontEntry) -> tuple[bool, ...]:
        name = font.name
        return "Last Resort" in name, "Sans" not in name, "Mono" in name, " SC" not in name

    upright = (
        font
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight in (400, "normal", "regular")
    )
    return next(
        (font.name for font in sorted(upright, key=rank) if _has(font.fname, character)), None
    )
