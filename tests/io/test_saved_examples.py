"""The example files, saved in other ways, through the command line."""

import gzip
import json
from pathlib import Path

import polars as pl
import pytest
from sklearn import metrics

from steelyard.cli import main

DATA = Path(__file__).parents[2] / "examples" / "data"


def _partitioned(frame, write):
    key = frame.columns[-1] if "size" in frame else "query"
    frame.write_parquet("parts", partition_by=key)
    write("", "parts/_SUCCESS")
    return "parts"


def _mixed(frame, write):
    write(frame[:100].select(frame.columns[::-1]).write_csv(), "parts/a.csv")
    frame[100:].write_ipc("parts/b.arrow")
    return "parts"


def _german(frame, write):
    text = frame.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
    return write(f"Vorhersagen für März\r\n\r\n{text};;;;\r\n".encode("cp1252"))


def _unicode_text(frame, write):
    text = frame.rename(lambda name: f" {name.upper()} ").write_csv(separator="\t")
    return write(text.encode("utf-16"), "p [1].txt")


def _indexed(frame, write):
    text = frame.with_row_index("").write_csv(quote_style="always", float_scientific=True)
    return write(gzip.compress(text.encode("utf-8-sig")))


FORMS = {
    "partitioned": _partitioned,
    "mixed": _mixed,
    "german": _german,
    "unicode text": _unicode_text,
    "indexed": _indexed,
    "json lines": lambda frame, write: write(frame.write_ndjson()),
    "json": lambda frame, write: write(frame.write_json()),
}
forms = pytest.mark.parametrize("save", FORMS.values(), ids=FORMS)


def example(name):
    frame = pl.read_csv(DATA / name, infer_schema_length=None)
    return frame.sample(fraction=1, shuffle=True, seed=1)


@pytest.fixture
def values(capsys):
    def values(command, files, flags):
        with pytest.raises(SystemExit) as stopped:
            main([command, *map(str, files), *flags.split(), "--format", "json"])
        printed = capsys.readouterr()
        assert stopped.value.code == 0, printed.err
        return [estimate["value"] for estimate in json.loads(printed.out)["estimates"]]

    return values


def auc(frame):
    return metrics.roc_auc_score(frame["diagnosis"] == "malignant", frame["logistic"])


AUC = "--true diagnosis --score logistic --pos-label malignant -m roc_auc"


@forms
def test_evaluate_gives_the_clean_files_slices(save, write, values):
    frame = example("cancer.csv")
    slices = frame.sort("size").partition_by("size")
    found = values("evaluate", [save(frame, write)], f"{AUC} --by size")
    assert found == pytest.approx([auc(frame), *map(auc, slices)])


@forms
def test_compare_joins_it_to_the_clean_file(save, write, values):
    frame = example("cancer.csv").with_columns(logistic="bayes")
    found = values("compare", [DATA / "cancer.csv", save(frame, write)], f"{AUC} --id id")
    assert found == pytest.approx([auc(example("cancer.csv")), auc(frame)])


@forms
def test_ranking_reads_it_as_a_long_table_and_as_a_run(save, write, values):
    frame = example("search.csv")
    # No scores tie, so that the oracle needs no rule for ties.
    frame = frame.with_columns(learned=pl.col("learned").rank("ordinal") / 4)
    expected = [
        metrics.average_precision_score(query["relevance"] > 0, query["learned"])
        for query in frame.partition_by("query")
    ]
    mean = pytest.approx([sum(expected) / len(expected)])
    saved, flags = [save(frame, write)], "--score learned -m map"
    assert values("evaluate", saved, f"{flags} --true relevance --query query --item item") == mean
    qrels = write((DATA / "search.qrels").read_bytes(), "qrels")
    assert values("evaluate", saved, f"{flags} --qrels {qrels}") == mean


@pytest.mark.parametrize("ids", ["[1, 3]", "[1 3]", "1 3", "1,3", "1;3", "(1, 3)", "{1, 3}"])
@pytest.mark.parametrize("task", ["", "--task topk"])
def test_a_cell_of_ids_is_the_truth_of_a_top_k_metric(ids, task, write, values):
    path = write(f'y,0,1,2,3\n"{ids}",0.1,0.2,0.3,0.4\n')
    assert values("evaluate", [path], f"--true y --score 0,1,2,3 -m recall@2 {task}") == [0.5]


@pytest.mark.parametrize("task", ["", "--task topk"])
def test_the_truth_of_a_top_k_metric_may_name_its_score_column(task, write, values):
    path = write("y,a,b,c\nc,0.2,0.3,0.5\na,0.2,0.3,0.5\n")
    assert values("evaluate", [path], f"--true y --score a,b,c -m recall@2 {task}") == [0.5]
