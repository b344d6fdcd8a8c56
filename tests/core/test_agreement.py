"""On complete rows, the source's own answers or a refusal: never a third outcome."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import Phase, event, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing as pre
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import StackingClassifier
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier

import rtbe

from .samples import blobs
from .test_sklearn_sources import assert_same_answers

pytestmark = pytest.mark.filterwarnings("ignore")


def cautious(self, X):
    scores = self.decision_function(X)
    return self.classes_[(scores > 1) * 1 if scores.ndim == 1 else (scores - [1.5, 0, 0]).argmax(axis=1)]


class Cautious(SVC):
    predict = cautious


class CautiousPipeline(Pipeline):
    predict = cautious


class Harmless(SVC):
    def predict(self, X):
        return super().predict(X)


class Softened(SVC):
    def decision_function(self, X):
        return np.tanh(super().decision_function(X))


class Capped(pre.StandardScaler):
    def transform(self, X):
        return np.minimum(super().transform(X), 1)


class ZerosAreHoles(DecisionTreeClassifier):
    """As a booster does, it reads an entry that a sparse matrix lacks differently from a dense 0."""

    def predict_proba(self, X):
        return super().predict_proba(X if scipy.sparse.issparse(X) else np.where(X == 0, 9, X))


def as_text(X):
    return X.astype(str)


def table(form, n_rows, seed, n_classes):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % 7 % n_classes  # equal classes could tie exactly, and rounding would then decide
    counts = rng.poisson(1 + y[:, np.newaxis] * [1, 2, 0])
    frame = pd.DataFrame(counts, columns=list("abc"))
    return {
        "float64": counts + rng.random(counts.shape) * (counts > 0),
        "float32": (100 + 10 * counts + rng.random(counts.shape)).astype(np.float32),
        "whole": counts,
        "sparse": scipy.sparse.csr_matrix(counts * 1.0),
        "frame": frame.astype({"b": float, "c": bool}),
        "categories": frame.astype({"a": "category", "c": "Int64"}),
        "huge": frame.assign(a=frame.a + 2**60),
    }[form], np.array(["low", "mid", "top"])[y]


ONE_HOT = pre.OneHotEncoder(handle_unknown="ignore")
SPARSE_STEPS = [None, pre.MaxAbsScaler(), SimpleImputer(), TruncatedSVD(2, random_state=0), pre.Normalizer()]
DENSE_STEPS = [
    *(pre.StandardScaler(), Capped(), pre.PowerTransformer(), ONE_HOT, pre.FunctionTransformer(np.log1p)),
    make_pipeline(pre.StandardScaler(), pre.KBinsDiscretizer(4, strategy="uniform")),
    make_pipeline(pre.FunctionTransformer(as_text), ONE_HOT),
    make_union(pre.StandardScaler(), MissingIndicator(missing_values=0, features="all")),
    make_column_transformer((ONE_HOT, [0]), (pre.RobustScaler(), [1])),
]
FINALS = [SVC(), SVC(kernel="poly", decision_function_shape="ovo"), SVC(probability=True, random_state=0)]
FINALS += [Cautious(), Harmless(), Softened(), ZerosAreHoles(max_depth=4, random_state=0)]
WRAPPERS = [
    *[lambda inner: inner] * 3,
    lambda inner: GridSearchCV(inner, {}, cv=2),
    lambda inner: CalibratedClassifierCV(inner, cv=2),
    lambda inner: CalibratedClassifierCV(inner, cv=2, ensemble=False),
    lambda inner: StackingClassifier([("inner", inner)], cv=2),
    OneVsRestClassifier,
    OneVsOneClassifier,
]


@settings(max_examples=120, phases=[Phase.generate])  # shrinking a failure would take minutes
@given(st.data())
def test_generated_sources_agree_or_are_refused(data):
    def pick(choices):
        return choices[data.draw(st.integers(0, 2**16)) % len(choices)]

    form = pick(["float64", "float32", "whole", "sparse", "frame", "categories", "huge"])
    (X, y), (fresh, _) = (table(form, 60, seed, n) for n in [pick([2, 3])] for seed in (0, 1))
    steps = [("step", pick(SPARSE_STEPS + DENSE_STEPS * (form != "sparse"))), ("final", pick(FINALS))]
    source = pick(WRAPPERS)(clone(pick([Pipeline] * 5 + [CautiousPipeline])(steps)))
    if len(set(y)) == 2 and not pick(range(4)):
        source = FixedThresholdClassifier(source, threshold=0.3)
    try:
        source.fit(X, y)
        methods = [
            name for name in ("predict", "decision_function", "predict_proba") if hasattr(source, name)
        ]
        theirs = [getattr(source, name)(fresh) for name in methods]
    except (ValueError, TypeError, AttributeError):
        return event("scikit-learn refuses")
    before = pickle.dumps(source)
    try:
        model = rtbe.adapt(source, data=pick([None, (X, y), (X, y)]))
        ours = [getattr(model, name)(fresh) for name in methods]
    except ValueError:
        return event("refused")
    event("agrees")
    assert pickle.dumps(source) == before
    assert_array_equal(ours[0], theirs[0])
    for mine, own in zip(ours[1:], theirs[1:], strict=True):
        assert_allclose(mine, own, atol=5e-3 if form == "float32" else 1e-8)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (make_pipeline(pre.StandardScaler(), Cautious()), "labels of Cautious"),
        (CautiousPipeline([("a", pre.StandardScaler()), ("b", SVC())]), "labels of CautiousPipeline"),
        (Softened(), "scores of Softened"),
    ],
)
def test_a_subclass_is_refused_by_name_or_called(source, message):
    X, y = blobs(2)
    with pytest.raises(ValueError, match=f"{message}.*data="):
        rtbe.adapt(source.fit(X, y))
    assert_same_answers(source, data=(X, y))
    rows = np.where(np.arange(6) == 0, np.nan, X)
    filled = np.where(np.isnan(rows), X.mean(axis=0), X)
    assert_array_equal(rtbe.adapt(source, data=(X, y), strategy="mean").predict(rows), source.predict(filled))


def test_a_subclass_that_changes_nothing_is_taken_apart():
    assert_same_answers(Harmless().fit(*blobs()), strategy="rtbe")


def test_a_stock_svm_is_known_after_another_library_patches_its_name(monkeypatch):
    source = SVC().fit(*blobs())
    monkeypatch.setattr(svm, "SVC", Harmless)
    assert "support vectors" in repr(rtbe.adapt(source))


def test_probabilities_that_are_kept_elsewhere_are_noticed():
    class Elsewhere(SVC):
        def predict_proba(self, X):
            return np.eye(3)[self.predict(X)]

    with pytest.raises(ValueError, match="probabilities of Elsewhere"):
        rtbe.adapt(Elsewhere(probability=True).fit(*blobs()))


def test_a_step_that_loses_its_digits_in_float32_is_named():
    X = (100 + 10 * np.random.default_rng(0).gamma(4, 0.5, (300, 3))).astype(np.float32)
    y = X[:, 0] > np.median(X)
    source = make_pipeline(pre.PowerTransformer(), SVC()).fit(X, y)
    with pytest.raises(ValueError, match="the step PowerTransformer"):
        rtbe.adapt(source)
    assert_same_answers(source, X, data=(X, y))


def test_categories_that_a_float_cannot_tell_apart():
    X = pd.DataFrame({"id": 2**60 + np.arange(40) % 4})
    for data in None, (X, X.id % 2):
        with pytest.raises(ValueError, match=r"OneHotEncoder has categories past 2\^53"):
            rtbe.adapt(make_pipeline(pre.OneHotEncoder(), SVC()).fit(X, X.id % 2), data=data)


@pytest.mark.parametrize(
    "steps",
    [
        [pre.StandardScaler(), SimpleImputer(keep_empty_features=True, add_indicator=True)],
        [pre.MinMaxScaler(), SimpleImputer(strategy="constant", fill_value=3, keep_empty_features=True)],
        [make_column_transformer((ONE_HOT, [3]), remainder="passthrough")],
    ],
)
def test_a_column_that_was_empty_in_training(steps):
    X, y = blobs()
    assert_same_answers(clone(make_pipeline(*steps, SVC())).fit(np.where(np.arange(6) == 3, np.nan, X), y))


def test_a_flag_for_zero_leaves_zero_a_value():
    X, y = table("whole", 90, 0, 2)
    source = make_pipeline(make_union(pre.StandardScaler(), MissingIndicator(missing_values=0)), SVC())
    assert_same_answers(source.fit(X, y), X)


def test_a_target_in_a_column():
    X, y = blobs()
    source = TransformedTargetRegressor(SVR(), transformer=pre.StandardScaler()).fit(
        X, 1.0 * y[:, np.newaxis]
    )
    model = pickle.loads(pickle.dumps(rtbe.adapt(source)))
    assert_allclose(model.predict(X), source.predict(X), strict=True)


def test_a_tie_of_one_against_the_rest():
    source = OneVsRestClassifier(SVC(gamma=1)).fit(np.eye(3), [0, 1, 2])
    assert_same_answers(source, np.array([[0.0, 0, 0], [99, 99, 99]]))


def test_one_against_the_rest_limits_the_larger_labels_false_positives():
    X, y = blobs(2, 2, 400)
    model = rtbe.adapt(OneVsRestClassifier(SVC()).fit(X, y), data=(X, y), false_positive_rate=0.02)
    assert model.predict(X[y == 0]).mean() < 0.05


def test_a_tree_that_answers_by_its_own_code_is_called():
    (X, y), (fresh, _) = (table("whole", 60, seed, 3) for seed in (0, 1))
    source = make_pipeline(pre.FunctionTransformer(np.log1p), ZerosAreHoles(max_depth=4, random_state=0))
    with pytest.raises(ValueError, match="ZerosAreHoles answers by code of its own"):
        rtbe.adapt(source.fit(X, y))
    assert_allclose(rtbe.adapt(source, data=(X, None)).predict_proba(fresh), source.predict_proba(fresh))
