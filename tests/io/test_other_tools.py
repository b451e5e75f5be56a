"""Predictions as other tools write them. Each is read rightly, or its cause is named."""

import bz2
import io
import json
import lzma
import shlex
import sqlite3
import zipfile

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics as sk

import steelyard as sy
from steelyard.cli import main

RNG = np.random.default_rng(4)
Y = np.arange(24) % 2
P = np.clip(0.3 * Y + 0.7 * RNG.random(24), 0.01, 0.99).round(2) + 0.001
GUESS, ID = (P >= 0.5) * 1, np.arange(24) + 500
CLASS, CHANCES = np.arange(24) % 3, RNG.dirichlet(np.ones(3), 24)
NAMES = np.array(["cod", "eel", "ray"])
WORDS = np.array(["no", "yes"])
AUC, RIGHT, LOSS = sk.roc_auc_score(Y, P), (Y == GUESS).mean(), sk.log_loss(CLASS, CHANCES)
ELEVEN = {f"prob_{at}": 1.0 * (np.arange(11) == at) for at in sorted(range(11), key=str)}


def csv(*, sep=",", header=True, **columns):
    return pd.DataFrame(columns).to_csv(index=False, sep=sep, header=header)


def by_class(matrix, pattern, names=NAMES):
    return {pattern.format(name): column for name, column in zip(names, matrix.T, strict=True)}


def lines(records):
    return "\n".join(json.dumps(each, default=lambda value: value.tolist()) for each in records)


