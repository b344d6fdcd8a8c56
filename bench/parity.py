"""`python -m bench.parity`: one SVM with `data=`, taken apart and called as a black box, with 50% missing."""

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import rtbe

from .conditional_cases import KERNELS, NAMES, case, random_masks
from .tables import print_table


def accuracies(name, kernel):
    svm, X_train, X, y_train, _ = tried = case(name, kernel)
    hidden = Pipeline([("hide", FunctionTransformer(np.positive).fit(X_train)), ("svm", svm)])
    rows, _ = tried.under(random_masks(X.shape[1], [0.5]))
    native, called = (
        tried.accuracy(rtbe.adapt(s, data=(X_train, y_train)).predict(rows)) for s in (svm, hidden)
    )
    return native, called, called - native


if __name__ == "__main__":
    for kernel in KERNELS:
        table = np.array([accuracies(name, kernel) for name in NAMES])
        rows = zip([*NAMES, "**mean**"], [*table, table.mean(axis=0)], strict=True)
        print_table(
            f"Percent right, {kernel}",
            ["", "taken apart", "called", "difference"],
            [[name, *(f"{value:.1f}" for value in values)] for name, values in rows],
        )
