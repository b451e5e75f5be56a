import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from steelyard.report.markdown import as_markdown, escaped

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def read(markdown):
    """The kinds of token that a parser finds, and the text of each block or cell."""
    blocks = PARSER.parse(markdown)
    spans = [block.children for block in blocks if block.type == "inline"]
    kinds = {token.type for tokens in (blocks, *spans) for token in tokens}
    return kinds, ["".join(token.content for token in span) for span in spans]


@settings(max_examples=300)
@given(st.text("\\`*_[]()<>|~$&!#+-.:=; a12猫", min_size=1, max_size=10).filter(str.strip))
@example("12. twelve")
@example("1) one")
@example("---")
def test_any_text_is_parsed_back_to_itself(text):
    plain = {"paragraph_open", "inline", "text", "paragraph_close"}
    assert read(escaped(text)) == (plain, [text.strip()])


def test_awkward_labels_each_fill_one_cell(awkward, awkward_result):
    kinds, texts = read(as_markdown(awkward_result._summary))
    assert set(awkward) <= set(texts)
    assert not kinds & {"html_inline", "html_block", "code_inline", "em_open", "link_open"}


@pytest.mark.parametrize("text", ["@team", "https://example.org", "www.example.org", ":smile:"])
def test_mentions_links_and_emoji_are_broken_up(text):
    assert text not in escaped(text).replace("\\:", "")


def test_metric_names_stay_readable_unrendered():
    assert escaped("roc_auc and ndcg@10") == "roc_auc and ndcg@10"
