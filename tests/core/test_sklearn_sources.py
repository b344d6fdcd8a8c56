"""On complete rows, every accepted source's own answers."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import KernelPCA
from sklearn.feature_selection import RFE, RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import SVC, SVR, LinearSVC, NuSVC, NuSVR, OneClassSVM
from sklearn.utils.estimator_checks import parametrize_with_checks

import rtbe
from tests.rounding import ESTIMATED

from .samples import KERNELS, blobs, classifier, settings_for, with_holes

pytestmark = pytest.mark.filterwarnings("ignore:.*probability.*:FutureWarning")
FRESH = 2 * np.random.default_rng(1).normal(size=(300, 6))


def assert_same_answers(source, X=FRESH, **options):
    model = rtbe.adapt(source, **options)
    for adapted in model, pickle.loads(pickle.dumps(model)):
        theirs, ours = source.predict(X), adapted.predict(X)
        assert ours.dtype == theirs.dtype
        if hasattr(source, "classes_"):
            assert_array_equal(ours, theirs)
        else:
            assert_allclose(ours, theirs, atol=1e-9)
        for method in "decision_function", "predict_proba":
            if hasattr(source, method):
                assert_allclose(
                    getattr(adapted, method)(X), getattr(source, method)(X), atol=1e-9, strict=True
                )
    return model


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.parametrize(
    "options", [{}, {"decision_function_shape": "ovo"}, {"break_ties": True}, {"probability": True}]
)
@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_classifiers(kind, options, n_classes, kernel):
    assert_same_answers(kind(**settings_for(kernel, 6), **options).fit(*blobs(n_classes)))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("kind", [SVR, NuSVR, OneClassSVM])
def test_regressors_and_one_class(kind, kernel):
    source = kind(kernel=kernel).fit(*blobs())
    assert assert_same_answers(source).predict_one(FRESH[0]) == pytest.approx(source.predict(FRESH[:1])[0])


def test_tied_votes_are_really_covered():
    svm, _, _ = classifier(5, kernel="linear")
    assert (svm.predict(FRESH) != svm.decision_function(FRESH).argmax(axis=1)).any()


@pytest.mark.parametrize(
    "labels",
    [["b", "a"], [True, False], [2.0, -1.0], np.array(["x", "y"], object), np.array([7, 3], np.uint8)],
)
def test_label_types(labels):
    X, y = blobs(2)
    svm = SVC().fit(X, np.asarray(labels)[y])
    assert type(assert_same_answers(svm).predict_one(X[0])) is type(svm.predict(X[:1])[0])


def test_a_score_of_exactly_zero():
    X, y = [[-1.0], [1.0]], [0, 1]
    for source in SVC(kernel="linear"), OneVsRestClassifier(SVC(kernel="linear")):
        assert source.fit(X, y).decision_function([[0.0]]) == 0
        assert_same_answers(source, [[0.0]])
    one_class = OneClassSVM(kernel="linear").fit([[1.0], [1.0]])
    assert one_class.decision_function([[1.0]]) == 0
    assert assert_same_answers(one_class, [[1.0]]).predict_one([1.0]) == -1


@pytest.mark.parametrize("kind", [SVC, SVR])
def test_a_model_fitted_on_sparse_rows(kind):
    X, y = blobs()
    assert_same_answers(kind().fit(scipy.sparse.csr_matrix(X * (X > 0)), y))


def test_zero_sample_weights_do_not_shift_the_classes():
    X, y = blobs()
    keep = np.arange(len(y)) % 5 > 0
    weighted, plain = SVC(gamma=0.1).fit(X, y, keep), SVC(gamma=0.1).fit(X[keep], y[keep])
    scores = [rtbe.adapt(svm, strategy="rtbe").decision_function(with_holes(X)) for svm in (weighted, plain)]
    assert_allclose(*scores, atol=1e-9)
    with pytest.raises(ValueError, match="n_support_"):
        rtbe.adapt(SVC().fit(X, y, y != 1))


@pytest.mark.parametrize("strategy", rtbe.options.STRATEGIES)
def test_an_svr_without_support_vectors(strategy):
    svr = SVR(epsilon=100).fit(*blobs())
    model = assert_same_answers(svr, strategy=strategy)
    assert_allclose(model.predict(with_holes(FRESH)), svr.intercept_[0])
    assert model.mask_risk([[1, 2, 3, 4, 5, None]]) == 0


WRAPPED = {
    "search": lambda: GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1, 5]}, cv=2),
    "search inside": lambda: make_pipeline(StandardScaler(), GridSearchCV(SVC(), {"C": [1, 5]}, cv=2)),
    "rfe": lambda: RFE(SVC(kernel="linear"), n_features_to_select=3),
    "rfecv": lambda: RFECV(SVC(kernel="linear"), min_features_to_select=4),
    "rfecv in front": lambda: make_pipeline(RFECV(SVC(kernel="linear"), min_features_to_select=4), SVC()),
    "self-training": lambda: SelfTrainingClassifier(SVC(probability=True)),
    "rest": lambda: OneVsRestClassifier(SVC()),
    "rest, linear": lambda: OneVsRestClassifier(SVC(kernel="linear")),
    "rest, probabilities": lambda: OneVsRestClassifier(SVC(probability=True)),
    "rest, scaled inside": lambda: OneVsRestClassifier(make_pipeline(StandardScaler(), NuSVC(nu=0.2))),
    "pairs": lambda: make_pipeline(StandardScaler(), OneVsOneClassifier(SVC())),
    "sigmoid": lambda: CalibratedClassifierCV(make_pipeline(StandardScaler(), SVC()), ensemble=False),
    "isotonic": lambda: CalibratedClassifierCV(SVC(), method="isotonic", ensemble=False),
    "calibrated rest": lambda: CalibratedClassifierCV(OneVsRestClassifier(SVC()), ensemble=False),
}
if tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 8):
    WRAPPED["temperature"] = lambda: CalibratedClassifierCV(SVC(), method="temperature", ensemble=False)


@pytest.mark.filterwarnings("ignore:y contains no unlabeled")
@pytest.mark.parametrize("strategy", ["auto", "rtbe"])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("name", WRAPPED)
def test_wrappers(name, n_classes, strategy):
    X, y = blobs(n_classes)
    source = WRAPPED[name]().fit(X, y)
    model = assert_same_answers(FrozenEstimator(source), strategy=strategy)
    rows = with_holes(X, 0.15)
    assert np.mean(model.predict(rows) == y) > source.score(X, y) - 0.15
    labels, risks = zip(*map(model.decide, rows), strict=True)
    assert_array_equal(labels, model.predict(rows))
    assert_allclose(risks, model.risk(rows), atol=ESTIMATED)
    if not hasattr(source, "predict_proba"):  # its own are shown, but are not what the risk comes from
        assert_allclose(risks, 1 - model.predict_proba(rows)[np.arange(len(y)), labels], atol=ESTIMATED)


@pytest.mark.parametrize("kind", [OneVsRestClassifier, OneVsOneClassifier])
def test_each_svm_of_a_wrapper_is_adapted_as_it_would_be_alone(kind):
    source, present = kind(SVC()).fit(*blobs(4, n_rows=500)), np.arange(6) % 2 == 0
    alone = [rtbe.adapt(svm, strategy="rtbe").for_mask(present).bias[0] for svm in source.estimators_]
    assert_allclose(rtbe.adapt(source, strategy="rtbe").for_mask(present).bias, alone, atol=1e-10)


@pytest.mark.parametrize("pos_label", [None, 0, 1])
@pytest.mark.parametrize(
    ("inner", "method", "threshold"),
    [
        (SVC(), "auto", 0.7),
        (SVC(), "auto", "auto"),
        (SVC(probability=True), "auto", 0.9),
        (SVC(probability=True), "decision_function", -0.5),
        (CalibratedClassifierCV(SVC(), ensemble=False), "predict_proba", 0.1),
    ],
)
def test_fixed_thresholds(inner, method, threshold, pos_label):
    source = FixedThresholdClassifier(inner, threshold=threshold, pos_label=pos_label, response_method=method)
    assert_same_answers(source.fit(*blobs(2)))


@pytest.mark.parametrize("strategy", ["auto", "rtbe"])
def test_thresholds_hold_for_rows_with_holes(strategy):
    svm, X, y = classifier(2)
    rows = with_holes(FRESH)
    for source in (
        TunedThresholdClassifierCV(SVC(), scoring="f1", store_cv_results=True).fit(X, y),
        FixedThresholdClassifier(svm, threshold=0.6),
    ):
        model = assert_same_answers(source, strategy=strategy)
        threshold = getattr(source, "best_threshold_", 0.6)
        assert_array_equal(model.predict(rows), model.decision_function(rows) >= threshold)


def test_a_scaled_target():
    X, y = blobs()
    assert_same_answers(TransformedTargetRegressor(SVR(), transformer=StandardScaler()).fit(X, 50 * y + 900))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (make_pipeline(KernelPCA(2), SVC()), "KernelPCA acts.*Fit the model without it.*data="),
        (SVC(kernel=lambda a, b: a @ b.T), "callable kernel"),
        (LinearSVC(), "linear model of 6 features keeps no rows.*data=.*unlabelled rows will do"),
        (GridSearchCV(SVC(), {"C": [1]}, refit=False), "refit=True"),
        (TransformedTargetRegressor(SVR(), func=np.log1p, inverse_func=np.expm1), "regressor_"),
    ],
)
def test_refusals_name_the_cause(source, message):
    with pytest.raises(ValueError, match=message):
        rtbe.adapt(source.fit(*blobs()))


def test_other_refusals():
    svm, X, y = classifier()
    gram = X @ X.T
    for data in None, (gram, y):
        with pytest.raises(ValueError, match="precomputed"):
            rtbe.adapt(SVC(kernel="precomputed").fit(gram, y), data=data)
    for unfitted in SVC(), make_pipeline(StandardScaler(), SVC()), FixedThresholdClassifier(SVC()):
        with pytest.raises(ValueError, match="not fitted"):
            rtbe.adapt(unfitted)
    for wrong in None, 3, SVC:
        with pytest.raises(TypeError, match="source must be"):
            rtbe.adapt(wrong)
    stale = copy.deepcopy(svm)
    del stale._gamma
    with pytest.raises(ValueError, match="no _gamma"):
        rtbe.adapt(stale)
    svm.dual_coef_ = -svm.dual_coef_
    with pytest.raises(ValueError, match="does not reproduce"):
        rtbe.adapt(svm)


def test_the_source_is_untouched_and_not_shared():
    svm, X, _ = classifier()
    before, model = pickle.dumps(svm), rtbe.adapt(svm)
    scores = model.decision_function(with_holes(X))
    assert pickle.dumps(svm) == before
    svm.support_vectors_[:] = svm.classes_[:] = model.classes_[:] = 0
    assert_array_equal(copy.deepcopy(model).decision_function(with_holes(X)), scores)
    assert model.classes_.tolist() == [0, 1, 2]


@parametrize_with_checks([rtbe.RTBEClassifier(), rtbe.RTBEClassifier(SVC(kernel="linear"), strategy="rtbe")])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_estimator_takes_a_marked_hole_as_it_takes_nan():
    X, y = blobs()
    holed = with_holes(X)
    marked = rtbe.RTBEClassifier(missing_values=-99).fit(np.nan_to_num(holed, nan=-99), y)
    assert_allclose(marked.decision_function(X), rtbe.RTBEClassifier().fit(holed, y).decision_function(X))
    assert marked.score(X, y) > SVC().fit(X, y).score(X, y) - 0.05
