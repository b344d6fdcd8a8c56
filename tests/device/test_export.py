import ctypes
import re
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, PowerTransformer, StandardScaler
from sklearn.svm import SVC, SVR, OneClassSVM

import rtbe
from rtbe.completion import method
from rtbe.export import header

from ..shapes import cases
from .headers import STRICT, Compiled, assert_same, assert_same_answers, needs, problem, with_holes

pytestmark = needs("gcc", "g++")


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


def adapted(case, dtype="float64", strategy="rtbe"):
    n_classes, estimator, options = CASES[case]
    X, y = problem(n_classes)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # probability=True
        source = make_pipeline(StandardScaler(), estimator).fit(X[:100], y[:100])
    if "data" in options:
        options = options | {"data": (X[100:160], y[100:160])}
    return rtbe.adapt(source, strategy=strategy, dtype=dtype, **options), with_holes(X[160:])


@pytest.mark.parametrize("case", CASES)
def test_c_answers_as_python_does(case, tmp_path):
    model, rows = adapted(case)
    assert_same_answers(model, rows, Compiled(model, tmp_path))


@pytest.mark.parametrize(
    ("case", "strategy"),
    [
        ("rbf", "conditional"),
        ("polynomial, class weights", "average"),
        ("data and priors", "conditional"),
        ("false positive rate", "conditional"),
        ("one class", "conditional"),
        ("one against the rest", "conditional"),
        ("Platt threshold", "conditional"),
        ("sigmoid calibration", "conditional"),
        ("no support vectors", "conditional"),
    ],
)
@pytest.mark.usefixtures("many_components")
def test_c_completes_rows_as_python_does(case, strategy, tmp_path):
    model, rows = adapted(case, strategy=strategy)
    assert_same_answers(model, rows, Compiled(model, tmp_path))


@pytest.mark.parametrize(("by_mean", "strategy"), [(False, "conditional"), (True, "average")])
def test_a_regression_goes_by_draws_or_by_its_mean_completion(by_mean, strategy, tmp_path, monkeypatch):
    monkeypatch.setattr(method, "TOLERATED_LOSS", np.inf if by_mean else -1)
    model, rows = adapted("regression", strategy=strategy)
    assert_same_answers(model, rows, Compiled(model, tmp_path))
    assert ("pump_normals[32]" in (tmp_path / "pump.h").read_text()) != by_mean


@pytest.mark.parametrize(
    ("steps", "task"),
    [
        ("StandardScaler(), PCA(4), Normalizer('l1'), SVC()", "classes"),
        ("Normalizer(), SVC()", "classes"),
        ("columns(StandardScaler(), OneHotEncoder()), LogisticRegression()", "frame"),
        ("columns(PCA(3), OneHotEncoder()), SVR()", "frame"),
        ("StandardScaler(), CalibratedClassifierCV(SVC(), cv=2)", "two"),
        ("StandardScaler(), BaggingClassifier(SVC(), max_features=0.7)", "two"),  # whose components tie
        ("StandardScaler(), VotingClassifier(named(SVC(), NuSVC(), LinearSVC()))", "classes"),
        ("StandardScaler(), Ridge()", "several values"),
        ("StandardScaler(), MultiOutputClassifier(SVC())", "several classes"),
    ],
)
@pytest.mark.usefixtures("many_components")
def test_maps_linear_models_and_ensembles(steps, task, tmp_path):
    model, X = rtbe.adapt(cases.fit(steps, task)), cases.halves(task)[1][0][:100]
    model = getattr(model, "outputs", [model])[0]
    compiled = Compiled(model, tmp_path, flags=["-O1"])  # these run for longer than they take to compile
    rows = numbers = X.mask(np.isnan(with_holes(np.zeros(X.shape)))) if task == "frame" else with_holes(X)
    if task == "frame":
        numbers = rows.assign(text=[compiled.category(8, text) for text in rows["text"]]).to_numpy()
    assert_same_answers(model, rows, compiled, numbers)


