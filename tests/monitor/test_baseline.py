"""A monitor compares with the rows that its model has learned."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.svm import SVC

import rtbe
from rtbe.storage import archive

from .conftest import found, traffic


def first_window(model, rows):
    (monitor := model.monitor(len(rows))).answer(rows)
    return found(monitor)


def test_a_fault_in_the_very_first_window_is_named_after_saving_and_loading(model, tmp_path):
    model.save(path := tmp_path / "model")
    for seed in 1, 2:
        rtbe.load(path).learn(traffic(400, seed)[0]).save(path)
    taught, X = rtbe.load(path), traffic(1000, 3)[0]
    faulty = X.assign(age=X["age"] + 5, income=X["income"].mask(X.index % 10 == 0))
    assert first_window(taught, faulty) == [("missing", "income"), ("drift", "age")]
    assert first_window(taught, X) == first_window(model, faulty) == []
    (monitor := taught.monitor(baseline=faulty)).answer(faulty)
    assert found(monitor) == []
    assert first_window(model.learn(X[:20]), faulty) == []  # too few to compare with


def test_holes_that_go_from_one_in_a_hundred_to_three_show_against_many_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 30))
    source = SVC(kernel="linear").fit(X[:50], X[:50, 0] > 0)
    model = rtbe.adapt(source, strategy="zero").learn(np.where(rng.random(X.shape) < 0.01, np.nan, X))
    shares = np.where(np.arange(30) == 7, 0.03, 0.01)
    windows = (np.where(rng.random((1000, 30)) < shares, np.nan, X[:1000]) for _ in range(500))
    assert sum(("missing", 7) in first_window(model, rows) for rows in windows) >= 450


def test_the_baseline_fades_with_the_rows(model):
    old, new = traffic(2000, 1)[0], (X := traffic(4000, 2)[0]).assign(age=X["age"] + 20)
    plain = rtbe.model.AdaptedModel(rtbe.model.predictor_of(model).with_strategy("zero"))
    assert first_window(plain.learn(iter([old, new[:3000]])), new[3000:]) == [("drift", "age")]
    assert first_window(plain.learn(iter([old, new[:3000]]), memory=500), new[3000:]) == []


def test_data_that_is_sorted_by_class_is_a_fair_baseline():
    X, y = load_iris(return_X_y=True)
    model, rows = rtbe.adapt(SVC().fit(X, y), data=(X, y)), np.random.default_rng(0).choice(X, 1000)
    assert first_window(model, rows) == []
    assert first_window(model, rows + np.eye(4)[1]) == [("drift", 1)]


def test_damaged_tallies_are_refused(model, tmp_path):
    model.learn(traffic(60, 1)[0]).save(path := tmp_path / "model.npz")
    with np.load(path) as file:
        whole = {name: file[name] for name in file if name != "checksum"}
    tallies = whole["baseline.tallies"]
    for damaged in tallies[1:], tallies[:, 1:].copy(), tallies * np.nan, -tallies:
        np.savez(path, checksum=archive.checksum(arrays := whole | {"baseline.tallies": damaged}), **arrays)
        with pytest.raises(ValueError, match="tallies"):
            rtbe.load(path).monitor()
