"""The page as headless Chromium lays it out."""

import html
import json
import os
import re
import shutil
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import steelyard as sy

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")
FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update",
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]  # fmt: skip
# A headless window cannot be as narrow as a phone, but a frame can. Paper is A4 less its margins.
WIDTHS = {"phone": 360, "desktop": 1200, "paper": 680}
REPORTS = ("binary", "multiclass", "regression", "ranking", "awkward")
MEASURE = """<script>
onload = () => {
  const found = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
    const box = element => element.getBoundingClientRect();
    const outside = text => {
      const own = box(text), plot = box(text.ownerSVGElement);
      return own.left < plot.left - 2 || own.right > plot.right + 2 || own.bottom > plot.bottom + 2;
    };
    found[frame.name] = {
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      scrolling: all(".scroll").filter(each => each.scrollWidth > each.clientWidth + 1).length,
      narrowestPlot: Math.min(...all("svg").map(plot => box(plot).width)),
      textOutside: all("svg text").filter(outside).map(text => text.textContent),
      loaded: frame.contentWindow.performance.getEntriesByType("resource").length,
      foreign: all("script, img").length,
      text: page.body.textContent,
    };
  }
  document.body.textContent = JSON.stringify(found);
};
</script>"""


def chromium(folder, *flags):
    command = [CHROMIUM, *FLAGS, f"--user-data-dir={folder / 'profile'}", *flags]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    return done.stdout


@contextmanager
def served(folder):
    """A browser lists what a page loads only over HTTP."""
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def folder(tmp_path_factory, root, awkward_result):
    data, folder = root / "examples" / "data", tmp_path_factory.mktemp("browser")
    results = (
        sy.compare(
            data / "cancer.csv", y_true="diagnosis", pos_label="malignant", by="size",
            y_score={"bayes": "bayes", "logistic": "logistic"},
        ),
        sy.evaluate(data / "digits.csv", y_true="digit", y_pred="bayes"),
        sy.evaluate(data / "diabetes.csv", y_true="progression", y_pred="forest", by="sex"),
        sy.evaluate(data / "search_learned.run", qrels=data / "search.qrels"),
        awkward_result,
    )  # fmt: skip
    for name, result in zip(REPORTS, results, strict=True):
        result.report(folder / f"{name}.html")
    return folder


@pytest.fixture(scope="module")
def seen(folder):
    """Each report at each width, all in one run of the browser."""
    frames = []
    for name in REPORTS:
        page = (folder / f"{name}.html").read_text("utf-8")
        # Without its policy, so that anything which the page would load does show.
        page = re.sub(r"<meta http-equiv.*", "", page)
        for medium, width in WIDTHS.items():
            shown = page.replace("@media print", "@media all") if medium == "paper" else page
            frames.append(
                f'<iframe name="{name} {medium}" width="{width}" srcdoc="{html.escape(shown)}">'
                "</iframe>"
            )
    (folder / "frames.html").write_text(
        f'<meta charset="utf-8">{MEASURE}<body>{"".join(frames)}', "utf-8"
    )
    with served(folder) as address:
        dom = chromium(folder, "--dump-dom", f"{address}/frames.html")
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.S)[1]))


@pytest.mark.parametrize("medium", WIDTHS)
@pytest.mark.parametrize("name", REPORTS)
def test_the_page_fits_its_width_with_whole_plots_and_loads_nothing(seen, name, medium):
    page = seen[f"{name} {medium}"]
    assert (page["overflow"], page["textOutside"], page["loaded"]) == (0, [], 0)
    assert page["narrowestPlot"] > 260


@pytest.mark.parametrize("name", REPORTS)
def test_no_table_runs_off_the_paper(seen, name):
    assert seen[f"{name} paper"]["scrolling"] == 0


def test_awkward_text_shows_as_text(seen, awkward):
    page = seen["awkward desktop"]
    assert all(text in page["text"] for text in awkward)
    assert page["foreign"] == 0


def test_a_comparison_prints_on_a_few_pages(folder):
    chromium(folder, f"--print-to-pdf={folder / 'out.pdf'}", (folder / "binary.html").as_uri())
    assert 3 <= len(re.findall(rb"/Type /Page\b", (folder / "out.pdf").read_bytes())) <= 8
