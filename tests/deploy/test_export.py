import ctypes
import shutil
import subprocess
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, PowerTransformer, StandardScaler
from sklearn.svm import SVC, SVR, OneClassSVM

import rtbe
from rtbe.export import header

pytestmark = pytest.mark.skipif(not (shutil.which("gcc") and shutil.which("g++")), reason="no gcc and g++")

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


class Compiled:
    """A model's header, checked as C++ and built as C."""

    def __init__(self, model, folder, dtype="float64"):
        model.export_c(folder / "pump.h")
        (folder / "driver.c").write_text(DRIVER)
        for command in (
            ["g++", "-x", "c++", "-std=c++11", "-fsyntax-only", "driver.c"],
            ["gcc", "-std=c99", "-shared", "-fPIC", "driver.c", "-o", "pump.so", "-lm"],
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


def assert_same(model, rows, found):
    answers, risks, scores = found
    np.testing.assert_allclose(scores, model.decision_function(rows).reshape(scores.shape), atol=1e-8)
    np.testing.assert_allclose(risks, model.mask_risk(rows), atol=1e-8)
    expected = model.predict(rows)
    if hasattr(model, "classes_"):
        np.testing.assert_array_equal(model.classes_[answers.astype(int)], expected)
    else:
        np.testing.assert_allclose(
            answers if expected.dtype == float else 2 * answers - 1, expected, atol=1e-8
        )


def calibrated(method):
    return CalibratedClassifierCV(SVC(), method=method, ensemble=False, cv=2)


def thresholded(inner, threshold, **options):
    return FixedThresholdClassifier(inner, threshold=threshold, **options)


CASES = {
    "rbf": (2, SVC(C=10), {}),
    "linear": (3, SVC(kernel="linear", decision_function_shape="ovo"), {}),
    "polynomial, class weights": (4, SVC(kernel="poly", coef0=1, class_weight={0: 0.3, 2: 2.7}), {}),
    "sigmoid, absolute": (
        3,
        SVC(kernel="sigmoid", gamma=0.03, coef0=-0.2, class_weight={1: 1.37, 2: 0.71}),
        {"loss": "absolute"},
    ),
    "ties broken, squared": (4, SVC(break_ties=True, class_weight={2: 1.13}), {"loss": "squared"}),
    "data and priors": (3, SVC(), {"data": True, "priors": [0.7, 0.2, 0.1]}),
    "false positive rate": (2, SVC(), {"data": True, "false_positive_rate": 0.1}),
    "regression": (0, SVR(C=5), {}),
    "regression on data": (0, SVR(kernel="linear"), {"data": True, "loss": "absolute"}),
    "no support vectors": (0, SVR(epsilon=100), {}),
    "one class": (0, OneClassSVM(nu=0.3), {}),
    "one against the rest": (3, OneVsRestClassifier(SVC()), {}),
    "one against one": (3, OneVsOneClassifier(SVC()), {}),
    "score threshold": (2, thresholded(SVC(), 0.4, pos_label=0), {}),
    "Platt threshold": (2, thresholded(SVC(probability=True, random_state=0), 0.8), {}),
    "isotonic threshold": (2, thresholded(calibrated("isotonic"), 0.31), {}),
    "sigmoid calibration": (3, calibrated("sigmoid"), {}),
}
if tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 8):
    CASES["temperature"] = (3, calibrated("temperature"), {})
    CASES["temperature threshold"] = (2, thresholded(calibrated("temperature"), 0.8), {})


def adapted(case, dtype="float64"):
    n_classes, estimator, options = CASES[case]
    X, y = problem(n_classes)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # probability=True
        source = make_pipeline(StandardScaler(), estimator).fit(X[:100], y[:100])
    if "data" in options:
        options = options | {"data": (X[100:160], y[100:160])}
    return rtbe.adapt(source, strategy="rtbe", dtype=dtype, **options), with_holes(X[160:])


