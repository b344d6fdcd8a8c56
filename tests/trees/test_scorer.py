"""The compiled walks, against each other and in a header."""

import signal
from dataclasses import replace

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV

import rtbe
from rtbe.model import predictor_of
from rtbe.sources.reading import read_source

from ..device.headers import Compiled, assert_same_answers, needs, with_holes
from .models import lgb, table, targets, xgb

pytestmark = pytest.mark.usefixtures("hasty")
X, TOTAL = table(200)
X[:, 2], X[:, 3] = X[:, 2] - 1e6, X[:, 3] % 5
X[(TOTAL > 0) & (np.arange(200) % 3 == 0), 0] = np.nan
FEW = {"n_estimators": 5, "random_state": 0}
REGRESSORS = [
    xgb("Regressor", n_estimators=70, enable_categorical=True, feature_types=list("qqqcq")),
    lgb("Regressor", objective="poisson", zero_as_missing=True),
    ensemble.HistGradientBoostingRegressor(max_iter=9, categorical_features=[3]),
    ensemble.RandomForestRegressor(**FEW),
]


@pytest.mark.parametrize("estimator", REGRESSORS, ids=type)
def test_draws_that_go_down_together_score_as_the_source_does(estimator):
    source = clone(estimator).fit(X, targets(TOTAL, "positive"))
    predictor = predictor_of(model := rtbe.adapt(source, learned_missing=False))
    rows, fitted = with_holes(X)[10:], predictor.parts.fitted
    assert predictor.parts.scorer.shares_work and fitted["weights"][0, 1] == 1 and not fitted["drift"].any()
    draws = predictor.parts.completer.draws(predictor.encoder.features(rows), int(fitted["n_draws"]))
    numbers = rtbe.inputs.decoding.decode(np.concatenate(draws), predictor.inputs)
    numbers[:, 3] = np.where(
        np.isnan(rows[:, 3]).repeat(draws.shape[1]), numbers[:, 3], rows[:, 3].repeat(draws.shape[1])
    )
    expected = source.predict(numbers).reshape(len(rows), -1).mean(axis=1)
    np.testing.assert_allclose(model.predict(rows), expected, 1e-5)


@pytest.mark.parametrize("kind", ["two", "three"])
def test_a_forest_s_classes_go_down_together_too(kind):
    source = ensemble.RandomForestClassifier(70, random_state=0).fit(X, targets(TOTAL, kind))
    predictor = predictor_of(model := rtbe.adapt(source, strategy="average", learned_missing=False))
    rows = with_holes(X)[10:100]
    draws = predictor.parts.completer.draws(
        predictor.encoder.features(rows), int(predictor.parts.fitted["n_draws"])
    )
    scores = predictor.parts.scorer.scores(np.concatenate(draws))
    logits = predictor.parts.decision.slope * predictor.source.margins(scores)
    shares = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).reshape(*draws.shape[:2], -1)
    np.testing.assert_allclose(model.risk(rows), 1 - shares.mean(axis=1).max(axis=1), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("children", 0, 0),
        ("children", 0, 10**6),
        ("tests", 0, 99),
        ("slots", 0, 99),
        ("thresholds", 0, np.nan),
        ("leaf_sums", 0, 1),
        ("roots", 0, -1),
        ("sets", 0, 2),
        ("leaves", 0, np.inf),
    ],
)
def test_a_table_that_would_lead_astray_is_refused(name, place, value):
    trees = read_source(clone(REGRESSORS[2]).fit(X, TOTAL + 9 * (X[:, 3] == 2)), None, None)
    damaged = getattr(trees, name).copy()
    damaged[place] = value
    with pytest.raises(ValueError, match="not valid"):
        replace(trees, **{name: damaged})


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer's signal")
def test_a_long_walk_can_be_interrupted():
    trees = read_source(clone(REGRESSORS[3]).fit(X, TOTAL), None, None)
    scorer = replace(trees, roots=np.resize(trees.roots, len(trees.children))).make_scorer("float64")
    rows, before = (
        np.zeros((10**6, scorer.n_features)),
        signal.signal(signal.SIGVTALRM, signal.default_int_handler),
    )
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        with pytest.raises(KeyboardInterrupt) as stop:
            scorer.scores(rows)
    finally:
        signal.signal(signal.SIGVTALRM, before)
    assert any("check_interrupt" in entry.name for entry in stop.traceback)


@needs("gcc", "g++")
@pytest.mark.parametrize(
    ("kind", "estimator"),
    [
        *(("positive", estimator) for estimator in REGRESSORS[1:3]),
        ("three", xgb()),
        ("two", ensemble.RandomForestClassifier(**FEW)),
        ("three", CalibratedClassifierCV(ensemble.RandomForestClassifier(**FEW), cv=2)),
        ("two", ensemble.IsolationForest(**FEW)),
    ],
)
def test_a_header_gives_the_same_answers(kind, estimator, tmp_path):
    model = rtbe.adapt(clone(estimator).fit(X, targets(TOTAL, kind)))
    rows = with_holes(X)
    if kind == "three":  # a complete row's sums are rounded to float32, and its draws' only in the header
        answers, risks = Compiled(model, tmp_path).answer(rows)
        np.testing.assert_array_equal(answers, model.predict(rows))
        np.testing.assert_allclose(risks, model.risk(rows), atol=1e-5)
    else:
        assert_same_answers(model, rows, Compiled(model, tmp_path))


@needs("gcc", "g++")
def test_a_float_header_keeps_xgboost_s_thresholds(tmp_path):
    source = xgb(n_estimators=30).fit(X, targets(TOTAL, "two"))
    compiled = Compiled(rtbe.adapt(source, dtype="float32"), tmp_path, "float32", rows=X)
    np.testing.assert_allclose(compiled.run(X)[2][:, 0], source.predict(X, output_margin=True), atol=1e-5)
