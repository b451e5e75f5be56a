from pathlib import Path

import pytest

COMMANDS = [
    "evaluate {} --true y --score p",
    "compare {} --true y --score p --score q",
    "threshold {} --true y --score p --maximize f1",
    "gate {} --true y --score p --require 'f1 >= 0.5'",
]
GOOD = "y,p,q\n1,0.9,0.8\n0,0.2,0.3\n"


def assert_refused(ran, *words):
    assert (ran.status, ran.out) == (2, "")
    assert ran.err.startswith("steelyard: ")
    assert ran.err.count("\n") == 1
    for word in words:
        assert word in ran.err


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, ["no such file"]),
        ("", ["empty"]),
        ("y,p,q\n", ["no rows"]),
        (GOOD.replace("y,", "label,"), ['"y"', "label"]),
        (GOOD + "1,high,0.5\n", ["line 4", '"p"', "high"]),
        (GOOD + "1,,0.5\n", ["line 4", '"p"', "--missing drop"]),
    ],
    ids=["missing file", "empty file", "header alone", "unknown column", "bad cell", "empty cell"],
)
def test_a_bad_file_gives_one_message_and_status_2(steelyard, command, content, words):
    if content is not None:
        Path("t.csv").write_text(content)
    assert_refused(steelyard(command.format("t.csv")), "t.csv", *words)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("evaluate t.csv --score p", "--true"),
        ("evaluate t.csv --pred p", "--true"),
        ("evaluate absent.csv --true y,z --pred p,q", "no such file"),
        ("evaluate t.csv --true y --score p -m acuracy", "Did you mean accuracy"),
        ("evaluate t.csv --true y --score p --confidence 95", "--confidence"),
        ("evaluate t.csv --true y --score p --confidence high", "--confidence"),
        ("evaluate t.csv --true y --score p --method bootstrap", "--method"),
        ("evaluate t.csv --true y --score p --by country", "country"),
        ("compare t.csv --true y --score p", "two models"),
        ("compare t.csv --true y --score p --score p", "twice"),
        ("gate t.csv --true y --score p --require f1", "in quotes"),
        ("threshold t.csv --true y --score p", "--maximize"),
        ("evaluate t.csv --true y --true p --score p", "--true A,B"),
        ("evaluate t.csv --true y --score p --save results.csv", "--format"),
        ("evaluate t.csv --true y --score p --report page.pdf", ".html"),
        ("evaluate t.csv --true y --score p --order p", "--report"),
        ("evaluate t.csv --true y --score p --explain --format csv", "--explain"),
        ("evaluate t.csv --true y --score p -m f1 roc_auc", "repeat it"),
        ("threshold t.csv --true y --maximize f1", "--score"),
        ("threshold t.csv --true y --score p --cost-fp 1 --cost-fn amount", "amount"),
        ("explain acuracy", "Did you mean accuracy"),
        ("metrics --plugin absent.py", "absent.py"),
    ],
)
def test_a_bad_request_gives_one_message_in_the_command_lines_own_words(steelyard, line, words):
    Path("t.csv").write_text(GOOD)
    assert_refused(steelyard(line), words)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("\n1 / 0\n", ["line 2", "ZeroDivisionError"]),
        ("def (\n", ["line 1", "SyntaxError"]),
        ("import sys\nsys.exit(0)\n", ["line 2", "SystemExit"]),
    ],
)
def test_a_broken_plugin_is_named_with_its_line_and_passes_no_gate(steelyard, source, words):
    Path("t.csv").write_text(GOOD)
    Path("broken.py").write_text(source)
    ran = steelyard(COMMANDS[3].format("t.csv") + " --plugin broken.py")
    assert_refused(ran, "broken.py", *words)


@pytest.mark.parametrize("line", ["evaluate t.csv --nonsense", "weigh", "gate t.csv --true y"])
def test_bad_usage_gives_status_2(steelyard, line):
    ran = steelyard(line)
    assert (ran.status, ran.out) == (2, "")
    assert "for help" in ran.err
