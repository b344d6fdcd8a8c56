"""OpenCV's files, against OpenCV."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rtbe

from .writers import OPENCV_2, OPENCV_KERNELS, OPENCV_TYPES, histograms, opencv_svm

cv2 = pytest.importorskip("cv2")


def assert_matches(svm, model, rows, atol=2e-4):
    rows = rows.astype(np.float32)
    labels, scores = (
        svm.predict(rows, flags=flags)[1].ravel() for flags in (0, cv2.ml.STAT_MODEL_RAW_OUTPUT)
    )
    ours = model.decision_function(rows)
    if ours.ndim == 1:
        assert_allclose(ours, scores, atol=atol, rtol=1e-5)
    if svm.isClassifier():
        is_clear = abs(ours).reshape(len(rows), -1).min(axis=1) > atol
        expected = 2 * labels - 1 if svm.getType() == cv2.ml.SVM_ONE_CLASS else labels
        assert is_clear.mean() > 0.9
        assert_array_equal(model.predict(rows)[is_clear], expected[is_clear])


@pytest.mark.parametrize("kernel", OPENCV_KERNELS)
@pytest.mark.parametrize(
    ("svm_type", "n_classes"), [*((name, 2) for name in OPENCV_TYPES), ("C_SVC", 4), ("NU_SVC", 3)]
)
def test_every_type_and_kernel(tmp_path, svm_type, n_classes, kernel):
    X, labels, values = histograms(n_classes)
    svm, rows = (
        opencv_svm(svm_type, kernel, X, values if "SVR" in svm_type else labels),
        histograms(n_classes, seed=1)[0],
    )
    for suffix in ("xml", "yml", "json", "yml.gz", "xml.gz"):
        svm.save(str(tmp_path / f"svm.{suffix}"))
        path = (tmp_path / f"svm.{suffix}").rename(tmp_path / "model")
        assert_matches(svm, rtbe.adapt(path, strategy="mean"), rows)

    model, holes = rtbe.adapt(path), np.where(np.eye(5, dtype=bool)[np.arange(len(rows)) % 5], np.nan, rows)
    assert_matches(svm, model, rows)
    assert (
        np.corrcoef(model.decision_function(holes).ravel(), model.decision_function(rows).ravel())[0, 1] > 0.7
    )
    model.save(tmp_path / "saved")
    assert_array_equal(rtbe.load(tmp_path / "saved").predict(holes), model.predict(holes))


def test_each_support_vector_gets_its_class_and_the_weights_are_kept(tmp_path):
    X, labels, _ = histograms(4)
    opencv_svm("C_SVC", "RBF", X, labels, [1, 2, 3, 4]).save(str(tmp_path / "svm.xml"))
    machine, label_of = rtbe.read_model(tmp_path / "svm.xml"), dict(zip(map(tuple, X), labels, strict=True))
    assert machine.classes[machine.support_classes].tolist() == [
        label_of[tuple(v)] for v in machine.support_vectors
    ]
    assert (machine.cost, machine.class_weights.tolist()) == (2, [1, 2, 3, 4])


def test_a_compressed_model_with_no_support_vectors_needs_data(tmp_path, write):
    X, labels, _ = histograms(3)
    svm = opencv_svm("C_SVC", "LINEAR", X, labels)
    svm.save(str(tmp_path / "svm.yml"))
    path = write(re.sub(r"(?s)   uncompressed_sv.*?(?=   decision)", "", (tmp_path / "svm.yml").read_text()))
    with pytest.raises(ValueError, match="data="):
        rtbe.adapt(path)
    assert_matches(svm, rtbe.adapt(path, data=(X, labels)), X)


def test_version_2_chose_columns_and_had_the_opposite_sigmoid(write):
    rows = np.random.default_rng(0).normal(size=(20, 3))
    values = -np.tanh(0.5 * rows[:, [0, 2]] @ np.array([[1, 2], [-1, 0.5]]).T + 0.25)
    scores, model = values @ [-1, 1] - 0.125, rtbe.adapt(write(OPENCV_2))
    assert_allclose(model.decision_function(rows), scores, atol=1e-12)
    assert_array_equal(model.predict(rows), np.where(scores > 0, 3, 7))


def test_an_svm_beside_other_things(tmp_path):
    X, labels, _ = histograms(2)
    svm, path = opencv_svm("C_SVC", "RBF", X, labels), str(tmp_path / "all.yml")
    svm.save(path)
    storage = cv2.FileStorage(path, cv2.FILE_STORAGE_APPEND)
    storage.write("note", "trained: today, {by: me}")
    storage.write("mean", X[:2])
    storage.release()
    (tmp_path / "all.yml").write_text("# A licence\n\n" + (tmp_path / "all.yml").read_text())
    assert_matches(svm, rtbe.adapt(path), X)


def test_real_files(formats):
    rng, folder = np.random.default_rng(0), formats / "opencv_brisque_contrib"
    path, ranges = folder / "brisque_model_live.yml", folder / "brisque_range_live.yml"
    rows = rng.uniform(-1, 1, (30, 36)).astype(np.float32).astype(float)
    assert_matches(cv2.ml.SVM_load(str(path)), rtbe.adapt(path), rows, atol=5e-3)
    storage = cv2.FileStorage(str(ranges), cv2.FILE_STORAGE_READ)
    least, greatest = storage.getNode("range").mat().astype(float)
    model = rtbe.adapt(rtbe.read_model(path, scale=ranges))
    assert_allclose(
        model.predict(least + (rows + 1) / 2 * (greatest - least)), rtbe.adapt(path).predict(rows), atol=1e-4
    )

    path = formats / "opencv_otb_one_class_2x" / "ROI_QB_MUL_4_svmModel.txt"
    assert_matches(cv2.ml.SVM_load(str(path)), rtbe.adapt(path), rng.integers(50, 160, (50, 3)), atol=4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</opencv_storage>", "", "line 18: the XML is truncated"),
        ("<sv_total>2", "<sv_total>2000000000", "line 13: support_vectors has 2 vectors, not 2000000000"),
        ("1. 2.", "1.", "line 13: an item should hold 2 numbers, but holds 1"),
        ("1. 2.", "1. .Nan", "line 13.*finite"),
        ("1. 2.", "1. 1e39", "finite"),
        ("<index>1 0", "<index>2 0", "line 15: index.*limits of 0 and 1"),
        ("3 7", "3 3", "a label twice"),
        ("<rho>0.125</rho>", "", "has no rho"),
        ("<var_all>3", "<var_all>900000", "pass n_features=900000"),
        ("SIGMOID", "CUSTOM", "'CUSTOM', not one of"),
        ("SIGMOID", "CHI2", "chi-square.*negative"),
        ("SIGMOID</type>", "POLY</type><degree>0.49</degree>", "trainAuto"),
        ("svm_type", "trees", "holds 'my_svm', but no SVM"),
        ("</my_svm>", "</my_svm><other><svmType>C_SVC</svmType></other>", "2 SVMs, 'my_svm', 'other'"),
        ("<C>1.</C>", "<a>" * 50 + "</a>" * 50, "nested"),
    ],
)
def test_damage_is_named(write, old, new, message):
    with pytest.raises(ValueError, match=message):
        rtbe.read_model(write(OPENCV_2.replace(old, new)))


@pytest.mark.parametrize("suffix", ["xml", "yml"])
def test_base64_is_refused_by_name(tmp_path, suffix):
    X, labels, _ = histograms(2)
    opencv_svm("C_SVC", "RBF", X, labels).save(f"{tmp_path}/svm.{suffix}?base64")
    with pytest.raises(ValueError, match="base64"):
        rtbe.read_model(tmp_path / f"svm.{suffix}")


def test_no_entity_is_read_and_no_tag_is_run(write, tmp_path):
    entity = f'<!DOCTYPE a [<!ENTITY b SYSTEM "{write("C_SVC", "word").as_uri()}">]>\n<opencv_storage>'
    with pytest.raises(ValueError, match="line 2: it has a DOCTYPE"):
        rtbe.read_model(write(OPENCV_2.replace("<opencv_storage>", entity).replace("C_SVC", "&b;")))
    with pytest.raises(ValueError, match="no SVM"):
        rtbe.read_model(write(f"%YAML:1.0\na: !!python/object/apply:os.mkdir ['{tmp_path}/made']\n"))
    assert not (tmp_path / "made").exists()
    with pytest.raises(ValueError, match="line 3: it has a YAML alias"):
        rtbe.read_model(write("%YAML:1.0\na: &a [1, 2]\nb: [*a, *a]\n"))
