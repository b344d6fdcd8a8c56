"""The linear, composite and sparse scorers against scikit-learn, and what they are given to complete from."""

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.decomposition import PCA, SparsePCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Perceptron, RidgeClassifier, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, OneHotEncoder, PowerTransformer, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, OneClassSVM

import rtbe
from rtbe.model import predictor_of

from ..core.samples import KERNELS, blobs, with_holes
from ..core.test_sklearn_sources import FRESH, assert_same_answers


def scaled(*steps):
    return make_pipeline(StandardScaler(), *steps)


def source_of(model):
    return predictor_of(model).source


def made_rows(model):
    """The reference's, as rows that count alike."""
    reference = predictor_of(model).parts.knowledge.reference
    return reference.rows[reference.resampled(len(reference.rows))]


SOURCES = {
    "log loss": scaled(SGDClassifier("log_loss", random_state=0)),
    "no intercept": scaled(LinearSVC(fit_intercept=False)),
    "crammer_singer": scaled(LinearSVC(multi_class="crammer_singer", max_iter=10**5)),
    "perceptron": scaled(Perceptron()),
    "discriminant": scaled(LinearDiscriminantAnalysis()),
    "logistic against the rest": scaled(OneVsRestClassifier(LogisticRegression())),
    "calibrated against the rest": OneVsRestClassifier(CalibratedClassifierCV(SVC(), cv=2)),
    "pairs with their own steps": OneVsOneClassifier(scaled(PCA(3), SVC())),
    "maps in a row": scaled(PCA(5), Normalizer("max"), SparsePCA(3, random_state=0), SVC(kernel="poly")),
    "a calibrated bag": CalibratedClassifierCV(BaggingClassifier(SVC(), 3, random_state=0), cv=2),
    "a bag with repeated features": BaggingClassifier(SVC(), 4, bootstrap_features=True, random_state=0),
    "a bag of probabilities": scaled(BaggingClassifier(LogisticRegression(), 3, random_state=0)),
    "weighted votes": VotingClassifier(
        [
            ("clipped", make_pipeline(MinMaxScaler(clip=True), SVC())),
            ("gone", "drop"),
            ("bent", make_pipeline(PowerTransformer(), SVC(kernel="poly"))),
            ("linear", scaled(RidgeClassifier())),
        ],
        weights=[1, 9, 2, 1],
    ),
    "stacked labels": StackingClassifier(
        [("a", SVC()), ("b", SVC(kernel="linear"))], SVC(), stack_method="predict", passthrough=True, cv=2
    ),
}


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("name", SOURCES)
def test_own_answers_with_no_data(name, n_classes):
    X, y = blobs(n_classes)
    source = SOURCES[name].fit(X, np.array(list("dcba"))[y])
    if n_classes == 2 and name == "calibrated against the rest":
        assert_same_answers(source, data=(X, None))  # it is called
        return
    model = assert_same_answers(source)
    assert not source_of(model).runs_python
    assert np.mean(model.predict(with_holes(X, 0.1)) == source.predict(X)) > 0.8


def test_thresholds_and_targets_around_the_new_kinds():
    X, y = blobs(2)
    for inner in scaled(LogisticRegression()), CalibratedClassifierCV(SVC()), BaggingClassifier(SVC(), 3):
        assert_same_answers(FixedThresholdClassifier(inner, threshold=0.8).fit(X, y), data=(X, y))
    for inner in scaled(LinearSVR(max_iter=10**5)), scaled(PCA(3), SVR()):
        assert_same_answers(
            TransformedTargetRegressor(inner, transformer=StandardScaler()).fit(X, 50 * y + 900)
        )


def test_a_score_of_zero_goes_to_the_first_class():
    X, y = blobs(2)
    source = LinearSVC(fit_intercept=False).fit(X, y)
    assert (
        rtbe.adapt(source, data=(X, None)).predict_one(np.zeros(6))
        == source.predict(np.zeros((1, 6)))[0]
        == 0
    )


def test_a_step_that_only_looks_like_pca_is_found_out():
    class Bent(PCA):
        def _transform(self, *arguments, **options):
            return np.tanh(super()._transform(*arguments, **options))

    X, y = blobs()
    source = make_pipeline(Bent(3), SVC()).fit(X, y)
    with pytest.raises(ValueError, match=r"does not reproduce.*Bent.*data="):
        rtbe.adapt(source)
    assert_array_equal(rtbe.adapt(source, data=(X, y)).predict(FRESH), source.predict(FRESH))


