"""Novelty, explanations, and what is worth its price."""

import pickle

import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR, OneClassSVM

import rtbe
from rtbe.inputs._encoder import Encoder
from rtbe.inputs.decoding import decode
from rtbe.inputs.rows import Rows

from ..core.samples import clinic, clinic_steps, with_holes
from .simulation import classifier, draw, regressor

matplotlib.use("Agg")


@pytest.mark.parametrize(
    "source", [classifier(), regressor(), OneClassSVM(nu=0.3).fit(draw(300, 0)[0])], ids=str
)
def test_novelty_tells_other_units_from_ordinary_rows(source):
    model, X = rtbe.adapt(source), draw(1000, 1)[0]
    for fraction in 0, 0.3:
        ordinary, unscaled = (with_holes(rows, fraction) for rows in (X, 40 + 10 * X))
        assert np.mean(model.novelty(ordinary) > 0.99) < 0.03 and np.mean(model.novelty(unscaled) == 1) > 0.95
    rows = with_holes(X * np.linspace(0, 6, 1000)[:, np.newaxis])
    novelty = model.novelty(rows)
    assert_array_equal(model._predictor.is_far(rows), novelty == 1)
    assert_allclose([model.novelty([row])[0] for row in rows[::50]], novelty[::50])
    assert_allclose(list(map(model.novelty_one, np.tile(rows[::50], (3, 1)))), np.tile(novelty[::50], 3))
    assert model.novelty_one([None] * 4) == 1
    with pytest.raises(ValueError, match="column 1 is infinity"):
        model.novelty_one([0, np.inf, 0, 0])
    assert model.novelty([[None] * 4, [1e300, 0, 0, None]]).tolist() == [1, 1]


def test_novelty_is_a_share_of_the_held_out_rows():
    model = rtbe.adapt(classifier()).calibrate(draw(500, 1)[0])
    novelty = model.novelty(with_holes(draw(2000, 2)[0], 0.2))
    assert_allclose(np.quantile(novelty, [0.25, 0.5, 0.9]), [0.25, 0.5, 0.9], atol=0.06)


def test_new_rows_of_many_features_are_not_novel_for_being_new():
    rng, y = np.random.default_rng(0), np.arange(900) % 3
    X = rng.normal(size=(900, 60)) @ rng.normal(size=(60, 120)) + 3 * rng.normal(size=(3, 120))[y]
    model = rtbe.adapt(SVC().fit(X[:300], y[:300]))
    for fraction in 0, 0.5:
        assert np.mean(model.novelty(with_holes(X[300:], fraction)) > 0.99) < 0.03


def test_novelty_notices_readings_that_cannot_go_together():
    X = np.random.default_rng(0).normal(size=(400, 1)) + 0.1 * np.random.default_rng(1).normal(size=(400, 6))
    y = X[:, 0] > 0
    model = rtbe.adapt(GaussianNB().fit(X, y), data=(X, y))
    together, apart = model.novelty([[1.2] * 6, [1.2, -1.2] * 3])
    assert together < 0.9 and apart > 0.99


@pytest.mark.parametrize("strategy", ["auto", "rtbe", "mean"])
def test_an_empty_row_is_no_inlier(strategy):
    X = draw(300, 0)[0]
    model, rows = rtbe.adapt(OneClassSVM(nu=0.05).fit(X), strategy=strategy), [[None] * 4, [0.5, 1, 0, 0]] * 2
    assert model.predict(rows).tolist() == [-1, 1] * 2 and model.predict_one(rows[0]) == -1
    assert model.decision_function(rows)[0] < 0


@pytest.mark.parametrize(
    "step",
    [
        pre.PowerTransformer(),
        pre.PowerTransformer("box-cox"),
        pre.FunctionTransformer(np.log1p),
        clinic_steps(drop="first"),
    ],
    ids=lambda step: type(step).__name__,
)
def test_features_go_back_to_the_users_columns(step):
    X, y = clinic()
    X = X if hasattr(step, "transformers") else X[["age", "dose"]]
    inputs = rtbe.adapt(make_pipeline(step, SVC()).fit(X, y))._predictor.inputs
    numbers = Rows(X, inputs, encoder := Encoder(inputs)).numbers()
    assert_allclose(decode(encoder.features(numbers), inputs)[:, inputs.used], numbers[:, inputs.used])