def packed(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def zipped(stream):
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.csv", csv(y=Y, p=P))


def parquet(**columns):
    return packed(pl.DataFrame(columns).write_parquet)


VECTORS = [{"type": 1, "size": None, "indices": None, "values": [1 - p, p]} for p in P.tolist()]
RUN = {"a": {"x": 3.0, "y": 2.0, "z": 1.0}, "b": {"x": 3.0, "y": 2.0, "z": 1.0}}
RANKED = {"user": list("aaabbb"), "item": list("xyzxyz")}
WANTED = csv(user=["a", "b"], item=["x", "z"])
SCORED = "a --true y --score p -m roc_auc"
LABELLED = "a --true y --pred p -m accuracy"
PAIR = "a b --true y --pred y -m accuracy"

# The files a and b, the command's words, and the value or what must be said.
CASES = {
    "one header and no id": ([csv(y=Y), csv(y=GUESS)], PAIR, "scored against itself"),
    "one header, by row": ([csv(y=Y), csv(y=GUESS)], PAIR + " --align rows", RIGHT),
    "rows that differ in number": ([csv(y=Y), csv(y=GUESS[1:])], PAIR + " --align rows", "23"),
    "rows in another order": (
        [csv(n=ID, y=Y), csv(n=ID[::-1], y=GUESS)],
        PAIR + " --align rows",
        '"n"',
    ),
    "an unnamed index": (
        [csv(**{"": ID}, y=Y), csv(**{"": ID[::-1]}, y=GUESS[::-1])],
        PAIR + " --id ''",
        RIGHT,
    ),
    "a composite id": (
        [csv(i=ID // 5, j=ID % 5, y=Y), csv(i=ID // 5, j=ID % 5, y=GUESS)],
        PAIR + " --id i,j",
        RIGHT,
    ),
    "labels still to come": (
        [csv(i=ID[:9], y=Y[:9]), csv(i=ID, y=GUESS)],
        PAIR + " --id i",
        "--unmatched",
    ),
    "those dropped": (
        [csv(i=ID[:9], y=Y[:9]), csv(i=ID, y=GUESS)],
        PAIR + " --id i --unmatched drop",
        (Y == GUESS)[:9].mean(),
    ),
    "one-hot truth": (
        [
            csv(i=ID, **by_class(np.eye(3, dtype=int)[CLASS], "{}")),
            csv(i=ID, **by_class(CHANCES, "{}")),
        ],
        "a b --id i --true cod,eel,ray --score cod,eel,ray --task multiclass -m log_loss",
        LOSS,
    ),
    "no header": (
        [csv(y=Y, p=P, sep=" ", header=False)],
        "a --no-header --true 1 --score 2 -m roc_auc",
        AUC,
    ),
    "data taken for a header": (
        ["1,1\n" + csv(y=Y, p=1 - Y, header=False)],
        "a --true 0 --pred 1",
        "--no-header",
    ),
    "two bare columns": (
        [csv(y=Y, header=False), csv(p=P, header=False)],
        "a b --no-header --align rows --true 1 --score 1 -m roc_auc",
        AUC,
    ),
    "a dot for missing": ([csv(y=Y, p=P) + "1,.\n"], SCORED + " --na . --missing drop", AUC),
    "NA among words": ([csv(y=WORDS[Y], p=WORDS[GUESS]) + "NA,yes\n"], LABELLED, "--na"),
    "NA declared": (
        [csv(y=WORDS[Y], p=WORDS[GUESS]) + "NA,yes\n"],
        LABELLED + " --na NA --missing drop",
        RIGHT,
    ),
    "a confidence": (
        [csv(y=Y, g=GUESS, p=np.maximum(P, 1 - P))],
        SCORED + " --pred g",
        "confidence in",
    ),
    "the column of a word": (
        [csv(y=WORDS[Y], **{".pred_yes": P})],
        "a --true y --score .pred_yes -m roc_auc",
        AUC,
    ),
    "the column of the label 0": (
        [csv(y=Y, **{".pred_0": 1 - P})],
        "a --true y --score .pred_0 -m roc_auc",
        AUC,
    ),
    "columns in reverse": ([csv(y=Y, p1=P, p0=1 - P)], "a --true y --score p1,p0 -m roc_auc", AUC),
    "labels from 1": (
        [csv(y=CLASS + 1, **by_class(CHANCES, "p{}", "123"))],
        "a --true y --score p1,p2,p3 -m log_loss",
        LOSS,
    ),
    "columns sorted as text": (
        [csv(y=np.arange(11), **ELEVEN)],
        f"a --true y --score {','.join(ELEVEN)} -m accuracy",
        1.0,
    ),
    "a prefix and a suffix": (
        [csv(y=NAMES[CLASS], **by_class(CHANCES, "probability({})"))],
        "a --true y --score 'probability(ray),probability(cod),probability(eel)' -m log_loss",
        LOSS,
    ),
    "outliers as -1": ([csv(y=Y, p=1 - 2 * GUESS)], LABELLED, "only in the"),
    "numbered labels": (
        [csv(y=WORDS[Y], p=np.char.add("LABEL_", GUESS.astype(str)))],
        LABELLED,
        "only in the",
    ),
    "printed tensors": (
        [csv(y=[f"tensor({v})" for v in Y], p=[f"tensor({v}, device='cuda:0')" for v in GUESS])],
        LABELLED,
        "only in the",
    ),
    "printed lists": (
        [csv(y=[["a", "b"], ["c"]], p=[["a"], ["c", "b"]])],
        "a --true y --pred p --task multilabel -m f1_micro",
        2 / 3,
    ),
    "separated lists": (
        [csv(y=["a|b", "c"], p=["a", "c|b"])],
        "a --true y --pred p --list-separator '|' -m f1_micro",
        2 / 3,
    ),
    "best classes first": (
        [lines([{"y": 2, "p": [0, 2, 1]}, {"y": 1, "p": [0, 2, 1]}])],
        "a --true y --pred p -m top_k_accuracy@2",
        0.5,
    ),
    "a nested run": ([json.dumps(RUN), WANTED], "a --qrels b -m mrr", 2 / 3),
    "a run with ranks alone": (
        [csv(**RANKED, rank=[1, 2, 3] * 2), WANTED],
        "a --qrels b -m mrr",
        2 / 3,
    ),
    "three bare columns": (
        [csv(**RANKED, rank=[1, 2, 3] * 2, sep="\t", header=False), "a 0 x 1\nb 0 z 1\n"],
        "a --qrels b -m mrr",
        2 / 3,
    ),
    "a rank as a score": (
        [csv(**RANKED, rank=[1, 2, 3] * 2), WANTED],
        "a --qrels b --score rank -m mrr",
        "--rank",
    ),
    "a Spark vector": ([parquet(y=Y * 1.0, p=VECTORS)], SCORED, AUC),
    "classes as floats": (
        [parquet(y=CLASS * 1.0, p=CLASS[::-1] * 1.0)],
        "a --true y --pred p",
        "multiclass",
    ),
    "escaped quotes": (['t,y,p\n"a \\"b\\", c",1,1\n"5\\" wide, d",0,1\n'], LABELLED, 0.5),
    "bare quotes": (['t\ty\tp\n"open\t1\t1\nplain\t0\t1\nshut"\t0\t0\n'], LABELLED, 2 / 3),
    "nested fields": (
        [lines({"in": {"y": y}, "out": [p]} for y, p in zip(Y, P, strict=True))],
        "a --true in.y --score out.0 -m roc_auc",
        AUC,
    ),
    "a struct": (
        [parquet(y=Y, out=[{"p": p} for p in P.tolist()])],
        "a --true y --score out.p -m roc_auc",
        AUC,
    ),
    "objects by class": (
        [
            lines(
                {"y": y, "p": by_class(p, "{}")}
                for y, p in zip(NAMES[CLASS].tolist(), CHANCES, strict=True)
            )
        ],
        "a --true y --score p -m log_loss",
        LOSS,
    ),
    "records under a key": (
        [
            '{"about": {"v": 1}, "rows": '
            + pd.DataFrame({"y": Y, "p": P}).to_json(orient="records")
            + "}"
        ],
        SCORED,
        AUC,
    ),
    "JSON by columns": ([pd.DataFrame({"y": Y, "p": P}).to_json()], SCORED, AUC),
    "npz": (
        [packed(lambda into: np.savez(into, y=CLASS, p=CHANCES))],
        "a --true y --score p -m log_loss",
        LOSS,
    ),
    "zip": ([packed(zipped)], SCORED, AUC),
    "bzip2": ([bz2.compress(csv(y=Y, p=P).encode())], SCORED, AUC),
    "xz": ([lzma.compress(csv(y=Y, p=P).encode())], SCORED, AUC),
    "Stata": ([packed(pd.DataFrame({"y": Y, "p": P}).to_stata)], SCORED, "Stata"),
    "ARFF": (
        ["@relation r\n@attribute y numeric\n@attribute p numeric\n@data\n1,0.5\n"],
        SCORED,
        "ARFF",
    ),
    "settings": (
        [csv(y=Y, p=P), 'true = "y"\nscore = "p"\nmetric = ["roc_auc"]'],
        "a --config b",
        AUC,
    ),
    "a mistyped setting": ([csv(y=Y, p=P), 'scor = "p"'], "a --config b", "Did you mean score"),
    "worse than trivial": ([csv(y=Y, p=1 - P)], "a --true y --score p -m log_loss", "Worse than"),
}


@pytest.mark.parametrize("name", CASES)
def test_from_the_command_line(name, tmp_path, monkeypatch, capsys):
    contents, words, right = CASES[name]
    monkeypatch.chdir(tmp_path)
    for file, content in zip("ab", contents, strict=False):
        (tmp_path / file).write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(SystemExit) as end:
        main(["evaluate", *shlex.split(words), "--format", "json"])
    printed = capsys.readouterr()
    if isinstance(right, str):
        assert right in (
            printed.err if end.value.code else " ".join(json.loads(printed.out)["warnings"])
        )
    else:
        assert not end.value.code, printed.err
        assert json.loads(printed.out)["estimates"][0]["value"] == approx(right)


@pytest.mark.parametrize(
    ("truth", "predicted", "metric", "right"),
    [
        ([["x"], ["y", "z"]], [["w", "x"], ["z", "w", "y"]], "map@3", (1 / 2 + 5 / 6) / 2),
        ([[4], [5, 6]], [[3, 4], [6, 3, 5]], "map@3", (1 / 2 + 5 / 6) / 2),
        ([[4]], [[4, 4, 4]], "precision@3", 1 / 3),
        ([[4], [5]], [[], [5]], "recall@3", 1 / 2),
        ([["a", "b"], ["c"]], [["a"], ["c", "b"]], "f1_micro", 2 / 3),
    ],
)
def test_lists_from_python(truth, predicted, metric, right):
    assert sy.evaluate(y_true=truth, y_pred=predicted, metrics=metric)[metric] == approx(right)


def test_nested_dicts_arrow_streams_and_long_tables():
    assert sy.evaluate(RUN, qrels={"a": {"x": 1}, "b": {"z": 1}}, metrics="mrr")["mrr"] == approx(
        2 / 3
    )
    frame = pd.DataFrame({"i": ID, "y": Y, "p": P})
    assert sy.evaluate(duckdb.from_df(frame), "y", y_score="p")["roc_auc"] == approx(AUC)
    long = pd.concat([frame.assign(m="a"), frame.assign(m="b", p=1 - P)[::-1]])
    found = sy.compare(long, "y", y_score="p", id="i", model_column="m")["roc_auc"]
    assert found == approx({"a": AUC, "b": 1 - AUC})


def test_a_database_is_refused_by_name(tmp_path):
    database = sqlite3.connect(tmp_path / "rows.db")
    database.execute("create table rows (y, p)")
    database.close()
    with pytest.raises(sy.InputError, match="SQLite"):
        sy.evaluate(tmp_path / "rows.db", "y", "p")
