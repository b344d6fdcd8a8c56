"""`python -m bench.jobs [PART ...]`: the clinic, score fusion, faces and land cover, as in the guides."""

import itertools

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import rtbe
from rtbe.evaluation import mret_area, random_masks

from .datasets import lfw_pairs, raw_split, read
from .harness import run
from .tables import print_table

CATEGORIES = ["sex", "cp", "fbs", "restecg", "exang", "slope", "thal"]
TRAINING_IMPOSTORS = 10_000


def clinic():
    heart = read("heart_disease")
    X, y, hospital = pd.DataFrame(heart["X"], columns=heart["feature_names"]), heart["y"], heart["hospital"]
    X[["chol", "trestbps"]] = X[["chol", "trestbps"]].replace(0, np.nan)
    X[CATEGORIES] = X[CATEGORIES].map(lambda code: f"type {code:.0f}", na_action="ignore")
    home, rows = hospital == 0, []
    for fill, C in itertools.product(("median", "mean"), (1, 10)):
        text = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
        numbers = make_pipeline(SimpleImputer(strategy=fill), StandardScaler())
        columns = make_column_transformer((text, CATEGORIES), remainder=numbers)
        pipeline = make_pipeline(columns, SVC(C=C)).fit(X[home], y[home])
        models = {strategy: rtbe.adapt(pipeline, strategy=strategy) for strategy in ("rtbe", "conditional")}
        scores = [
            100 * np.mean(model.predict(X[~home]) == y[~home]) for model in (pipeline, *models.values())
        ]
        rows.append(
            [f"{fill} fill, C={C}", *(f"{score:.1f}" for score in scores), f"{scores[2] - scores[0]:+.1f}"]
        )
    print_table(
        "Heart disease: accuracy in percent at the three other hospitals",
        ["pipeline", "its own imputer", "rtbe", "conditional", "gain"],
        rows,
    )


def fusion():
    scores = read("bssr1")
    X, y, rng = np.where(scores["X"] == -1, np.nan, scores["X"]), scores["y"], np.random.default_rng(0)
    enrolled = rng.permutation(scores["row_subject"].max() + 1) % 2 == 0
    sides = enrolled[scores["row_subject"]], enrolled[scores["col_subject"]]
    known, test = sides[0] & sides[1] & ~np.isnan(X).any(axis=1), ~sides[0] & ~sides[1]
    train = np.r_[
        np.flatnonzero(known & (y == 1)),
        rng.permutation(np.flatnonzero(known & (y == 0)))[:TRAINING_IMPOSTORS],
    ]
    pipeline = make_pipeline(StandardScaler(), SVC(C=10)).fit(X[train], y[train])
    held = {"data": (X[known], y[known]), "false_positive_rate": 0.001}
    masks = [np.array(mask) for mask in itertools.product([True, False], repeat=4)][:-1]

    def line(name, **options):
        model, rates = rtbe.adapt(pipeline, **options), {}
        for present in masks:
            accepted = model.predict(np.where(present, X[test], np.nan)) == 1
            rates[tuple(present)] = (
                100 * accepted[y[test] == 0].mean(),
                100 * (~accepted[y[test] == 1]).mean(),
            )
        worst = max(accepts for present, (accepts, _) in rates.items() if not all(present))
        both = [
            f"{rates[mask][0]:.3f} / {rates[mask][1]:.1f}"
            for mask in [(True,) * 4, (True, True, False, False)]
        ]
        return [name, *both, f"{worst:.3f}"]

    print_table(
        "Score fusion: false accepts / false rejects in percent",
        ["", "complete", "both fingers down", "worst false accepts of the 14 masks"],
        [
            line("default options"),
            line("`priors=[0.975, 0.025]`", priors=[0.975, 0.025]),
            line("`false_positive_rate=0.001`", **held),
            line('`strategy="rtbe"`', strategy="rtbe"),
            line('`strategy="rtbe", false_positive_rate=0.001`', strategy="rtbe", **held),
        ],
    )


def faces():
    X, y, fold = lfw_pairs()
    train, truth, rows = fold < 6, y[fold >= 6], []
    svm = SVC().fit(X[train], y[train])
    model = rtbe.adapt(svm)
    for share in 0, 0.2, 0.4, 0.6, 0.8:
        known = np.tile(random_masks(73, share, n_masks=1, n_rows=len(truth))[0], 2)
        scores = svm.decision_function(np.where(known, X[~train], X[train].mean(axis=0)))
        labels, risks = model.answer(np.where(known, X[~train], np.nan))
        both = (scores > 0, -abs(scores)), (labels, risks)
        figures = (
            [f"{100 * np.mean(own != truth):.1f}" for own, _ in both],
            [f"{100 * np.mean(own[truth == 0]):.0f}" for own, _ in both],
            [f"{mret_area(own != truth, doubts):.2f}" for own, doubts in both],
        )
        rows.append([f"{share:.0%}", *map(" / ".join, figures), f"{100 * risks.mean():.1f}"])
    print_table(
        f"Faces: mean fill / rtbe, on {len(truth):,} pairs",
        ["unknown", "errors (%)", "impostors accepted (%)", "MRET area", "rtbe's mean risk (%)"],
        rows,
    )


def land_cover():
    X, X_test, y, y_test = raw_split("satimage")
    bands = [np.arange(36) % 4 != band for band in range(4)]  # a row is nine pixels of four bands each

    def line(name, predict):
        accuracies = [100 * np.mean(predict(present) == y_test) for present in bands]
        return [name, *(f"{value:.1f}" for value in (*accuracies, np.mean(accuracies)))]

    def adapted(**options):
        model = rtbe.adapt(forest, data=(X, y), **options)
        return lambda present: model.predict(np.where(present, X_test, np.nan))

    forest = RandomForestClassifier(random_state=0).fit(X, y)
    print_table(
        f"Land cover, a forest that scores {100 * forest.score(X_test, y_test):.1f} on complete rows",
        ["dead band", "0", "1", "2", "3", "mean"],
        [
            line("mean fill", adapted(strategy="mean")),
            line("conditional", adapted()),
            line(
                "retrained", lambda present: clone(forest).fit(X[:, present], y).predict(X_test[:, present])
            ),
        ],
    )


if __name__ == "__main__":
    run(__doc__, clinic, fusion, faces, land_cover)
