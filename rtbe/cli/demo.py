"""A first look, on the tables that come with scikit-learn."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from sklearn.datasets import load_digits, load_wine
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ..adaptation import adapt
from ..sources.reading import read_source

WINE = 21  # one that these holes make doubtful
NOT_MEASURED = ("alcohol", "color_intensity", "proline")
FRACTIONS = (0.0, 0.3, 0.5, 0.7)
N_MASKS = 5
LOW_RISK = 0.1


def run_demo() -> None:
    _one_wine()
    print()
    _many_digits()


def _one_wine() -> None:
    wines = load_wine()
    names, growers = wines.feature_names, np.array(["grower A", "grower B", "grower C"])[wines.target]
    X_train, X, y_train, y = train_test_split(wines.data, growers, random_state=0)
    source = read_source(make_pipeline(StandardScaler(), SVC()).fit(X_train, y_train), None, None)
    # A source that is fitted on a frame knows its names, but pandas may not be installed.
    columns = tuple(c._replace(name=name) for c, name in zip(source.inputs.columns, names, strict=True))
    model = adapt(replace(source, inputs=replace(source.inputs, columns=columns)))

    wine = dict(zip(names, X[WINE].tolist(), strict=True))
    row = wine | dict.fromkeys(NOT_MEASURED)
    print(f"An SVM tells who grew a wine from {len(names)} measurements.")
    print(f"A new wine arrives with {len(NOT_MEASURED)} of them missing.\n")
    print(f">>> model.answer_one(row)\n{model.answer_one(row)}\n")
    print(f">>> model.explain(row)\n{model.explain(row)}\n")
    print(f"It came from {y[WINE]}, and had", ", ".join(f"{n} {wine[n]:g}" for n in NOT_MEASURED) + ".")


def _many_digits() -> None:
    X, y = load_digits(return_X_y=True)
    X_train, X, y_train, y = train_test_split(X, y, test_size=0.4, stratify=y, random_state=0)
    svm = SVC(C=10).fit(X_train, y_train)
    model, means, random = adapt(svm), X_train.mean(axis=0), np.random.default_rng(0)
    print(f"Another SVM reads {len(y)} new handwritten digits, with pixels missing. These are the errors:\n")
    print(f"missing  mean fill  rtbe   its mean risk  where the risk is under {LOW_RISK:.0%}")
    truth = np.tile(y, N_MASKS)
    for fraction in FRACTIONS:
        masks = [random.permutation(X.shape[1]) >= fraction * X.shape[1] for _ in range(N_MASKS)]
        rows = np.concatenate([np.where(present, X, np.nan) for present in masks])
        filled = svm.predict(np.where(np.isnan(rows), means, rows))
        labels, risks = model.answer(rows)
        wrong, is_low = labels != truth, risks < LOW_RISK
        print(
            f"{fraction:<9.0%}{np.mean(filled != truth):<11.1%}{wrong.mean():<7.1%}{risks.mean():<15.1%}"
            f"{wrong[is_low].mean():.1%} (on {is_low.mean():.0%} of the rows)"
        )
