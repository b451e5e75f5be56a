"""Make the files in examples/data by training models on the data sets inside scikit-learn.

    python examples/make_data.py [FOLDER]

Every prediction is out of fold: the model that made it was not trained on that row.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

SEED = 0
FOLDS = KFold(5, shuffle=True, random_state=SEED)

QUERIES = 40
COLLECTION = 200
DEPTH = 20


def write_table(path, columns):
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))


def shorten(values, digits):
    """Significant digits, not decimals, so that a small probability does not become 0."""
    return [f"{value:.{digits}g}" for value in values]


def logistic():
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))


def cancer(folder):
    features, benign = datasets.load_breast_cancer(return_X_y=True)
    malignant = benign == 0
    radius = features[:, 0]

    def probability(model):
        both = cross_val_predict(model, features, malignant, cv=FOLDS, method="predict_proba")
        return shorten(both[:, 1], 4)

    columns = {
        "id": range(1, len(features) + 1),
        "diagnosis": np.where(malignant, "malignant", "benign"),
        "bayes": probability(GaussianNB()),
        "logistic": probability(logistic()),
        "size": np.array(["small", "medium", "large"])[np.digitize(radius, [13, 15])],
    }
    write_table(folder / "cancer.csv", columns)


def digits(folder):
    images, digit = datasets.load_digits(return_X_y=True)
    probabilities = cross_val_predict(logistic(), images, digit, cv=FOLDS, method="predict_proba")
    columns = {
        "digit": digit,
        "bayes": cross_val_predict(GaussianNB(), images, digit, cv=FOLDS),
        "logistic": probabilities.argmax(axis=1),
    }
    for label, column in enumerate(probabilities.T):
        columns[str(label)] = shorten(column.round(5), 5)
    write_table(folder / "digits.csv", columns)


def diabetes(folder):
    features, progression = datasets.load_diabetes(return_X_y=True, scaled=False)
    forest = RandomForestRegressor(200, min_samples_leaf=5, random_state=SEED)
    columns = {
        "progression": progression.astype(int),
        "linear": cross_val_predict(LinearRegression(), features, progression, cv=FOLDS).round(1),
        "forest": cross_val_predict(forest, features, progression, cv=FOLDS).round(1),
        # The data set codes sex as 1 and 2, and does not say which is which.
        "sex": features[:, 1].astype(int),
    }
    write_table(folder / "diabetes.csv", columns)


def search(folder):
    """Search a collection of images for those that show the same digit as a query image."""
    images, digit = datasets.load_digits(return_X_y=True)
    order = np.random.default_rng(SEED).permutation(len(images))
    queries, items, training = np.split(order, [QUERIES, QUERIES + COLLECTION])
    classifier = logistic().fit(images[training], digit[training])
    vectors = {"pixels": images, "learned": classifier.decision_function(images)}
    scores = {
        name: (1 - pairwise_distances(rows[queries], rows[items], metric="cosine")).round(4)
        for name, rows in vectors.items()
    }
    relevant = (digit[queries, None] == digit[items]).astype(int)
    best = {name: np.argsort(-rows, kind="stable")[:, :DEPTH] for name, rows in scores.items()}

    # As in TREC, the judgements cover what either system returned; here also all that is relevant.
    judged = relevant > 0
    for ranked in best.values():
        np.put_along_axis(judged, ranked, True, axis=1)
    row, column = np.nonzero(judged)
    query_ids = np.array([f"q{image}" for image in queries])
    item_ids = np.array([f"d{image}" for image in items])
    columns = {"query": query_ids[row], "item": item_ids[column], "relevance": relevant[judged]}
    judgements = zip(*columns.values(), strict=True)
    (folder / "search.qrels").write_text("".join(f"{q} 0 {d} {r}\n" for q, d, r in judgements))
    write_table(folder / "search.csv", columns | {name: scores[name][judged] for name in scores})

    for name, ranked in best.items():
        lines = (
            f"{query_ids[query]} Q0 {item_ids[item]} {rank} {scores[name][query, item]} {name}\n"
            for query, found in enumerate(ranked)
            for rank, item in enumerate(found, 1)
        )
        (folder / f"search_{name}.run").write_text("".join(lines))


def main(folder=Path(__file__).parent / "data"):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for make in (cancer, digits, diabetes, search):
        make(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
