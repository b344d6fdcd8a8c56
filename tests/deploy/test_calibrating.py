"""Calibrating from a file, and the columns for sets, intervals and novelty."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.svm import SVC, SVR

import rtbe


def test_sets_from_a_calibrated_file_that_is_then_changed(shell, clinic):
    shell("adapt", "named.rtbe", "--calibrate", "train.csv", "--target", "y", "-o", "calibrated.rtbe")
    shell("adapt", "calibrated.rtbe", "--cost", "age=2.5", "--n-jobs", 2, "-o", "priced.rtbe")
    assert rtbe.load("priced.rtbe").explain(dict.fromkeys(clinic.train)).prices["age"] == 2.5
    expected = clinic.named.calibrate(clinic.train, clinic.y)
    for flags in [], ["--by-class"]:
        table = shell.table("predict", "priced.rtbe", "rows.csv", "--coverage", 0.95, "--novelty", *flags)
        assert list(table) == ["label", "risk", "set", "novelty"]
        sets = expected.predict_set(clinic.rows, 0.95, by_class=bool(flags))
        assert table["set"].tolist() == ["|".join(expected.classes_[row]) for row in sets]
        assert "ill|well" in set(table["set"])
    assert_allclose(table["risk"], expected.risk(clinic.rows))
    assert_allclose(table["novelty"], clinic.named.novelty(clinic.rows))  # the held-out rows are gone


def test_intervals_from_unlabelled_rows(shell, clinic):
    model = rtbe.adapt(SVR().fit(clinic.X, clinic.X[:, 2]))
    model.save("regressor")
    np.save("held.npy", clinic.X)
    np.save("rows.npy", clinic.numbers)
    shell(
        "predict", "regressor", "rows.npy", "--calibrate", "held.npy", "--coverage", 0.8, "-o", "out.parquet"
    )
    expected = model.calibrate(clinic.X).predict_interval(clinic.numbers, 0.8)
    assert_allclose(pd.read_parquet("out.parquet")[["low", "high"]], expected)


def test_labels_in_a_set_stay_apart_and_stay_text(shell, clinic):
    y = np.where(clinic.y == "ill", "=1+1", "a|b")
    rtbe.adapt(SVC().fit(clinic.X, y)).calibrate(clinic.X, y).save("model")
    table = shell.table("predict", "model", "-", "--coverage", 0.99, input="50,120,3000,NA\n")
    assert table["set"].tolist() == ['\'=1+1|"a|b"']


def test_an_empty_or_far_row_never_passes_as_safe(shell):
    rows = "50,120,3000,0\nNA,NA,NA,NA\n50,16000,3,NA\n"
    table = shell.table("predict", "plain.rtbe", "-", "--max-risk", 1, input=rows)
    assert table["abstain"].tolist() == [False, True, True]


def test_flags_that_do_not_go_together(shell):
    assert "--calibrate" in shell.error("predict", "named.rtbe", "rows.csv", "--coverage", 0.9)
    assert "goes with --coverage" in shell.error("predict", "named.rtbe", "rows.csv", "--by-class")
    assert "NAME=PRICE" in shell.error("info", "named.rtbe", "--cost", "age")


def test_data_without_a_target_is_unlabelled(shell, clinic):
    source = SVC().fit(clinic.X, clinic.y)
    rtbe.adapt(source).save("model")
    np.save("data.npy", clinic.X)
    shell("adapt", "model", "--data", "data.npy", "-o", "informed")
    expected = rtbe.adapt(source, data=(clinic.X, None)).risk(clinic.numbers)
    assert_allclose(rtbe.load("informed").risk(clinic.numbers), expected)
    assert "negatives" in shell.error("info", "model", "--data", "data.npy", "--false-positive-rate", 0.1)


def test_learning_from_a_file(shell, clinic):
    shell("learn", "named.rtbe", "train.csv", "--target", "y", "-o", "taught")
    expected = clinic.named.learn(clinic.train, clinic.y)
    assert_allclose(rtbe.load("taught").risk(clinic.rows), expected.risk(clinic.rows))
    for flags in [], ["--priors", "1,2"]:
        assert "made-up rows in place of yours" in shell("info", "taught", *flags)
    assert "--data" in shell.error("info", "taught", "--false-positive-rate", 0.1)


def test_a_file_keeps_held_out_rows_only_if_asked(shell):
    words = "adapt", "named.rtbe", "--calibrate", "train.csv", "--target", "y"
    shell(*words, "--masks", "age,income", "-o", "results")
    assert "not kept; their results under 3 masks" in shell("info", "results")
    assert "--calibrate" in shell.error("info", "results", "--priors", "1,2")
    shell(*words, "--keep-rows", "-o", "rows")
    assert "rows, kept" in shell("info", "rows", "--priors", "1,2")


def test_a_rate_is_written_for_the_masks_that_are_named(shell, clinic):
    flags = "--data", "train.csv", "--target", "y", "--false-positive-rate", 0.2, "--masks", "age,income"
    shell("adapt", "named.rtbe", *flags, "-o", "rate")
    assert "stored masks: 3" in shell("info", "rate")
    assert "model_stored_thresholds[3]" in shell("export", "named.rtbe", *flags, "-o", "-")
    assert "saved without its rows" in shell.error("info", "rate", "--strategy", "mean")