@pytest.mark.parametrize("source", [SVC(), GaussianNB()], ids=str)
def test_ranges_hold_the_hidden_numbers_in_the_users_units(source):
    (X, y, _), fresh = draw(500, 0), 1000 + 50 * draw(150, 1)[0]
    data = (1000 + 50 * X, y)
    model = rtbe.adapt(make_pipeline(pre.StandardScaler(), source).fit(*data), data=data)
    guesses = [model.explain([None, *row[1:]]).guesses[0] for row in fresh]
    assert 0.82 < np.mean([g.low <= row[0] <= g.high for g, row in zip(guesses, fresh, strict=True)]) < 0.97
    assert np.corrcoef([guess.value for guess in guesses], fresh[:, 0])[0, 1] > 0.3


def test_an_explanation_is_readable_and_text_stays_text():
    X, y = clinic(300)
    X["pain"] = X.pain.map(lambda text: f"<b>${text}^$")
    model = rtbe.adapt(make_pipeline(clinic_steps(), SVC()).fit(X, y), costs={"dose": 12.5})
    row = dict(X.iloc[0]) | {"pain": None, "dose": None}
    found = model.explain(row)
    assert found.answer == model.answer_one(row) and set(found.guesses) == set(found.worth) == {
        "dose",
        "pain",
    }
    assert (
        set(found.guesses["pain"].shares) <= set(X.pain) and 0 < found.risk_from_holes <= found.answer["risk"]
    )
    assert f"The label is {found.answer['label']}" in repr(found) and "12.5" in repr(found)
    assert "&lt;b&gt;" in found._repr_html_() and "<b>" not in found._repr_html_()
    axes = found.plot()
    axes.figure.canvas.draw()
    assert_allclose([bar.get_width() for bar in axes.patches], 100 * np.array(list(found.worth.values())))
    whole = model.explain(X.iloc[0])
    assert (whole.guesses, whole.risk_from_holes) == ({}, 0) and "Nothing is missing" in repr(whole)
    assert "Beware" in repr(model.explain(dict.fromkeys(row)))


def test_a_confident_row_shows_what_its_label_rests_on():
    X = np.random.default_rng(0).normal(size=(400, 4))
    model = rtbe.adapt(SVC().fit(X, X[:, 2] - 0.4 * X[:, 0] > 0))
    found = model.explain([1.2, 0.0, 2.0, None])
    assert found.change == 0 and list(found.evidence) == [2, 0, 1]
    assert found.evidence[2] == (2.0, pytest.approx(model.predict_proba([[None, None, 2.0, None]])[0, 1]))
    assert found.evidence[0][1] < found.baseline < found.evidence[2][1]
    axes = found.plot()
    ends = [bar.get_x() + bar.get_width() for bar in axes.patches]
    assert_allclose(ends, [100 * chance for _, chance in found.evidence.values()])
    assert [text.get_text()[:17] for text in axes.texts] == ["missing, probably"]
    values = rtbe.adapt(SVR().fit(X, X[:, 1])).explain(X[0] + [0, 2, 0, 0])
    assert values.plot().get_yticklabels()[0].get_text().startswith("1 = ")


def test_explanations_of_values_and_outliers():
    row = [None, 1, 0, None]
    found = rtbe.adapt(regressor()).explain(row)
    assert found.change is None and found.worth[0] > found.worth[3] and "may have moved" in repr(found)
    assert "an inlier" in repr(rtbe.adapt(OneClassSVM(nu=0.1).fit(draw(300, 0)[0])).explain(row))


def twins(n_rows=600):
    """Columns a, a2 and a3 are one signal. b is another, and a little stronger. c is noise."""
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, n_rows))
    frame = pd.DataFrame({"a": a, "a2": a, "a3": a, "b": b, "c": c}) + 0.05 * rng.normal(size=(n_rows, 5))
    return frame, a + 1.4 * b