@pytest.mark.parametrize("case", CASES)
def test_c_answers_as_python_does(case, tmp_path):
    model, rows = adapted(case)
    assert_same(model, rows, Compiled(model, tmp_path).run(rows))


@pytest.mark.parametrize("case", ["rbf", "linear", "polynomial, class weights", "false positive rate"])
def test_float32_exports_with_float(case, tmp_path):
    model, rows = adapted(case, "float32")
    answers, risks, scores = Compiled(model, tmp_path, "float32").run(rows)
    assert "double" not in (tmp_path / "pump.h").read_text()
    np.testing.assert_allclose(scores, model.decision_function(rows).reshape(scores.shape), atol=1e-3)
    np.testing.assert_allclose(risks, model.mask_risk(rows), atol=1e-4)
    np.testing.assert_array_equal(answers, model.predict(rows))


def test_risk_can_be_asked_for_after_the_mask_was_seen_without_it(tmp_path):
    model, rows = adapted("rbf")
    compiled = Compiled(model, tmp_path)
    compiled.run(rows[70:71])
    compiled.run(rows[-1:], with_risks=False)
    assert model.mask_risk(rows[70:71]) != model.mask_risk(rows[-1:])
    assert_same(model, rows[-1:], compiled.run(rows[-1:]))


def test_a_mixed_pipeline_with_awkward_text(tmp_path):
    X, y = problem(3)
    labels = np.array(['*/ #error "x"', "line\nbreak??/", "model_é\\"])
    names = ['a"; //', "b\\", "ward", "grade", "e", "f", "g"]
    frame = pd.DataFrame(X, columns=names)
    frame["ward"] = np.array(["north", "north east", "süd*/"])[np.digitize(X[:, 2], [39, 42])]
    frame["grade"] = np.digitize(X[:, 3], [38, 41]) * 2.5
    frame.loc[::9, "e"] = np.nan
    steps = make_column_transformer(
        (PowerTransformer("box-cox"), [names[0]]),
        (make_pipeline(StandardScaler(), PowerTransformer()), [names[1]]),
        (OneHotEncoder(handle_unknown="ignore"), ["ward"]),
        (OneHotEncoder(drop="first"), ["grade"]),
        (make_pipeline(SimpleImputer(add_indicator=True), MinMaxScaler(clip=True)), ["e", "f"]),
    )
    source = make_pipeline(steps, SVC()).fit(frame[:60], labels[y[:60]])
    model = rtbe.adapt(source, strategy="rtbe", missing_values={"f": -9999, "ward": "none"})
    rows = frame[160:].mask(np.isnan(with_holes(X[160:]))).reset_index(drop=True)
    rows.loc[[1, 2], "ward"] = ["west", "none"]
    rows.loc[[3, 4], "f"] = [-9999, 500]
    compiled = Compiled(model, tmp_path)
    numbers = rows.assign(ward=[compiled.category(2, text) for text in rows["ward"]]).to_numpy()

    assert_same(model, rows, compiled.run(numbers))
    assert [compiled.text("label", i) for i in range(-1, 4)] == [None, *model.classes_, None]
    assert [compiled.text("column_name", i) for i in range(8)] == [*names, None]

    bad = np.tile(numbers[0], (4, 1))
    bad[0, 0], bad[1, 3], bad[2, 5] = -1, 7, np.inf  # outside Box-Cox, an unknown grade, infinity
    answers, risks, _ = compiled.run(bad)
    assert answers.tolist() == [-1, -1, -1, compiled.run(numbers[:1])[0][0]]
    assert np.isnan(risks).tolist() == [True, True, True, False]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_markers_match_in_the_headers_own_type(dtype, tmp_path):
    X, y = problem(2)
    markers = [-9999.9, -3.4e38, -3.4028235e38, -1.797e308]
    model = rtbe.adapt(SVC().fit(X, y), strategy="rtbe", dtype=dtype, missing_values=markers)
    rows, compiled = X[:4].copy(), Compiled(model, tmp_path, dtype)
    rows[:, 2] = np.nan
    expected = compiled.run(rows)[2]
    rows[:, 2] = markers
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(compiled.run(rows)[2], expected)