@pytest.mark.parametrize(("n_classes", "svm"), [(3, SVC()), (0, SVR()), (0, OneClassSVM())])
def test_sparse_support_vectors(n_classes, svm, tmp_path, monkeypatch):
    monkeypatch.setattr("rtbe.scorers.sparse.FEWEST_FEATURES", 0)
    monkeypatch.setattr("rtbe.scorers.sparse.FEWEST_VALUES", 0)
    X, y = problem(n_classes)
    X = np.pad(X - 40, ((0, 0), (0, 90)))
    model = rtbe.adapt(svm.fit(scipy.sparse.csr_matrix(X[:60]), y[:60]))
    assert "sparse" in repr(model)
    assert_same_answers(model, with_holes(X[160:]), Compiled(model, tmp_path))


def test_a_detectors_much_repeated_row_is_recognised(tmp_path):
    X = problem(0)[0]
    X[::3] = X[0]
    model = rtbe.adapt(make_pipeline(StandardScaler(), OneClassSVM(nu=0.8)).fit(X[:100]))
    assert_same_answers(model, with_holes(X[160:]), Compiled(model, tmp_path))
    assert "N_REPEATED (1)" in (tmp_path / "pump.h").read_text()


def test_a_calibrated_risk_is_corrected_for_each_mask(tmp_path):
    (plain, rows), (X, y) = adapted("linear", strategy="conditional"), problem(3)
    model = plain.calibrate(with_holes(X[100:160]), y[100:160])
    assert abs(model.risk(rows) - plain.risk(rows)).max() > 0.05
    assert_same_answers(model, rows, Compiled(model, tmp_path))


@pytest.mark.parametrize("case", ["rbf", "linear", "polynomial, class weights", "false positive rate"])
def test_float32_exports_with_float(case, tmp_path):
    model, rows = adapted(case, "float32")
    answers, risks, scores = Compiled(model, tmp_path, "float32").run(rows)
    own = re.sub("#include <.*>", "", (tmp_path / "pump.h").read_text())
    assert "double" not in subprocess.check_output(["gcc", "-E", "-"], input=own, text=True)
    np.testing.assert_allclose(scores, model.decision_function(rows).reshape(scores.shape), atol=1e-3)
    np.testing.assert_allclose(risks, model.mask_risk(rows), atol=1e-4)
    np.testing.assert_array_equal(answers, model.predict(rows))


@pytest.mark.parametrize("trained_in", ["float64", "float32"])
def test_a_columns_common_value_behind_pca_is_not_left_to_rounding(trained_in, tmp_path):
    X, y = problem(0)
    X[:, :3], X[:, 3] = X[:, :3].clip(40), 0
    source = make_pipeline(StandardScaler(), PCA(), SVR()).fit(X[:100].astype(trained_in), y[:100])
    model, rows = rtbe.adapt(source, dtype="float32"), with_holes(X[160:])
    np.testing.assert_allclose(model.answer(rows + 1e-9), model.answer(rows), atol=0.02)
    found = Compiled(model, tmp_path, "float32").answer(rows)
    np.testing.assert_allclose(found, model.answer(rows), atol=0.02)


def test_risk_can_be_asked_for_after_the_mask_was_seen_without_it(tmp_path):
    model, rows = adapted("rbf")
    compiled = Compiled(model, tmp_path)
    compiled.run(rows[70:71])
    compiled.run(rows[-1:], with_risks=False)
    assert model.mask_risk(rows[70:71]) != model.mask_risk(rows[-1:])
    assert_same(model, rows[-1:], compiled.run(rows[-1:]))


@pytest.mark.parametrize("strategy", ["conditional", "rtbe"])
def test_a_hole_that_the_source_has_learned_goes_to_its_imputer(strategy, tmp_path):
    X, y = problem(2)
    X[::4, 0] = np.nan
    source = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), SVC()).fit(X[:100], y[:100])
    model = rtbe.adapt(source, strategy=strategy, learned_missing=[0])
    assert_same_answers(model, with_holes(X[160:]), Compiled(model, tmp_path))


