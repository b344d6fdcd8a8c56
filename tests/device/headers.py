"""Exported headers, built for this computer and called through ctypes."""

import ctypes
import re
import shutil
import subprocess

import numpy as np
import pytest
from sklearn.datasets import make_classification

from tests.rounding import ESTIMATED

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wshadow", "-Wdouble-promotion", "-Wundef"]
DRIVER = """
#include "pump.h"
#include "pump.h"
static pump_workspace w;
void run(const pump_real *x, int n, double *answers, pump_real *risks, pump_real *scores) {
    for (int i = 0; i < n; i++) {
        answers[i] = (double)pump_predict(x + i * PUMP_N_COLUMNS, &w, risks ? risks + i : NULL);
        pump_decision_function(&w, scores + i * PUMP_N_DECISIONS);
    }
}
#if PUMP_IS_REGRESSION || PUMP_N_CLASSES
void answer(const pump_real *x, int n, double *answers, pump_real *doubts) {
    for (int i = 0; i < n; i++, x += PUMP_N_COLUMNS)
#if PUMP_IS_REGRESSION
        answers[i] = (double)pump_predict_std(x, &w, doubts + i);
#else
        answers[i] = pump_decide(x, &w, doubts + i);
#endif
}
#endif
int n_decisions(void) { return PUMP_N_DECISIONS; }
#if !PUMP_IS_REGRESSION
const char *label(int index) { return pump_label(index); }
#endif
#if PUMP_HAS_NAMES
const char *column_name(int column) { return pump_column_name(column); }
#endif
#if PUMP_HAS_TEXT
double category(int column, const char *text) { return (double)pump_category(column, text); }
#endif
"""


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {', '.join(programs)}")


class Compiled:
    """A model's header, checked as C++ and built as C."""

    def __init__(self, model, folder, dtype="float64", flags=(), **options):
        self.footprint = model.export_c(folder / "pump.h", **{"keep_rows": True} | options)
        (folder / "driver.c").write_text(DRIVER)
        for command in (
            ["g++", "-x", "c++", "-std=c++11", "-fsyntax-only", "driver.c"],
            ["gcc", "-std=c99", *flags, "-shared", "-fPIC", "driver.c", "-o", "pump.so", "-lm"],
        ):
            subprocess.run([*command, *STRICT], cwd=folder, check=True)
        self.library, self.dtype = ctypes.CDLL(str(folder / "pump.so")), dtype

    def run(self, rows, with_risks=True):
        rows = np.ascontiguousarray(rows, self.dtype)
        answers, risks = np.empty(len(rows)), np.empty(len(rows), self.dtype)
        scores = np.empty((len(rows), self.library.n_decisions()), self.dtype)
        self.library.run(
            rows.ctypes, len(rows), answers.ctypes, risks.ctypes if with_risks else None, scores.ctypes
        )
        return answers, risks, scores

    def answer(self, rows):
        """Class indices and risks, or values and their standard deviations."""
        rows = np.ascontiguousarray(rows, self.dtype)
        answers, doubts = np.empty(len(rows)), np.empty(len(rows), self.dtype)
        self.library.answer(rows.ctypes, len(rows), answers.ctypes, doubts.ctypes)
        return answers, doubts

    def text(self, function, index):
        getattr(self.library, function).restype = ctypes.c_char_p
        found = getattr(self.library, function)(index)
        return found and found.decode()

    def category(self, column, text):
        self.library.category.restype = ctypes.c_double
        return self.library.category(column, text.encode() if isinstance(text, str) else None)


def problem(n_classes):
    X, y = make_classification(260, 7, n_informative=5, n_classes=max(n_classes, 2), random_state=0)
    return 3 * X + 40, y if n_classes else X[:, 0] - X[:, 1] ** 2


def with_holes(X):
    """Runs of rows that share a mask, from the complete one to the empty one."""
    masks = np.random.default_rng(0).random((20, X.shape[1])) < np.linspace(0, 0.7, 20)[:, np.newaxis]
    masks[10] = True
    return np.where(np.repeat(masks, len(X) // 20, axis=0), np.nan, X)


def tolerance_for(model):
    return ESTIMATED if model.strategy in ("conditional", "average") else 1e-8


def assert_same(model, rows, found):
    answers, risks, scores = found
    tolerance = tolerance_for(model)
    np.testing.assert_allclose(
        scores, model.decision_function(rows).reshape(scores.shape), max(tolerance, 1e-7), tolerance
    )
    np.testing.assert_allclose(risks, model.mask_risk(rows), atol=tolerance)
    expected = model.predict(rows)
    if hasattr(model, "classes_"):
        np.testing.assert_array_equal(model.classes_[answers.astype(int)], expected)
    else:
        np.testing.assert_allclose(
            answers if expected.dtype == float else 2 * answers - 1, expected, atol=tolerance
        )


def assert_same_answers(model, rows, compiled, numbers=None):
    """Through every function of the header. `numbers` are the rows, where those hold text."""
    numbers = rows if numbers is None else numbers
    assert_same(model, rows, compiled.run(numbers))
    expected = model.answer(rows)
    if expected._fields[1] != "score":
        answers, doubts = compiled.answer(numbers)
        np.testing.assert_allclose(doubts, expected[1], rtol=0, atol=max(tolerance_for(model), 1e-6))
        np.testing.assert_array_equal(answers, compiled.run(numbers, with_risks=False)[0])


CORTEX_M4 = ["-std=c99", "-Os", "-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
EVERY_FUNCTION = """
#include "model.h"
model_workspace workspace;
void (*const functions[])(void) = {
    (void (*)(void))model_predict, (void (*)(void))model_decision_function,
#if MODEL_IS_REGRESSION
    (void (*)(void))model_predict_std,
#else
    (void (*)(void))model_label,
#endif
#if MODEL_N_CLASSES
    (void (*)(void))model_decide,
#endif
#if MODEL_HAS_NAMES
    (void (*)(void))model_column_name,
#endif
#if MODEL_HAS_TEXT
    (void (*)(void))model_category,
#endif
};
"""


def linked_sizes(folder):
    """The flash that model.h takes on a Cortex-M4 with all its functions, and the size of its workspace."""
    (folder / "all.c").write_text(EVERY_FUNCTION)
    link = ["--specs=nano.specs", "-nostartfiles", "-Wl,--gc-sections,--entry=0,-u,functions,-u,workspace"]
    subprocess.run(["arm-none-eabi-gcc", *CORTEX_M4, *link, "all.c", "-lm"], cwd=folder, check=True)
    sizes = subprocess.check_output(["arm-none-eabi-size", "a.out"], cwd=folder, text=True).split()
    symbols = subprocess.check_output(["arm-none-eabi-nm", "-S", "a.out"], cwd=folder, text=True)
    return int(sizes[6]) + int(sizes[7]), int(re.search(r"(\w+) B workspace", symbols)[1], 16)