@pytest.mark.parametrize("name", ["maps in a row", "weighted votes", "a bag of probabilities"])
def test_an_overflow_is_an_error_and_no_label(name):
    source = scaled(PCA(3), Normalizer(), SVC()) if name == "maps in a row" else SOURCES[name]
    model = rtbe.adapt(source.fit(*blobs()))
    with pytest.raises(ValueError, match=r"overflows|outside the range"):
        model.predict(np.full((1, 6), 1.7e308) * [1, -1, 1, 1, -1, 1])


@pytest.mark.parametrize("norm", ["l1", "l2", "max"])
def test_gradients_through_maps(norm):
    X, y = blobs()
    source = source_of(rtbe.adapt(scaled(PCA(4), Normalizer(norm), StandardScaler(), SVC()).fit(X, y)))
    rows, readouts, scorer = FRESH[:9], FRESH[10:19, :3], source.make_scorer("float64")
    changes = [scorer.scores(rows + step) - scorer.scores(rows - step) for step in 1e-6 * np.eye(6)]
    expected = np.einsum("fro,ro->rf", changes, readouts) / 2e-6
    assert_allclose(source.gradients(rows, readouts), expected, atol=1e-6)


def test_made_rows_have_the_covariance_that_pca_kept():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3)) @ rng.normal(size=(3, 8)) + 0.3 * rng.normal(size=(500, 8)) + 5
    source = make_pipeline(PCA(3, whiten=True), LinearSVC()).fit(X, X[:, 0] > 5)
    rows = made_rows(rtbe.adapt(source))
    assert_allclose(rows.mean(axis=0), X.mean(axis=0), atol=1e-9)
    assert_allclose(np.cov(rows.T), PCA(3).fit(X).get_covariance(), atol=0.08)


def test_made_rows_keep_flags_categories_and_moments():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(7, 3, 400), rng.random(400) < 0.1, rng.choice(3, 400, p=[0.7, 0.2, 0.1])]
    steps = make_column_transformer((OneHotEncoder(), [2]), remainder="passthrough", sparse_threshold=0)
    source = make_pipeline(steps, StandardScaler(), LinearSVC()).fit(X, X[:, 0] > 7)
    rows, real = made_rows(rtbe.adapt(source)), source[:-1].transform(X)
    assert_allclose([rows.mean(axis=0), rows.std(axis=0)], [real.mean(axis=0), real.std(axis=0)], atol=0.01)
    for made, own in zip(rows.T[[0, 1, 2, 4]], real.T[[0, 1, 2, 4]], strict=True):
        assert_allclose(np.unique(made), np.unique(own))


def test_rows_bring_down_a_linear_models_risk():
    """Alone, it must take the columns for independent, and so errs on the side of caution."""
    X, y = load_digits(return_X_y=True)
    source = scaled(LinearSVC(C=0.1)).fit(X[::2], y[::2])
    model, real = rtbe.adapt(source), source[0].transform(X[::2])
    labels, risks = model.answer(with_holes(X[1::2], 0.5))
    assert risks.mean() > np.mean(labels != y[1::2])
    labels, risks = rtbe.adapt(source, data=(X[::2], None)).answer(with_holes(X[1::2], 0.5))
    assert abs(risks.mean() - np.mean(labels != y[1::2])) < 0.1
    rows = made_rows(model)
    assert_allclose(rows.mean(axis=0), real.mean(axis=0), atol=0.01)


def test_independent_made_rows_add_no_noise_to_a_value():
    X = np.random.default_rng(0).normal(size=(600, 8))
    source, rows = scaled(LinearSVR(random_state=0)).fit(X, X.sum(axis=1)), with_holes(X, 0.3)
    gaps = rtbe.adapt(source).predict(rows) - source.predict(np.where(np.isnan(rows), X.mean(axis=0), rows))
    assert gaps.std() < 0.05


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_rare_categories_do_not_shift_a_value():
    rng = np.random.default_rng(1)
    X = rng.choice(6, (1000, 10), p=[0.85, *[0.03] * 5]).astype(float)
    y = (X > 0).sum(axis=1)
    source = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(), LinearSVR()).fit(X, y)
    rows = with_holes(X, 0.5)
    ours, own = (np.square(model.predict(rows) - y).mean() for model in (rtbe.adapt(source), source))
    assert ours < own


def test_a_linear_model_is_saved_in_little_room(tmp_path):
    X, y = load_breast_cancer(return_X_y=True)
    (model := rtbe.adapt(scaled(LinearSVC()).fit(X, y))).save(path := tmp_path / "model")
    assert path.stat().st_size < 200_000
    assert_array_equal(rtbe.load(path).risk(with_holes(X)), model.risk(with_holes(X)))


