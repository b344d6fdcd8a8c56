"""Each kind of source under everything that is built on the engine: it works, or is refused by name."""

import json
from functools import cache

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.svm import SVC

import rtbe
from rtbe.storage import archive

from .test_table import cases, holed

KINDS = {
    "linear": ("StandardScaler(), LinearSVC()", "classes"),
    "linear values": ("StandardScaler(), LinearSVR()", "values"),
    "linear outliers": ("StandardScaler(with_mean=False), SGDOneClassSVM()", "outliers"),
    "map": ("StandardScaler(), PCA(4), SVC()", "classes"),
    "map values": ("columns(PCA(3), OneHotEncoder()), SVR()", "frame"),
    "unitless": ("Normalizer(), SVC()", "classes"),
    "calibrated": ("StandardScaler(), CalibratedClassifierCV(SVC())", "two"),
    "bag": ("StandardScaler(), BaggingClassifier(SVC(), 3)", "classes"),
    "text": ("columns(StandardScaler(), TfidfVectorizer()), LinearSVC()", "notes"),
    "sparse": None,
    "forest": ("RandomForestRegressor(5)", "values"),
    "forest outliers": ("IsolationForest(n_estimators=5)", "outliers"),
    "called values": ("PolynomialFeatures(), StandardScaler(), SVR()", "values"),
    "called outliers": ("StandardScaler(), LocalOutlierFactor(novelty=True)", "outliers"),
}
REFUSED = {
    "unitless": ("explain", "next_features"),
    "text": ("explain", "next_features", "for_mask", "evaluation"),
    "sparse": ("explain",),
}


@cache
def case(kind):
    """The model, and rows that it has not seen, with their targets."""
    if kind != "sparse":
        steps, task = KINDS[kind]
        return cases.adapted(cases.fit(steps, task), task)[0], *cases.halves(task)[1]
    (X, y), (fresh, truth) = ((np.pad(X, ((0, 0), (0, 90))), y) for X, y in cases.halves("classes"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rtbe.scorers.sparse.FEWEST_FEATURES", 0)
        patch.setattr("rtbe.scorers.sparse.FEWEST_VALUES", 0)
        return rtbe.adapt(SVC().fit(scipy.sparse.csr_matrix(X), y)), fresh, truth


def first(rows):
    return rows.iloc[0] if hasattr(rows, "iloc") else rows[0]


def is_refused(kind, name, call):
    if name in REFUSED.get(kind, ()):
        with pytest.raises(ValueError, match=f"{name} is not for"):
            call()
    return name in REFUSED.get(kind, ())


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "outliers" not in kind])
def test_guarantees(kind):
    model, X, y = case(kind)
    model, rows, y = model.calibrate(X[:120], y[:120]), holed(X[120:]), y[120:]
    if hasattr(model, "classes_"):
        assert model.predict_set(rows)[model.classes_ == y[:, np.newaxis]].mean() > 0.8
        assert abs(model.risk(rows).mean() - np.mean(model.predict(rows) != y)) < 0.12
        present = np.arange(X.shape[1]) != 1
        assert model.risk_limit(0.4, present=present) > 0
    else:
        low, high = model.predict_interval(rows).T
        assert np.mean((low <= y) & (y <= high)) > 0.8


@pytest.mark.parametrize("kind", KINDS)
def test_novelty(kind):
    model, X, _ = case(kind)
    rows, odd = holed(X), holed(X)
    (odd.iloc if hasattr(odd, "iloc") else odd)[:, 0] *= -100
    assert np.median(model.novelty(rows)) < 0.9 < np.median(model.novelty(odd))


@pytest.mark.parametrize("kind", KINDS)
def test_explanations(kind):
    model, X, _ = case(kind)
    row, names = first(holed(X)), list(getattr(X, "columns", range(X.shape[1])))
    if not is_refused(kind, "next_features", lambda: model.next_features(row)):
        assert set(model.next_features(row)) == {names[1], names[-1]}
    if not is_refused(kind, "explain", lambda: model.explain(row)):
        assert str(names[-1]) in str(model.explain(row))


@pytest.mark.parametrize("kind", KINDS)
def test_streams_and_masks(kind):
    model, X, _ = case(kind)
    complete, present = model.predict(X), np.arange(X.shape[1]) != 1
    if not is_refused(kind, "stream", model.stream):
        stream = model.stream()
        assert stream.predict(X).tolist() == pytest.approx(complete.tolist())
        bridged = stream.predict(holed(X))
        if complete.dtype == float:
            assert np.var(bridged - complete) < 0.2 * np.var(complete)
        else:
            assert np.mean(bridged == complete) > 0.8
    if not is_refused(kind, "for_mask", lambda: model.for_mask(present)):
        narrow = X.loc[:, present] if hasattr(X, "loc") else X[:, present]
        rows = X.assign(b=np.nan) if hasattr(X, "loc") else np.where(present, X, np.nan)
        assert_allclose(model.for_mask(present).decision_function(narrow), model.decision_function(rows))


@pytest.mark.parametrize("kind", ["linear", "map values", "bag", "text", "called values"])
def test_evaluation_trains_it_again(kind):
    steps, task = KINDS[kind]
    (train, (X, y)), source = cases.halves(task), cases.fit(steps, task)

    def run():
        masks = {"some": np.arange(X.shape[1]) > 1}
        return rtbe.evaluation.sweep(source, X, y, masks, strategies=["conditional", "refit"], train=train)

    if not is_refused(kind, "evaluation", run):
        results = run()
        ours, refit = results["some", "conditional"], results["some", "refit"]
        if "rmse" in refit:
            assert 0 < refit["rmse"] < 1.2 * ours["rmse"]
        else:
            assert refit["accuracy"] > max(ours["accuracy"] - 0.05, 0.6)


@pytest.mark.parametrize("kind", ["linear", "map", "bag", "text", "sparse", "unitless"])
def test_a_damaged_file_is_an_error_or_a_model(kind, tmp_path):
    """With its checksum made right again, so that the compiled code would meet whatever got through."""
    (model, X, _), rng, path = case(kind), np.random.default_rng(0), tmp_path / "model"
    model.save(path)
    with open(path, "rb") as file:
        archive.verify(arrays := archive.read(file))
    names, n_refused = [name for name in arrays if name.startswith(("scorer.", "kept."))], 0
    for _ in range(40):
        changed, metadata = dict(arrays), json.loads(arrays["metadata"].tobytes())
        array = arrays[name := rng.choice(names)].copy()
        if (stages := metadata["scorer"].get("stages")) and rng.random() < 0.4:
            stages[rng.integers(len(stages))][rng.integers(1, 4)] += int(rng.choice([-9, -1, 1, 10**6]))
        elif rng.random() < 0.3 or not array.size:
            array = np.atleast_1d(array)[..., :-1]
        else:
            array.flat[rng.integers(array.size)] = rng.choice(
                {"i": [-1, 10**9], "u": [255], "f": [np.inf]}[array.dtype.kind]
            )
        changed |= {name: array, "metadata": np.frombuffer(json.dumps(metadata).encode(), np.uint8)}
        with open(path, "wb") as file:
            archive.write(changed, file)
        try:
            assert len(rtbe.load(path).predict(holed(X[:4]))) == 4
        except ValueError:
            n_refused += 1
    assert n_refused > 20
