"""A figure as SVG that can sit in a page beside others."""

from __future__ import annotations

import io
import re
from xml.etree import ElementTree

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

_COORDINATES = ("d", "x", "y", "width", "height", "transform")
_FAMILY = re.compile(r"font-family: [^;]*(; )?")


def inline(figure: Figure, prefix: str) -> Markup:
    """A figure as SVG whose ids start with `prefix`. Its text stays text, in the page's font."""
    out = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(out, format="svg", transparent=True)
    root = ElementTree.fromstring(out.getvalue())
    ids: dict[str, str] = {}

    def renamed(reference: re.Match[str]) -> str:
        return "#" + ids.setdefault(reference[1], f"{prefix}-{len(ids)}")

    for element in root.iter():
        element.tag = _local(element.tag)
        element.attrib = {_local(name): value for name, value in element.items()}
        for name, value in element.items():
            if name in _COORDINATES:
                element.set(name, " ".join(re.sub(r"-?\d+\.\d+", _short, value).split()))
            elif name in ("href", "clip-path"):
                element.set(name, re.sub(r"#(\w+)", renamed, value))
            elif name == "style":
                element.set(name, _FAMILY.sub("", value))
    for element in list(root.iter()):
        if (old := element.attrib.pop("id", None)) in ids:
            element.set("id", ids[old])
        # A style element would reach the whole page.
        element[:] = [child for child in element if child.tag not in ("metadata", "style")]
        element.tail, element.text = None, element.text if element.tag == "text" else None
        _share_style(element)
    title = figure.axes[0].get_title("left")
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": title}
    return Markup(ElementTree.tostring(root, "unicode"))


def _local(name: str) -> str:
    """A name without its namespace, which SVG does not need inside HTML."""
    return name.rpartition("}")[2]


def _short(number: re.Match[str]) -> str:
    """Small numbers are the outlines of marks, where a tenth of a point would show."""
    value = float(number[0])
    return f"{round(value, 1 if abs(value) > 9 else 3):g}"


def _share_style(group: ElementTree.Element) -> None:
    """Matplotlib repeats the style on each of a plot's thousands of marks."""
    styles = {mark.get("style") if mark.tag == "use" else None for mark in group}
    if len(styles) == 1 and (style := styles.pop()) and "style" not in group.attrib:
        group.set("style", style)
        for mark in group:
            del mark.attrib["style"]