def test_behind_a_normalizer_a_long_tail_has_long_rows():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(800, 1)) * rng.lognormal(0, 0.3, (800, 5))
    source = scaled(Normalizer(), SVC()).fit(X, rng.random(800) < 0.5)
    made, real = made_rows(rtbe.adapt(source)), source[0].transform(X)
    assert scipy.stats.skew(made.sum(axis=1)) > 0.25 * scipy.stats.skew(real.sum(axis=1))
    assert_allclose(np.median(made, axis=0), np.median(real, axis=0), atol=0.12)


def test_a_detector_behind_a_map_knows_its_ordinary_rows():
    """Its support vectors alone are its oddest rows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3)) @ rng.normal(size=(3, 8)) + 0.3 * rng.normal(size=(3000, 8))
    source, fresh = scaled(PCA(3), OneClassSVM(nu=0.1)).fit(X[:1000]), X[1000:]
    model = rtbe.adapt(source)
    assert np.mean(model.novelty(fresh) > 0.95) < 0.05
    assert np.mean(model.novelty(4 * fresh) > 0.95) > 0.6
    assert abs(np.mean(model.predict(with_holes(fresh, 0.5)) < 0) - np.mean(source.predict(fresh) < 0)) < 0.04


@pytest.mark.filterwarnings("ignore:Duplicate values")
def test_scores_with_no_floor_do_not_end_all_alarms():
    """Beside a much repeated row, the local outlier factor is in the billions."""
    X = np.random.default_rng(0).lognormal(size=(400, 4)) * (np.arange(400) % 3 > 0)[:, np.newaxis]
    model = rtbe.adapt(LocalOutlierFactor(novelty=True).fit(X), data=(X, None))
    assert (model.predict(np.where(np.eye(4), np.nan, 1000.0)) == -1).all()


def test_the_refusal_names_the_columns_that_nothing_tells_of():
    X, y = blobs()
    steps = make_column_transformer((StandardScaler(), [0, 1, 2, 3]), remainder="passthrough")
    with pytest.raises(ValueError, match=r"usual values of 4, 5.*unlabelled rows will do"):
        rtbe.adapt(make_pipeline(steps, LinearSVC()).fit(X, y))


@pytest.mark.parametrize(
    "last", [make_pipeline(PCA(), SVC(C=10)), BaggingClassifier(SVC(C=10), 4, random_state=0)]
)
def test_support_vectors_along_a_boundary_do_no_harm(last):
    """Among them the features cancel each other, and completions that believed so would undo the evidence."""
    X = np.random.default_rng(0).normal(size=(2500, 8))
    y = X.sum(axis=1) > 0
    source = make_pipeline(SimpleImputer(), StandardScaler(), last).fit(X[:1000], y[:1000])
    rows = with_holes(X[1000:], 0.4)
    assert np.mean(rtbe.adapt(source).predict(rows) == y[1000:]) > source.score(rows, y[1000:]) - 0.025


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "last",
    [CalibratedClassifierCV(SVC()), VotingClassifier([("a", SVC(C=10)), ("b", SVC()), ("c", LinearSVC())])],
)
def test_a_long_tail_of_one_class_does_not_make_an_ensemble_favour_it(last, seed):
    rng = np.random.default_rng(seed)
    y, X = rng.random(1500) < 0.3, rng.standard_normal((1500, 5))
    X[:, 0] = 0.2 * X[:, 0] - y * rng.exponential(2, 1500)
    model = rtbe.adapt(make_pipeline(StandardScaler(), last).fit(X[:1000], y[:1000]))
    X[:, 0] = np.nan  # the other columns are noise, so the commoner class is the best answer
    assert model.predict(X[1000:]).mean() < 0.1


def test_a_normalizer_needs_no_units():
    X, y = blobs(n_features=10, n_rows=300)
    source = make_pipeline(Normalizer(), SVC()).fit(X, y)
    model, rows = rtbe.adapt(source), with_holes(X)
    assert_allclose(model.predict_proba(1e6 * rows), model.predict_proba(rows), atol=1e-9)
    assert np.mean(model.predict(1e6 * rows) == y) >= source.score(np.nan_to_num(rows), y) - 0.01


@pytest.fixture
def always_sparse(monkeypatch):
    monkeypatch.setattr("rtbe.scorers.sparse.FEWEST_FEATURES", 0)
    monkeypatch.setattr("rtbe.scorers.sparse.FEWEST_VALUES", 0)


def counts(n_classes, seed=0, width=300):
    rng = np.random.default_rng(seed)
    y, topics = np.arange(150) % n_classes, np.random.default_rng(0).dirichlet(np.full(width, 0.1), n_classes)
    return scipy.sparse.csr_matrix([rng.multinomial(12, topics[k]) / 4 for k in y]), y


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("kind", "n_classes"), [(SVC, 2), (SVC, 4), (SVR, 3), (OneClassSVM, 2)])
def test_sparse_svms(always_sparse, kind, n_classes, kernel):
    source = kind(kernel=kernel, gamma=0.3, coef0=0.2).fit(*counts(n_classes))
    model = assert_same_answers(source, counts(n_classes, seed=1)[0])
    assert "sparse support vectors" in repr(model)


def test_sparse_holes_are_the_average_over_donors(always_sparse):
    (X, y), (fresh, truth) = counts(3), counts(3, seed=1)
    source, rows = SVC(decision_function_shape="ovo").fit(X, y), with_holes(fresh.toarray(), 0.2)
    model = rtbe.adapt(source)
    completer, rule = predictor_of(model).parts.completer, predictor_of(model).engine.strategy
    completed = completer.draws(rows, completer.n_draws).transpose(1, 0, 2)
    assert_allclose(rule.observe(rows)[0], np.mean([source.decision_function(c) for c in completed], 0))
    assert np.mean(model.predict(rows) == truth) >= source.score(np.nan_to_num(rows), truth) - 0.02
    assert model.risk(rows).mean() > model.risk(fresh).mean()
    assert "sparse" not in repr(rtbe.adapt(source, strategy="rtbe"))


def documents(seed):
    """Most of a document's length is in rare terms that tell nothing, and the classes are unequal."""
    rng = np.random.default_rng(seed)
    y, topics = rng.choice(3, 300, p=[0.5, 0.25, 0.25]), np.random.default_rng(0).dirichlet([0.3] * 60, 3)
    rows = [np.r_[rng.multinomial(5, topics[k]), rng.multinomial(5, [1 / 900] * 900)] for k in y]
    return scipy.sparse.csr_matrix(Normalizer().transform(rows)), y


