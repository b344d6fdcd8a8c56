"""Telling formats apart, and the limits on any file."""

import gzip
import os
import pickle
import threading
import zlib

import pytest
from numpy.testing import assert_array_equal

import rtbe
from rtbe.completion import method
from rtbe.sources.files import content, markup

from ..core.test_libsvm import MODEL, ROWS


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (b'<?xml version="1.0"?>\n<!-- a model -->\n<PMML version="4.4">', "is PMML"),
        (b'\xef\xbb\xbf<PMML xmlns="a">', "is PMML"),
        (b"SVM-multiclass Version V2.20\n", "SVM-struct"),
        (gzip.compress(b"X\n\0\0\0\3"), "R object.*write.svm"),
        (gzip.compress(b"RDX3\nX\n\0\0\0\3"), "R object"),
        (b"MATLAB 5.0 MAT-file", "MATLAB"),
        (b"\xac\xed\0\5", "Weka"),
        (bytes.fromhex("81038101 0110 8104 870eab63e44b6719 8135"), "dlib"),  # as dlib 20 starts an RBF SVM
        (bytes.fromhex("0101 822c01 8101 0118 8102"), "dlib"),  # with a version before it
        (b"PK\3\4", "rtbe.load"),
        (pickle.dumps(1), "a pickle"),
        (gzip.compress(pickle.dumps(1)), "a pickle"),
        (zlib.compress(pickle.dumps(1)), "a pickle"),
        (MODEL.encode("utf-16"), "UTF-16"),
        (b"1 1:0.5 2:1\n", "nor one of SVMlight.*starts with '1 1:0.5"),
        (b"", "it is empty"),
        (gzip.compress(MODEL.encode())[:-9], "gzip packing is truncated"),
    ],
    ids=range(17),
)
def test_what_is_not_read_is_named(write, start, message):
    with pytest.raises(ValueError, match=message):
        rtbe.adapt(write(start))


def test_real_pmml(formats):
    with pytest.raises(ValueError, match="is PMML"):
        rtbe.read_model(next((formats / "pmml_dmg_example").glob("*.xml")))


def test_the_name_does_not_matter(write):
    expected = rtbe.adapt(write(MODEL)).decision_function(ROWS)
    for path in (
        write(MODEL, "model.onnx"),
        write(MODEL, "model.pkl"),
        write(gzip.compress(MODEL.encode()), "a.xml"),
    ):
        assert_array_equal(rtbe.adapt(path).decision_function(ROWS), expected)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[gzip.compress(MODEL.encode())], daemon=True).start()
    assert rtbe.read_model(pipe).classes.tolist() == [5, 2]


def test_limits(write, monkeypatch):
    with pytest.raises(ValueError, match="unpacks to over 250 times"):
        rtbe.read_model(write(gzip.compress(MODEL.encode()) + gzip.compress(b"\n" * (1 << 20)) * 40))
    monkeypatch.setattr(markup, "MAX_NODES", 100)
    with pytest.raises(ValueError, match="limit of 100 parts"):
        rtbe.read_model(write("<a>" + "<b/>" * 100 + "</a>"))
    monkeypatch.setattr(content, "MAX_BYTES", 1 << 20)
    for data in (MODEL + "\n" * (1 << 20)).encode(), gzip.compress((MODEL + "\n" * (1 << 21)).encode()):
        with pytest.raises(ValueError, match="larger than the limit of 1 MB"):
            rtbe.read_model(write(data))


def test_one_high_index_does_not_hold_up_a_one_class_model(write, monkeypatch):
    sizes, rounds = [], method.Fitting._rounds

    def counted(*arguments):
        for completer, rows in rounds(*arguments):
            sizes.append(rows.size)
            yield completer, rows

    monkeypatch.setattr(method.Fitting, "_rounds", counted)
    header = "svm_type one_class\nkernel_type rbf\ngamma 1\nnr_class 2\ntotal_sv 16\nrho 0.1\nSV\n"
    rtbe.adapt(write(header + "".join(f"1 {index}:1\n" for index in [*range(1, 16), 10_000])))
    assert 0 < sum(sizes) < 2e7  # the values that its trial completes, which would be 5e8 for a whole one


def test_a_task_must_fit_a_file_that_has_one(write):
    assert rtbe.read_model(write(MODEL), task="classification").n_classes == 2
    for task, message in ("regression", "does not fit"), ("ranking", "task must be"):
        with pytest.raises(ValueError, match=message):
            rtbe.read_model(write(MODEL), task=task)