def test_an_overflow_is_no_label(tmp_path):
    model, _ = adapted("polynomial, class weights")
    assert Compiled(model, tmp_path).run(np.full((1, 7), 1e200))[0] == [-2]


def test_two_headers_share_a_file_and_two_files_share_a_header(tmp_path):
    adapted("rbf")[0].export_c(tmp_path / "first.h")
    adapted("regression", "float32")[0].export_c(tmp_path / "v1.2-final.h", name="second")
    (tmp_path / "other.c").write_text('#include "first.h"\nfirst_workspace shared;\n')
    (tmp_path / "main.c").write_text(
        '#include "first.h"\n#include "v1.2-final.h"\n'
        "int main(void) {\n"
        "    static first_workspace v;\n    static second_workspace w;\n"
        "    const double x[7] = {NAN};\n    const float y[7] = {NAN};\n    float risk;\n"
        "    return first_predict(x, &v, NULL) < 0 || isnan(second_predict(y, &w, &risk));\n}\n"
    )
    build = ["gcc", "-std=c99", "-O2", *STRICT, "main.c", "other.c", "-lm"]
    subprocess.run(build, cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 0
    refused = subprocess.run([*build, "-ffast-math"], cwd=tmp_path, capture_output=True, text=True)
    assert "compile without -ffast-math" in refused.stderr


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="no arm-none-eabi-gcc")
def test_on_cortex_m4_a_float32_model_calls_only_libm(tmp_path):
    adapted("rbf", "float32")[0].export_c(tmp_path / "pump.h")
    (tmp_path / "use.c").write_text(
        '#include "pump.h"\n'
        "int use(const float *x, pump_workspace *w, float *risk) { return pump_predict(x, w, risk); }\n"
    )
    target = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16", "-Os"]
    subprocess.run(
        ["arm-none-eabi-gcc", "-std=c99", *target, *STRICT, "-c", "use.c"], cwd=tmp_path, check=True
    )
    needed = subprocess.check_output(["arm-none-eabi-nm", "-uj", "use.o"], cwd=tmp_path, text=True)
    assert needed.split() == ["expf"]


def test_refusals_name_their_cause_and_keep_the_old_file(tmp_path, monkeypatch):
    X, y = problem(2)
    svm, path = SVC().fit(X, y), tmp_path / "pump.h"
    path.write_text("old")

    def refuses(cause, source, strategy="rtbe", name=None, **options):
        with pytest.raises(ValueError, match=cause):
            rtbe.adapt(source, strategy=strategy, **options).export_c(path, name=name)
        assert path.read_text() == "old"

    refuses('strategy="rtbe"', svm, strategy="mean")
    refuses("cannot start the header's C names", svm, name="2 pumps")
    huge = make_pipeline(MinMaxScaler(), SVC()).fit(X * 1e60, y)
    refuses(r"e\+61 \(in feature_shifts\) as a float", huge, dtype="float32")
    refuses("first NUL", SVC().fit(X, np.array(["a\0b", "c"])[y]))
    codes = make_pipeline(OneHotEncoder(), SVC()).fit(2**30 + y[:, np.newaxis], y)
    refuses("categories of column 0", codes, dtype="float32")
    (tmp_path / "model").write_text(
        "svm_type c_svc\nkernel_type linear\nnr_class 1\ntotal_sv 0\nrho\nlabel 1\nnr_sv 0\nSV\n"
    )
    refuses("one class", rtbe.read_libsvm(tmp_path / "model", n_features=2))
    machine = rtbe.adapt(svm, strategy="rtbe")._predictor.source
    refuses("'default' probabilities", replace(machine, rule=machine.rule._replace(kind="likeliest")))
    monkeypatch.setattr(header, "MAX_VALUES", 100)
    refuses("its limit is 100", svm)
