from html.parser import HTMLParser

import pytest


class Page(HTMLParser):
    """The elements of a page, and its pieces of text, in order."""

    def __init__(self, html):
        super().__init__()
        self.html, self.elements, self.texts = html, [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts += [text.strip()] * bool(text.strip())

    def values(self, name, *tags):
        chosen = (each for tag, each in self.elements if not tags or tag in tags)
        return [each[name] for each in chosen if name in each]

    @property
    def plots(self):
        return self.values("aria-label", "svg")


@pytest.fixture(scope="session")
def parsed():
    return Page


@pytest.fixture
def page_of(tmp_path):
    def written(result):
        result.report(tmp_path / "report.html")
        return Page((tmp_path / "report.html").read_text("utf-8"))

    return written