@pytest.mark.parametrize("kind", ["classes", "calibrated", "values"])
def test_a_hole_that_may_have_been_learned_is_read_both_ways(kind, tmp_path):
    X, y = problem(0 if kind == "values" else 2)
    X[::4, :2] = np.nan
    svm = SVR() if kind == "values" else SVC()
    source = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), svm).fit(X[:100], y[:100])
    held_out, rows = (X[100:160], y[100:160]), with_holes(X[160:])
    model, sure = rtbe.adapt(source), rtbe.adapt(source, learned_missing=[0, 1])
    assert (model.answer(rows)[1] > sure.answer(rows)[1] + 0.01).any()
    model = model.calibrate(*held_out) if kind == "calibrated" else model
    assert_same_answers(model, rows, Compiled(model, tmp_path))


def test_a_completed_column_is_not_indicated_as_missing(tmp_path):
    X, y = problem(2)
    X[(y == 1) & (X[:, 1] > 40), 0] = np.nan
    source = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), SVC()).fit(X[:100], y[:100])
    model = rtbe.adapt(source, learned_missing=False)
    assert_same_answers(model, with_holes(X[160:]), Compiled(model, tmp_path))


@pytest.mark.parametrize("strategy", ["conditional", "rtbe"])
def test_no_risk_is_0_and_a_far_row_gets_that_of_a_guess(strategy, tmp_path):
    X = np.random.default_rng(0).normal(size=(100, 3)) + 20 * (y := np.arange(100) % 2)[:, np.newaxis]
    model = rtbe.adapt(SVC(kernel="linear").fit(X, y), strategy=strategy, dtype="float32")
    rows = np.outer(np.geomspace(20, 2000, 40), [1, 1, 1])
    rows[::2, 0] = np.nan
    risks = Compiled(model, tmp_path, "float32").answer(rows)[1]
    np.testing.assert_allclose(risks, model.risk(rows), atol=1e-5)
    assert 0 < risks.min() < 0.01 and risks[-1] == pytest.approx(0.5, abs=0.1)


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


def test_the_manuals_c_example(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "c-export.md").read_text(encoding="utf-8")
    python, c = (re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1] for language in ("python", "c"))
    monkeypatch.chdir(tmp_path)
    exec(python, names := {})
    Path("use.c").write_text(c)
    subprocess.run(
        ["gcc", "-std=c99", *STRICT, "-shared", "-fPIC", "use.c", "-o", "use.so", "-lm"], check=True
    )
    rows, classify = (
        with_holes(names["X"][400:500]).astype("f4"),
        ctypes.CDLL(str(tmp_path / "use.so")).classify,
    )
    labels, risks = names["model"].answer(rows)
    assert [classify(row.ctypes) for row in rows] == np.where(risks > 0.1, -1, labels).tolist()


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


@needs("arm-none-eabi-gcc")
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

    refuses('strategy="conditional"', svm, strategy="mean")
    refuses("cannot start the header's C names", svm, name="2 pumps")
    huge = make_pipeline(MinMaxScaler(), SVC()).fit(X * 1e60, y)
    refuses(r"e\+61 \(in feature_shifts\) as a float", huge, dtype="float32")
    refuses("first NUL", SVC().fit(X, np.array(["a\0b", "c"])[y]))
    codes = make_pipeline(OneHotEncoder(), SVC()).fit(2**30 + y[:, np.newaxis], y)
    refuses("categories of column 0", codes, dtype="float32")
    (tmp_path / "model").write_text(
        "svm_type c_svc\nkernel_type linear\nnr_class 1\ntotal_sv 0\nrho\nlabel 1\nnr_sv 0\nSV\n"
    )
    refuses("one class", rtbe.read_model(tmp_path / "model", n_features=2))
    monkeypatch.setattr(header, "MAX_VALUES", 100)
    refuses("its limit is 100", svm)
