import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.impute import KNNImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR, OneClassSVM

import rtbe
from rtbe.evaluation import group_masks, random_masks, sweep
from rtbe.options import STRATEGIES

MASKS = random_masks(6, 0.34, n_masks=3)


def figures(result):
    return pd.DataFrame(result.records(per_mask=True)).drop(columns="seconds")


def test_the_table_matches_scikit_learn(binary):
    source, X, y, _ = binary
    result = sweep(source, X, y, {"two": MASKS}, strategies=["zero"])
    expected = []
    for mask in MASKS:
        predicted = source.predict(X * mask)
        rates = metrics.confusion_matrix(y, predicted, normalize="true")
        accuracies = metrics.accuracy_score(y, predicted), metrics.balanced_accuracy_score(y, predicted)
        chances = rtbe.adapt(source, strategy="zero").predict_proba(np.where(mask, X, np.nan))[:, 1]
        by_chances = metrics.roc_auc_score(y, chances), metrics.log_loss(y, chances)
        expected.append([*accuracies, rates[0, 1], rates[1, 0], *by_chances])
    record = result["two", "zero"]
    assert [record[name] for name in result.metrics] == pytest.approx(np.mean(expected, axis=0))
    assert [record[f"{name}_std"] for name in result.metrics] == pytest.approx(np.std(expected, 0, ddof=1))
    assert np.allclose(figures(result)[result.metrics], expected)
    assert (record["n_masks"], record["fraction_missing"]) == (3, pytest.approx(1 / 3))
    assert record["seconds"] > 0
    flipped = sweep(source, X, y, {"two": MASKS}, strategies="zero", pos_label=0)["two", "zero"]
    assert flipped["false_accept_rate"] == record["false_reject_rate"] != record["false_accept_rate"]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_outcomes_are_the_models_own_answers(three, strategy):
    X = three.X[:12].copy()
    X[0, 0] = np.nan
    masks = MASKS[np.random.default_rng(0).integers(3, size=(1, 12))]
    result = sweep(three.source, X, three.y[:12], {"rows": masks}, strategies=[strategy])
    outcomes, model = result.outcomes(), rtbe.adapt(three.source, strategy=strategy)
    holed = np.where(masks[0], X, np.nan)
    assert np.array_equal(outcomes.wrong, model.predict(holed) != three.y[:12])
    assert np.allclose(outcomes.risk, model.risk(holed))
    assert np.allclose(outcomes.mask_risk, model.mask_risk(holed))
    assert np.allclose(outcomes.fraction_missing, np.isnan(holed).mean(axis=1))
    assert np.allclose(
        result.class_accuracy(), metrics.recall_score(outcomes.y, outcomes.predicted, average=None)
    )


@pytest.mark.parametrize("name", ["binary", "three"])
def test_baselines_match_scikit_learn(request, name):
    source, X, y, train = request.getfixturevalue(name)
    mask = MASKS[0]
    result = sweep(source, X, y, {"one": mask}, strategies=["knn", "refit"], train=train)
    filled = KNNImputer().fit(train[0]).transform(np.where(mask, X, np.nan))
    assert np.array_equal(result.outcomes("knn").predicted, source.predict(filled))
    refitted = clone(source).fit(train[0][:, mask], train[1])
    assert np.array_equal(result.outcomes("refit").predicted, refitted.predict(X[:, mask]))


def test_each_contender_is_judged_by_its_own_probabilities(three):
    _, X, y, train = three
    source = make_pipeline(KNNImputer(), KNeighborsClassifier()).fit(*train)
    model, rows = rtbe.adapt(source, data=train), np.where(MASKS[0], X, np.nan)
    result = sweep(
        model, X, y, {"one": MASKS[0]}, strategies=[model.strategy, "own", "refit", "stream"], train=train
    )
    refitted = clone(source).fit(train[0] * MASKS[0], train[1])
    for name, chances in (
        (model.strategy, model.predict_proba(rows)),
        ("own", source.predict_proba(rows)),
        ("refit", refitted.predict_proba(X * MASKS[0])),
    ):
        record = result["one", name]
        assert record["roc_auc"] == pytest.approx(metrics.roc_auc_score(y, chances, multi_class="ovr"))
        assert record["log_loss"] == pytest.approx(metrics.log_loss(y, chances))
    assert np.isnan(result["one", "stream"]["log_loss"])


def test_both_ways_to_refit_agree(three, monkeypatch):
    source = SVC(kernel="poly", coef0=1, class_weight={0: 3}, tol=1e-9).fit(*three.train)

    def predicted():
        return (
            sweep(source, three.X, three.y, {"m": MASKS}, strategies="refit", train=three.train)
            .outcomes()
            .predicted
        )

    quick = predicted()
    monkeypatch.setattr("rtbe.evaluation._baselines._is_plain_svc", lambda predictor: False)
    assert np.array_equal(predicted(), quick)


def test_only_the_baselines_see_the_training_set(binary):
    source, X, y, train = binary
    without, given = figures(sweep(source, X, y)), figures(sweep(source, X, y, train=train))
    is_baseline = given["strategy"].isin(["knn", "refit"])
    assert is_baseline.any()
    pd.testing.assert_frame_equal(given[~is_baseline].reset_index(drop=True), without)


def test_an_adapted_model_keeps_its_options(binary):
    source, X, y, train = binary
    options = {"data": train, "false_positive_rate": 0.02}
    result = sweep(rtbe.adapt(source, strategy="mean", **options), X, y, {"one": MASKS[0]})
    assert result.strategies[0] == "mean"
    expected = rtbe.adapt(source, strategy="rtbe", **options).predict(np.where(MASKS[0], X, np.nan))
    assert np.array_equal(result.outcomes("rtbe").predicted, expected)