NOTHING_BUT_NOISE = {"a": None, "a2": None, "a3": None, "b": None, "c": 0.0}


def test_what_a_groups_columns_share_counts_once():
    X, value = twins()
    model = rtbe.adapt(SVR().fit(X, value), data=(X, value), groups={"as": ["a", "a2", "a3"]})
    assert model.next_features(NOTHING_BUT_NOISE) == ["b", "as"]
    assert model.explain(NOTHING_BUT_NOISE).worth["as"] == pytest.approx(1 / 3, abs=0.15)


@pytest.mark.parametrize("source", [SVR(), KNeighborsRegressor()], ids=str)
def test_a_column_is_worth_what_it_tells_of_other_holes(source):
    X, _ = twins()
    value = X.a + 0.5 * X.b  # each of the three that hold `a` moves the source by a third
    model = rtbe.adapt(source.fit(X, value), data=(X, None))
    assert model.next_features(NOTHING_BUT_NOISE)[-1] == "b"


@pytest.mark.parametrize("last", [Ridge(), KNeighborsRegressor()], ids=str)
@pytest.mark.parametrize(("weight", "order"), [(0.7, [0, 1]), (1.4, [1, 0])])
def test_a_one_hot_block_is_worth_the_variance_of_its_effect(last, weight, order):
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(4, size=800), rng.normal(size=(800, 2))]
    steps = make_column_transformer((pre.OneHotEncoder(sparse_output=False), [0]), remainder="passthrough")
    source = make_pipeline(steps, last).fit(X, 2 * (X[:, 0] % 2) + weight * X[:, 1])
    assert rtbe.adapt(source, data=(X, None)).next_features([None, None, 0]) == order


def test_prices_set_the_order_and_the_end():
    X, value = twins()
    source, groups = SVC().fit(X, value > 0), {"as": ["a", "a2", "a3"]}

    def priced(**costs):
        return pickle.loads(pickle.dumps(rtbe.adapt(source, data=(X, value > 0), groups=groups, costs=costs)))

    assert priced(a=1, b=1).next_features(NOTHING_BUT_NOISE) == ["b", "as"]
    assert priced(a=1, b=30).next_features(NOTHING_BUT_NOISE) == ["as", "b"]
    assert priced(a=900, b=30, **{"as": 1}).next_features(NOTHING_BUT_NOISE) == ["as", "b"]
    assert priced(a=1, b=30).next_features(NOTHING_BUT_NOISE, error_cost=40) == ["as"]
    assert priced(a=1, b=30).next_features(NOTHING_BUT_NOISE, error_cost=1) == []
    settled = {"a": 1, "a2": 1, "a3": 1, "b": 1, "c": None}
    assert priced(c=1).next_features(settled) == [] and rtbe.adapt(source).next_features(settled) == ["c"]


def test_a_hole_that_the_source_fills_itself_can_be_fetched():
    X, y, _ = draw(400, 0)
    source = make_pipeline(SimpleImputer(strategy="constant"), SVC()).fit(with_holes(X, 0.05), y)
    found = rtbe.adapt(source).explain([None, 0.5, 0, 0])
    assert found.guesses[0].low < found.guesses[0].high and found.worth[0] > 0.1


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ({"lab": 1}, "costs names the column 'lab'"),
        ({0: -1}, "0 or more"),
        ([1, 2], "must map"),
        ({0: "x"}, "must map"),
    ],
)
def test_bad_costs(costs, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rtbe.adapt(classifier(), costs=costs)


def test_what_to_fetch_is_in_the_order_of_the_figures_shown():
    X, y = load_wine(return_X_y=True)
    model = rtbe.adapt(make_pipeline(pre.StandardScaler(), SVC()).fit(X, y))
    for row in np.where(np.random.default_rng(0).random(X.shape) < 0.6, np.nan, X)[::9]:
        shares = list(model.explain(row).worth.values())
        assert shares == sorted(shares, reverse=True)
