"""Complete rows, and holes that training had, get each library's own answers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC

import rtbe
from rtbe.model import predictor_of
from rtbe.sources.reading import read_source
from rtbe.sources.trees.forest import of_singles

from .models import assert_same, lgb, lightgbm, table, targets, xgb, xgboost

pytestmark = pytest.mark.usefixtures("hasty")
X, TOTAL = table()
FEW = {"n_estimators": 5, "random_state": 0}
FOREST = ensemble.RandomForestClassifier(**FEW)
HISTOGRAMS = ensemble.HistGradientBoostingClassifier(max_iter=6)
MODELS = [
    *(("two", xgb(objective=name)) for name in ("binary:logistic", "binary:hinge")),
    *(("three", xgb(objective=name)) for name in ("multi:softprob", "multi:softmax")),
    ("three", xgb(multi_strategy="multi_output_tree")),
    ("two", xgb(booster="dart", rate_drop=0.3)),
    ("three", xgb("RFClassifier")),
    ("value", xgb("Regressor", tree_method="exact", gamma=20)),
    ("value", xgb("Regressor", objective="reg:quantileerror", quantile_alpha=0.3)),
    *(("value", xgb("Regressor", objective=f"reg:{name}error")) for name in ("absolute", "pseudohuber")),
    *(
        ("positive", xgb("Regressor", objective=name))
        for name in ("reg:squaredlogerror", "count:poisson", "reg:gamma", "reg:tweedie", "survival:cox")
    ),
    *(("share", xgb("Regressor", objective=name)) for name in ("reg:logistic", "binary:logitraw")),
    ("two", lgb(sigmoid=0.7)),
    ("two", lgb(objective="cross_entropy")),
    ("two", lgb(boosting_type="dart")),
    ("three", lgb()),
    ("three", lgb(objective="multiclassova")),
    ("value", lgb("Regressor", boosting_type="rf", subsample=0.6, subsample_freq=1)),
    ("value", lgb("Regressor", reg_sqrt=True)),
    ("value", lgb("Regressor", min_child_samples=1000)),
    *(("value", lgb("Regressor", objective=name)) for name in ("l1", "huber", "fair", "quantile", "mape")),
    *(("positive", lgb("Regressor", objective=name)) for name in ("poisson", "gamma", "tweedie")),
    *(("share", lgb("Regressor", objective=name)) for name in ("cross_entropy", "cross_entropy_lambda")),
    *((kind, tree.DecisionTreeClassifier(random_state=0)) for kind in ("two", "three")),
    ("value", tree.ExtraTreeRegressor(random_state=0)),
    ("two", ensemble.RandomForestClassifier(4, random_state=0)),  # which has ties
    ("three", ensemble.ExtraTreesClassifier(min_samples_leaf=3, class_weight="balanced", **FEW)),
    ("value", ensemble.RandomForestRegressor(**FEW)),
    ("three", ensemble.BaggingClassifier(max_features=3, max_samples=5, **FEW)),
    ("two", ensemble.GradientBoostingClassifier(loss="exponential", **FEW)),
    ("three", ensemble.GradientBoostingClassifier(**FEW)),
    ("value", ensemble.GradientBoostingRegressor(loss="huber", init="zero", **FEW)),
    *((kind, HISTOGRAMS) for kind in ("two", "three")),
    ("positive", ensemble.HistGradientBoostingRegressor(loss="gamma", max_iter=6)),
    *(("value", ensemble.IsolationForest(max_features=n, contamination=0.1, **FEW)) for n in (1.0, 3)),
]


def on_thresholds(trees, seed=0):
    """Rows whose every value is a threshold, or a float64 or float32 next to one."""
    rng, rows = np.random.default_rng(seed), np.tile(X, (3, 1))
    for column, cuts in trees.feature_thresholds().items():
        singles = (cuts := np.r_[cuts, 0.0]).astype(np.float32)
        near = [np.nextafter(own, way) for own in (cuts, singles) for way in (own, own - 9, own + 9)]
        rows[:, column] = rng.choice(np.concatenate(near), len(rows))
    return rows


def learned(model):
    return [i for i, column in enumerate(predictor_of(model).inputs.columns) if column.learned]


@pytest.mark.parametrize(("kind", "estimator"), MODELS, ids=lambda value: str(value).partition("(")[0])
def test_every_kind_and_objective_on_its_thresholds(kind, estimator):
    source = clone(estimator).fit(X, targets(TOTAL, kind))
    read = read_source(source, None, None)
    assert_same(rtbe.adapt(read, strategy="mean"), source, np.r_[X, on_thresholds(read)])
    assert not read.inputs.learned.any()


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from(range(4)), st.floats(-20, 20))
def test_generated_models_at_any_scale(seed, library, power):
    rows, total = table(80, seed)
    rows[:, :2] *= 10**power
    kinds = xgb("Regressor"), lgb("Regressor", min_child_samples=2), ensemble.ExtraTreesRegressor(**FEW)
    source = clone((*kinds, ensemble.HistGradientBoostingRegressor(max_iter=4))[library]).fit(rows, total)
    tried = on_thresholds(read := read_source(source, None, None), seed)
    np.testing.assert_allclose(rtbe.adapt(read, strategy="mean").predict(tried), source.predict(tried), 1e-12)


@settings(derandomize=True)
@given(st.floats(-1e30, 1e30), st.booleans())
def test_a_float64_threshold_stands_for_a_float32_one(threshold, is_strict):
    last = of_singles(np.array([threshold]), is_strict)[0]
    for value, passes in (last, True), (np.nextafter(last, np.inf), False):
        single = float(np.float32(value))
        assert (single < threshold if is_strict else single <= threshold) == passes


@pytest.mark.parametrize("estimator", [xgb(), xgb(tree_method="exact"), lgb(), FOREST, HISTOGRAMS], ids=type)
def test_only_holes_that_training_had_stay_with_the_source(estimator):
    y = targets(TOTAL, "two")
    holed = X.copy()
    holed[(np.arange(len(X)) % 3 == 0) & (y == (X[:, 1] < 1)), 0] = np.nan
    source, logs = clone(estimator).fit(holed, y), np.where(np.arange(5) == 3, np.nan, holed)
    for data in None, (np.r_[holed, logs], None):
        model = rtbe.adapt(source, data=data)
        assert learned(model) == [0]
        assert_same(model, source, holed)
    assert_same(rtbe.adapt(source, learned_missing=[0, 3]), source, logs)
    assert not learned(rtbe.adapt(source, learned_missing=False))


@pytest.mark.parametrize(
    "estimator", [xgb(missing=-999), xgb(missing=0), lgb(zero_as_missing=True)], ids=type
)
def test_a_library_s_own_marker(estimator):
    y, marker = targets(TOTAL, "two"), getattr(estimator, "missing", 0)
    marked = X.copy()
    marked[(np.arange(len(X)) % 2 == 0) & (y == (X[:, 1] < 1)), 0] = marker
    source = clone(estimator).fit(marked, y)
    model = rtbe.adapt(source)
    assert_same(model, source, marked)
    assert_same(model, source, np.where((marked == marker) & (np.arange(5) == 0), np.nan, marked))


@pytest.mark.parametrize("estimator", [xgb(), lgb(), FOREST], ids=type)
@pytest.mark.parametrize("fitted_on", [np.asarray, sparse.csr_matrix])
def test_sparse_rows(estimator, fitted_on):
    rows = np.c_[X, X[:, 0] > 0] * (np.random.default_rng(0).random((len(X), 6)) < 0.6)
    source = clone(estimator).fit(fitted_on(rows), targets(TOTAL, "two"))
    model, stored = rtbe.adapt(source), sparse.csr_matrix(rows)
    stored.data[::7] = 0  # to XGBoost, a zero that is stored is a value
    assert_same(model, source, stored)
    assert_same(model, source, rows)
    assert [model.predict_one(row) for row in stored[:40]] == source.predict(stored[:40]).tolist()


def frame(holes=False):
    rng = np.random.default_rng(0)
    sites, sizes = rng.choice(list("abcdefg"), len(X)), rng.choice([5, 9, 70], len(X))
    total = TOTAL + 6 * np.isin(sites, list("adf")) - 6 * (sizes == 9)
    if holes:
        sites = np.where((total > 2) & (rng.random(len(X)) < 0.4), None, sites)
    columns = {"the x": X[:, 0], "site": pd.Categorical(sites), "size": pd.Categorical(sizes), "z": X[:, 1]}
    return pd.DataFrame(columns), targets(total, "two")


@pytest.mark.parametrize("estimator", [xgb(enable_categorical=True), lgb(), HISTOGRAMS], ids=type)
@pytest.mark.parametrize("holes", [False, True])
def test_categories_of_a_frame(estimator, holes):
    rows, y = frame(holes)
    source = clone(estimator).fit(rows, y)
    model = rtbe.adapt(source)
    assert_same(model, source, rows)
    assert learned(model) == [1] * holes
    assert "called" not in repr(rtbe.adapt(source, data=(rows, y)))
    unseen = rows.assign(site=pd.Categorical(["z"] * len(rows)))
    if isinstance(source, xgboost.XGBModel):
        with pytest.raises(xgboost.core.XGBoostError):
            source.predict(unseen)
        with pytest.raises(ValueError, match="unknown category 'z'"):
            model.predict(unseen)
    else:
        assert_same(model, source, unseen.assign(size=pd.Categorical([6] * len(rows))))


@pytest.mark.parametrize("library", range(3))
def test_categories_as_codes(library):
    rows, y = frame()
    codes = np.c_[X[:, :2], 3 * rows.site.cat.codes]
    source = (
        lambda: xgb(enable_categorical=True, feature_types=["q", "q", "c"]).fit(codes, y),
        lambda: lgb().fit(codes, y, categorical_feature=[2]),
        lambda: clone(HISTOGRAMS).set_params(categorical_features=[2]).fit(codes, y),
    )[library]()
    assert_same(rtbe.adapt(source), source, np.c_[X[:, :2], np.arange(len(X)) % 40 - 2])


def test_the_best_iteration(tmp_path):
    y, stop = targets(TOTAL, "three"), {"n_estimators": 60, "learning_rate": 0.9}
    extreme = xgb(early_stopping_rounds=5, **stop).fit(
        X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=0
    )
    held, callbacks = {"eval_X": X[200:], "eval_y": y[200:]}, [lightgbm.early_stopping(5, verbose=False)]
    light = lgb(**stop).fit(X[:200], y[:200], callbacks=callbacks, **held)
    assert extreme.best_iteration + 1 < extreme.get_booster().num_boosted_rounds()
    extreme.save_model(tmp_path / "model.ubj")
    for given_, source in (extreme, extreme), (tmp_path / "model.ubj", extreme), (light, light):
        assert_same(rtbe.adapt(given_), source, X)
    whole = extreme.get_booster()  # by itself it uses every tree
    np.testing.assert_allclose(rtbe.adapt(whole).predict_proba(X), whole.inplace_predict(X), atol=1e-6)


def encoded(encoder, last, **options):
    steps = make_column_transformer(
        (encoder, ["site", "size"]), (StandardScaler(), ["the x", "z"]), **options
    )
    return make_pipeline(steps, last)


ORDINAL = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
MEMBERS = [("x", xgb()), ("f", FOREST), ("l", make_pipeline(SimpleImputer(), LogisticRegression()))]


@pytest.mark.parametrize("holes", [False, True])
@pytest.mark.parametrize(
    "pipeline",
    [
        encoded(OneHotEncoder(handle_unknown="ignore"), xgb(), sparse_threshold=1),
        encoded(OneHotEncoder(handle_unknown="ignore"), xgb(), sparse_threshold=0),
        encoded(ORDINAL, lgb()),
        encoded(ORDINAL, clone(HISTOGRAMS).set_params(categorical_features=[0, 1])),
        encoded(OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), FOREST),
    ],
)
def test_behind_encoders(pipeline, holes):
    rows, y = frame(holes)
    rows = rows.astype({"site": object, "size": int})
    source = clone(pipeline).fit(rows, y)
    assert_same(rtbe.adapt(source), source, pd.concat([rows, rows.assign(site="z", size=6)]))


@pytest.mark.parametrize(
    ("kind", "estimator", "holes"),
    [
        ("two", make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), lgb()), True),
        ("three", make_pipeline(StandardScaler(), PCA(3), xgb()), False),
        ("three", ensemble.VotingClassifier(MEMBERS, voting="soft"), True),
        (
            "two",
            ensemble.VotingClassifier([*MEMBERS[:2], ("s", make_pipeline(StandardScaler(), SVC()))]),
            False,
        ),
        ("two", ensemble.StackingClassifier(MEMBERS, lgb(), cv=2), True),
        ("two", ensemble.BaggingClassifier(xgb(), 2, max_features=3, random_state=0), False),
        ("two", CalibratedClassifierCV(xgb(), cv=2), True),
        ("three", CalibratedClassifierCV(FOREST, cv=2, ensemble=False), False),
        ("three", OneVsRestClassifier(FOREST), False),
        ("two", FixedThresholdClassifier(FOREST, threshold=0.4), False),
        ("two", GridSearchCV(lgb(), {"max_depth": [2]}, cv=2), False),
        ("value", TransformedTargetRegressor(xgb("Regressor"), transformer=StandardScaler()), False),
    ],
    ids=lambda value: str(value).partition("(")[0],
)
def test_inside_other_models(kind, estimator, holes, tmp_path):
    rows = X - [0, 0, 1e6, 0, 0]
    rows[(np.arange(len(X)) % 3 == 0) & ((TOTAL > 0) == (X[:, 1] < 1)) & holes, 0] = np.nan
    source = clone(estimator).fit(rows, targets(TOTAL, kind))
    rtbe.adapt(source).save(tmp_path / "model.rtbe")
    assert_same(rtbe.load(tmp_path / "model.rtbe"), source, rows, 1e-5)