@pytest.mark.parametrize("room", [1 << 22, 1], ids=["many made rows", "few"])
@pytest.mark.parametrize("has_data", [False, True])
def test_other_documents_terms_do_not_drown_a_rows_own(always_sparse, monkeypatch, room, has_data):
    monkeypatch.setattr("rtbe.inputs.drawing.MOST_VALUES", room)
    (X, y), (fresh, truth) = documents(0), documents(1)
    source, rows = SVC(C=10, gamma=2).fit(X, y), with_holes(fresh.toarray(), 0.6)
    model = rtbe.adapt(source, data=(X, None) if has_data else None)
    assert np.mean(model.predict(rows) == truth) >= source.score(np.nan_to_num(rows), truth) - 0.02


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_sparse_svms_risk_is_that_of_its_dense_form(always_sparse, kernel):
    source, fresh = SVC(kernel=kernel, C=10).fit(*documents(0)), documents(1)[0]
    sparse, dense = rtbe.adapt(source), rtbe.adapt(source, strategy="rtbe")
    assert "sparse" in repr(sparse)
    assert_allclose(sparse.risk(fresh), dense.risk(fresh), atol=2e-3)


def test_sparse_svms_inside_wrappers(always_sparse):
    for source in OneVsRestClassifier(SVC()), CalibratedClassifierCV(SVC(), cv=2):
        assert source_of(assert_same_answers(source.fit(*counts(3)), counts(3, seed=1)[0])).is_sparse


def test_a_wide_svm_is_saved_in_little_room(tmp_path):
    X, y = counts(2)
    X.resize(150, 40_000)
    rtbe.adapt(source := SVC().fit(X, y)).save(tmp_path / "wide")
    assert (tmp_path / "wide").stat().st_size < 0.05 * 8 * np.prod(source.support_vectors_.shape)
    assert_allclose(rtbe.load(tmp_path / "wide").decision_function(X[:9]), source.decision_function(X[:9]))


@settings(max_examples=25)
@given(st.integers(1, 11), st.integers(1, 7), st.integers(0, 99))
def test_affine_against_numpy(n_features, n_outputs, seed):
    from rtbe.scorers._circuit import Affine

    rng = np.random.default_rng(seed)
    weights, biases = rng.normal(size=(n_outputs, n_features)), rng.normal(size=n_outputs)
    rows = rng.normal(size=(20, n_features)) * (rng.random((20, n_features)) < 0.4)
    assert_allclose(Affine(weights, biases, biases).scores(rows), rows @ weights.T + biases, atol=1e-12)