def test_frames_with_text(clinic):
    source, X, y, train = clinic
    model = rtbe.adapt(source, groups={"interview": ["pain"]})
    result = sweep(model, X, y, train=train)
    assert result.masks == ["as given", "33% missing", "67% missing", "without interview"]
    assert result["as given", "knn"]["accuracy"] == source.score(X, y)
    expected = model.predict(X.assign(pain=None))
    assert np.array_equal(result.outcomes(masks="without interview").predicted, expected)
    shuffled = pl.DataFrame({name: X[name].tolist() for name in ["pulse", "pain", "age"]})
    pd.testing.assert_frame_equal(figures(sweep(model, shuffled, pl.Series(y), train=train)), figures(result))


def test_regression(binary):
    X, y = binary.X, binary.X[:, 0] + binary.X[:, 1]
    source = SVR().fit(X[:50], y[:50])
    result = sweep(source, X[50:], y[50:], {"one": MASKS[0]}, train=(X[:50], y[:50]))
    expected = metrics.root_mean_squared_error(y[50:], source.predict(X[50:] * MASKS[0]))
    assert result.metrics == ["rmse"]
    assert result["one", "zero"]["rmse"] == pytest.approx(expected)
    with pytest.raises(ValueError, match="finite numbers"):
        sweep(source, X[:2], [1.0, None])


def test_one_class(binary):
    source = OneClassSVM(nu=0.1).fit(binary.train[0])
    X, y = np.vstack([binary.X, 3 * binary.X]), np.repeat([1, -1], len(binary.X))
    record = sweep(source, X, y)["as given", "zero"]
    assert "Outliers taken for inliers" in repr(sweep(source, X, y)) and "roc_auc" not in record
    assert record["false_accept_rate"] == pytest.approx((source.predict(3 * binary.X) == 1).mean())


def test_a_libsvm_file_with_unsorted_labels(binary, tmp_path):
    from libsvm import svmutil

    y = np.where(binary.y == binary.y[0], 7, 2)
    path = tmp_path / "model"
    svmutil.svm_save_model(str(path), svmutil.svm_train(y.tolist(), binary.X.tolist(), "-q"))
    result = sweep(path, binary.X, y, {"none": np.ones(6, bool)})
    assert result.classes.tolist() == [7, 2]
    predicted = rtbe.adapt(path).predict(binary.X)
    assert result["none", "zero"]["false_accept_rate"] == pytest.approx((predicted[y == 2] == 7).mean())


def test_a_class_with_no_test_rows(three):
    kept = three.y != 1
    result = sweep(three.source, three.X[kept], three.y[kept], strategies="rtbe")
    assert np.isnan(result.class_accuracy()).tolist() == [False, True, False]
    assert np.isfinite(result["as given", "rtbe"]["balanced_accuracy"])


def test_refit_is_left_out_when_every_row_needs_its_own():
    X = np.random.default_rng(0).normal(size=(120, 20))
    y, masks = X[:, 0] > 0, {"rows": random_masks(20, 0.5, n_masks=1, n_rows=120)}
    result = sweep(SVC().fit(X, y), X, y, masks, train=(X, y), mask_risk=False)
    assert "refit" not in result.strategies
    assert '"refit" was left out' in repr(result)
    assert np.isnan(result.outcomes().mask_risk).all()
    with pytest.raises(ValueError, match="limit is 100"):
        sweep(SVC().fit(X, y), X, y, masks, train=(X, y), strategies="refit")


def test_on_a_dask_cluster(clinic):
    from dask.distributed import Client

    def run(**options):
        masks = group_masks(clinic.source, {"a": "age", "b": "pain"})
        return sweep(clinic.source, clinic.X, clinic.y, masks, train=clinic.train, **options)

    cluster = Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, joblib.parallel_config(backend="dask"):
        remote = run(n_jobs=-1)
    pd.testing.assert_frame_equal(figures(pickle.loads(pickle.dumps(remote))), figures(run()))


def test_progress(binary, capsys):
    sweep(*binary[:3], {"two": MASKS}, strategies=["zero", "mean"], progress=True)
    assert "6/6" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": ["0"] * 90}, "labels '0', which the model does not know. Its own are 0, 1"),
        ({"y": [None] * 90}, "labels None"),
        ({"y": [0, 1]}, "90 rows"),
        ({"X": np.empty((0, 6)), "y": []}, "test set is empty"),
        ({"X": np.full((90, 6), np.inf)}, "Row 0, column 0 is infinity"),
        ({"masks": {"m": np.ones(6)}}, "must be booleans"),
        ({"masks": {"m": np.ones((1, 5, 6), bool)}}, "must be booleans"),
        ({"masks": {"m": np.ones((90, 6), bool)}}, "each row its own"),
        ({"masks": {}}, "masks is empty"),
        ({"strategies": ["best"]}, "not 'best'"),
        ({"strategies": []}, "strategies is empty"),
        ({"strategies": ["knn"]}, "pass train"),
        ({"strategies": ["refit"], "train": (np.ones((2, 6)), [0, 0])}, "no row of the class 1"),
        ({"pos_label": 2}, "pos_label must be one of 0, 1"),
    ],
)
def test_bad_input(binary, change, message):
    with pytest.raises(ValueError, match=message):
        sweep(binary.source, **{"X": binary.X, "y": binary.y, **change})
