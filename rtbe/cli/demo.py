"""Train on scikit-learn's digits, remove features, and compare the strategies."""

from __future__ import annotations

import time

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from .._runtime import _cpu
from ..adaptation import adapt
from ..options import STRATEGIES

FRACTIONS = (0.3, 0.5, 0.7)
N_MASKS = 3


def run_demo() -> None:
    """Print accuracy, risks and time per row for each strategy."""
    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X / 16, y, test_size=0.4, stratify=y, random_state=0)
    svm = SVC(C=10).fit(X_train, y_train)
    models = [adapt(svm, strategy=strategy) for strategy in STRATEGIES]
    print(f"An RBF SVM on digits: {len(svm.support_)} support vectors, {X.shape[1]} features, {_cpu.NAME}.")
    print(f"Accuracy on {len(y_test)} complete rows: {svm.score(X_test, y_test):.1%}")
    print(f"Means over {N_MASKS} random masks. Times are for a batch whose mask has been seen before.\n")
    print(f"{'missing':>7}  {'strategy':<12}{'accuracy':>9}{'mask risk':>11}{'us per row':>12}")
    rng = np.random.default_rng(0)
    for fraction in FRACTIONS:
        masks = [rng.permutation(X.shape[1]) < round(fraction * X.shape[1]) for _ in range(N_MASKS)]
        for model in models:
            results = []
            for missing in masks:
                rows = np.where(missing, np.nan, X_test)
                mask_risk = model.mask_risk(rows[:1])[0]
                start = time.perf_counter()
                labels = model.predict(rows)
                results.append(
                    (np.mean(labels == y_test), mask_risk, (time.perf_counter() - start) / len(rows))
                )
            accuracy, mask_risk, micros = np.mean(results, axis=0) * [1, 1, 1e6]
            print(f"{fraction:>7.0%}  {model.strategy:<12}{accuracy:>9.1%}{mask_risk:>11.2f}{micros:>12.1f}")
        print()
