"""Where the source has learned what a hole means, it goes on answering for that hole."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PowerTransformer,
    StandardScaler,
)
from sklearn.svm import SVC

import rtbe
from rtbe import evaluation

RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=400)
EMPTY = (Y == 1) & (RNG.random(400) < 0.8)
FRAME = pd.DataFrame(
    {
        "kind": pd.Series(RNG.choice(["a", "b"], 400), dtype=object).mask(EMPTY),
        "area": np.where(EMPTY, np.nan, RNG.normal(10, 2, 400)),
        "x": RNG.normal(size=400) + Y,
    }
).assign(twin=lambda frame: frame.x + RNG.normal(size=400) / 10)


def constant(value):
    return SimpleImputer(strategy="constant", fill_value=value)


STEPS = {
    "a constant category": ("kind", make_pipeline(constant("missing"), OneHotEncoder())),
    "a NaN category": ("kind", OneHotEncoder(drop="first")),
    "a code for holes": ("kind", OrdinalEncoder(encoded_missing_value=-1)),
    "zero": ("area", make_pipeline(constant(0), MinMaxScaler(clip=True))),
    "a constant, then a curve": ("area", make_pipeline(constant(1), PowerTransformer("box-cox"))),
    "a constant after scaling": ("area", make_pipeline(StandardScaler(), constant(-2))),
    "an indicator": ("area", make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())),
    "a spike of medians": ("area", make_pipeline(SimpleImputer(strategy="median"), StandardScaler())),
}


def fitted(name, *last):
    column, step = STEPS[name]
    steps = make_column_transformer((step, [column]), (StandardScaler(), ["x", "twin"]))
    return column, make_pipeline(steps, *(last or [SVC()])).fit(FRAME, Y)


@pytest.mark.parametrize("name", STEPS)
def test_those_holes_get_the_sources_answer_and_others_are_completed(name, tmp_path):
    column, source = fitted(name)
    rtbe.adapt(source).save(tmp_path / "model.rtbe")
    model = rtbe.load(tmp_path / "model.rtbe")
    assert f"holes left to the source: {column!r}\n" in repr(model)
    assert_allclose(model.decision_function(FRAME), source.decision_function(FRAME), atol=1e-9)
    assert np.mean(model.predict(FRAME.assign(x=np.nan)) == source.predict(FRAME)) > 0.95
    row = FRAME[EMPTY].iloc[0].to_dict()
    assert model.predict_one(row) == source.predict(FRAME[EMPTY][:1])[0] and model.next_features(row) == [
        column
    ]
    for options in {"learned_missing": False}, {"strategy": "rtbe"}:
        assert "left to the source" not in repr(rtbe.adapt(source, **options))


@pytest.mark.parametrize("name", ["a constant category", "a NaN category", "zero", "an indicator"])
def test_through_the_callback(name):
    column, source = fitted(name, FunctionTransformer(np.positive), SVC())
    model = pickle.loads(pickle.dumps(rtbe.adapt(source, data=(FRAME, Y))))
    assert f"holes left to the source: {column!r}\n" in repr(model)
    assert_allclose(model.decision_function(FRAME), source.decision_function(FRAME), atol=1e-9)
    assert np.mean(model.predict(FRAME.assign(x=np.nan)) == source.predict(FRAME)) > 0.95


def test_a_booster_keeps_its_own_branch():
    X = FRAME[["area", "x", "twin"]]
    source = HistGradientBoostingClassifier(max_iter=10).fit(X, Y)
    model = rtbe.adapt(source, data=(X, Y))
    assert "holes left to the source: 'area'\n" in repr(model)
    assert_allclose(model.predict_proba(X), source.predict_proba(X))
    completing = rtbe.adapt(source, data=(X, Y), learned_missing=False)
    assert np.mean(completing.predict(X) == Y) < np.mean(model.predict(X) == Y) - 0.1


@pytest.mark.parametrize(
    "imputer", [constant(-9), SimpleImputer(), SimpleImputer(strategy="median")], ids=repr
)
def test_an_imputer_that_met_no_holes_has_learned_nothing_unless_the_user_says_so(imputer):
    X, rows = FRAME[["x", "twin"]], FRAME[["x", "twin"]].assign(x=np.nan)
    source = make_pipeline(imputer, SVC()).fit(X, Y)
    assert "left to the source" not in repr(rtbe.adapt(source))
    for strategy in "auto", "rtbe":
        model = rtbe.adapt(source, learned_missing=["x"], strategy=strategy)
        assert_allclose(model.decision_function(rows), source.decision_function(rows), atol=1e-9)


def test_data_tell_a_set_point_from_a_fill():
    """A flow is 10 exactly unless there is a fault, so its median stands out though it never had a hole."""
    X = FRAME[["x"]].assign(flow=np.where(Y == 0, 10, FRAME.x.to_numpy()[::-1] * 3 + 8))
    dead = X.assign(flow=np.nan)
    source = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), SVC()).fit(X, Y)
    mistaken = rtbe.adapt(source)
    assert "holes left to the source: 'flow'\n" in repr(mistaken)
    assert mistaken.risk(dead).mean() > 0.95 * rtbe.adapt(source, learned_missing=False).risk(dead).mean()
    for labels in Y, None:
        model = rtbe.adapt(source, data=(X, labels))
        answers, risks = model.answer(dead)
        assert "left to the source" not in repr(model)
        assert np.mean(answers == Y) > source.score(dead, Y) + 0.05
        assert risks.mean() == pytest.approx(np.mean(answers != Y), abs=0.05)
    assert "left to the source" in repr(rtbe.adapt(source, data=(X, Y), learned_missing=["flow"]))


@pytest.mark.parametrize("rows", [slice(None), ~EMPTY], ids=["as they are", "the complete ones"])
def test_data_do_not_hide_a_real_fill(rows):
    model = rtbe.adapt(fitted("a spike of medians")[1], data=(FRAME[rows], Y[rows]))
    assert "holes left to the source: 'area'\n" in repr(model)


def test_bad_choices_are_refused():
    X = FRAME[["x", "twin"]]
    for source in (
        SVC().fit(X, Y),
        make_pipeline(FunctionTransformer(np.positive), LogisticRegression()).fit(X, Y),
    ):
        with pytest.raises(ValueError, match=r"no value of its own for a hole in 'x'.*learned_missing"):
            rtbe.adapt(source, data=(X, Y), learned_missing=["x"])
    with pytest.raises(ValueError, match="learned_missing names the column 'y'"):
        rtbe.adapt(SVC().fit(X, Y), learned_missing=["y"])
    for choice in True, "x", None:
        with pytest.raises(TypeError, match="a list of columns"):
            rtbe.adapt(SVC().fit(X, Y), learned_missing=choice)
    with pytest.raises(ValueError, match=r"false_positive_rate.*learned_missing"):
        rtbe.adapt(fitted("zero")[1], data=(FRAME, Y), learned_missing=["area"], false_positive_rate=0.1)


def test_an_estimator_with_an_imputer_is_fitted_on_the_holes():
    source = fitted("zero")[1]
    estimator = rtbe.RTBEClassifier(source).fit(FRAME, Y)
    assert_array_equal(estimator.predict(FRAME), source.predict(FRAME))


@pytest.mark.parametrize("hidden", [False, True])
def test_the_report_says_where_the_sources_own_imputer_does_better(hidden, tmp_path):
    X = FRAME[["area", "x"]]
    steps = [FunctionTransformer(np.positive)] * hidden
    source = make_pipeline(constant(0), StandardScaler(), *steps, SVC()).fit(X, Y)
    model = rtbe.adapt(source, data=(X, Y), learned_missing=False)
    result = evaluation.sweep(model, X, Y, {"no x": [True, False]})
    assert_array_equal(result.outcomes("own").predicted, source.predict(X.assign(x=np.nan)))
    if not hidden:
        evaluation.report(model, X, Y, tmp_path / "report.html", n_masks=1)
        assert "own imputer has a better accuracy under “as given”" in (tmp_path / "report.html").read_text(
            "utf-8"
        )
