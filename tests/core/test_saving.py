"""Saved models: the same answers, old versions, and damaged files."""

import gzip
import io
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, OneClassSVM

import rtbe
from rtbe.catalogue import CATALOGUE
from rtbe.completion.mixture import Fitter
from rtbe.reference.knowledge import Knowledge
from rtbe.scorers.sparse import SparseRows
from rtbe.storage import archive, saved
from tests.rounding import ESTIMATED

from .samples import blobs, classifier, clinic, clinic_steps, with_holes

FORMATS = Path(__file__).with_name("formats")
# For each kind of model: its pickle, its file, and its answers to complete rows and to rows with holes.
KEPT = {n: pickle.loads(gzip.decompress((FORMATS / f"version-{n}.kinds.gz").read_bytes())) for n in (2, 3)}


@pytest.mark.parametrize("strategy", rtbe.options.STRATEGIES)
@pytest.mark.parametrize("kind", ["classifier", "rate", "regressor", "one class"])
def test_answers_are_identical_after_loading(tmp_path, kind, strategy):
    X, y = clinic(holes=0.05)
    svm, y, options = {
        "classifier": (FixedThresholdClassifier(SVC(), threshold=0.3), y, {"priors": [0.2, 0.8]}),
        "rate": (SVC(), y, {"data": (X, y), "false_positive_rate": 0.05, "dtype": "float32"}),
        "regressor": (SVR(), 1.0 * (y == "ill"), {"loss": "absolute"}),
        "one class": (OneClassSVM(), None, {}),
    }[kind]
    source = make_pipeline(clinic_steps(), svm).fit(X, y)
    options |= {"groups": {"visit": ["age", "pain"]}, "missing_values": {"dose": -1, "ward": "?"}}
    model = rtbe.adapt(source, strategy=strategy, **options)
    model.save(tmp_path / "model.rtbe", keep_rows=True)
    loaded, rows = rtbe.load(tmp_path / "model.rtbe"), clinic(25, seed=1, holes=0.2)[0].fillna({"dose": -1})
    assert [path.name for path in tmp_path.iterdir()] == ["model.rtbe"]
    assert (str(loaded), loaded.groups) == (str(model), model.groups)
    for method in ["predict", "decision_function", "mask_risk"] + ["risk"] * hasattr(model, "classes_"):
        assert_array_equal(getattr(loaded, method)(rows), getattr(model, method)(rows), strict=True)


@pytest.mark.parametrize("path", sorted(FORMATS.glob("*.rtbe")), ids=lambda path: path.stem)
def test_every_released_format_still_opens(path):
    model, expected = rtbe.load(path), json.loads(path.with_suffix(".json").read_text())
    assert model.groups == expected["groups"]
    # The default strategy of versions 1 and 2 gives way to today's, for rows with holes.
    rows, labels, scores = (np.array(expected[key], object) for key in ("rows", "labels", "scores"))
    same = [model.strategy == "rtbe" or not {None, -1} & set(row[:5]) for row in expected["rows"]]
    assert model.predict(rows)[same].tolist() == labels[same].tolist()
    assert_allclose(model.decision_function(rows)[same], scores[same].astype(float), atol=1e-5)
    assert np.mean(model.predict(rows) == labels) > 0.7
    if "risks" in expected:
        assert_allclose(model.risk(rows)[same], np.array(expected["risks"])[same], atol=1e-5)


@pytest.mark.parametrize(("version", "kind"), [(version, kind) for version in KEPT for kind in KEPT[version]])
def test_every_kind_of_released_model_still_opens(tmp_path, version, kind):
    pickled, content, complete, holed = KEPT[version][kind]
    models = [pickle.loads(pickled)]
    if content:
        (tmp_path / "model").write_bytes(content)
        models.append(rtbe.load(tmp_path / "model"))
    for model in *models, pickle.loads(pickle.dumps(models[0])):
        for rows, answers in [complete] + [holed] * (version == 3 or model.strategy == "rtbe"):
            for method, expected in answers.items():
                tolerance = 1e-6 if rows is complete[0] or model.strategy == "rtbe" else ESTIMATED
                assert_allclose(getattr(model, method)(rows), expected, atol=tolerance, err_msg=method)
        assert np.isfinite(model.answer(holed[0])).all()


def test_older_files_are_fitted_by_numpy_alone(tmp_path):
    for kind, (_, content, _, _) in KEPT[2].items():
        if content:
            (tmp_path / kind).write_bytes(content)
    code = "import sys; sys.modules.update(scipy=None, sklearn=None)\n"
    code += "import rtbe; [rtbe.load(path) for path in sys.argv[1:]]"
    subprocess.run([sys.executable, "-c", code, *tmp_path.iterdir(), *FORMATS.glob("*.rtbe")], check=True)


@pytest.mark.parametrize("strategy", rtbe.options.STRATEGIES)
def test_loading_fits_nothing(monkeypatch, strategy):
    X, y = blobs(n_rows=90)
    holed, pickles = with_holes(X), []
    for end, targets, options in [
        (SVC(), y, {"data": (holed, None)}),
        (SVC(), y > 0, {"data": (holed, y > 0), "false_positive_rate": 0.2}),
        (OneClassSVM(), None, {}),
        (MultiOutputRegressor(SVR()), X[:, :2], {}),
        (LogisticRegression(), y, {}),
        (Ridge(), X[:, :2], {}),
    ][: 4 if CATALOGUE[strategy].needs_kernel else None]:
        model = rtbe.adapt(make_pipeline(StandardScaler(), end).fit(X, targets), strategy=strategy, **options)
        pickles.append((pickle.dumps(model), model.decision_function(holed[:9])))
    for learner in Knowledge, Fitter:
        monkeypatch.setattr(learner, "__init__", None)
    for pickled, scores in pickles:
        assert_array_equal(pickle.loads(pickled).decision_function(holed[:9]), scores)


def test_a_released_state_of_a_stream_still_opens():
    stream = rtbe.load(FORMATS / "version-2-rtbe.rtbe").stream()
    row = [None, 2.0, "mild", 10.0, "east", None]
    assert stream.decide(row)[0] == "well"
    stream.restore(FORMATS / "stream-1.state")  # of patients in order of age, so the next is old
    assert stream.decide(row) == ("ill", pytest.approx(0.124868, abs=1e-5))


def test_a_pickle_is_the_file_and_one_stable_name():
    content = (FORMATS / "version-1-rtbe.rtbe").read_bytes()
    stream = b"\x80\x04crtbe.model\n_unpickle\nB" + len(content).to_bytes(4, "little") + content + b"\x85R."
    assert pickle.loads(stream).strategy == "rtbe"


@pytest.mark.filterwarnings("ignore:Trying to unpickle")
def test_pickles_of_the_first_release_still_open():
    models = pickle.loads(gzip.decompress((FORMATS / "version-1.pickle.gz").read_bytes()))
    view, decide, libsvm = models.pop("others")
    for model, rows, labels, risks in models.values():
        for opened in model, pickle.loads(pickle.dumps(model)):
            assert opened.predict(rows).tolist() == labels
            assert_allclose(opened.risk(rows), risks, atol=1e-9)
        assert 0 < model.risk([[np.nan, *rows[0][1:]]])[0] < 1
    assert view.predict([[1, 2, 3]])[0] == decide([1, 2, None, 3])[0]
    assert rtbe.adapt(libsvm).predict([[1, None], [None, -1]]).tolist() == [1, -1]


@pytest.fixture
def path(tmp_path):
    rtbe.adapt(classifier()[0], strategy="rtbe").save(tmp_path / "model")
    return tmp_path / "model"


def test_a_cut_or_a_flipped_byte_never_changes_an_answer(path):
    content, rows = path.read_bytes(), with_holes(classifier()[1])
    expected = rtbe.load(path).decision_function(rows)
    for position in range(0, len(content), 23):
        path.write_bytes(content[:position])
        with pytest.raises(ValueError, match="model"):
            rtbe.load(path)
        path.write_bytes(content[:position] + bytes([content[position] ^ 0x41]) + content[position + 1 :])
        try:
            model = rtbe.load(path)
        except ValueError:
            continue
        assert_array_equal(model.decision_function(rows), expected)  # the zip's dates, say


def rewrite(path, change, seal=True, save=np.savez):
    arrays = dict(np.load(path))
    metadata, checksum = json.loads(arrays["metadata"].tobytes()), arrays.pop("checksum")
    change(arrays, metadata)
    arrays["metadata"] = np.frombuffer(json.dumps(metadata).encode(), np.uint8)
    with open(path, "wb") as file:
        save(file, checksum=archive.checksum(arrays) if seal else checksum, **arrays)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda a, m: m.update(version=4), {}, "version 4.*newer"),
        (lambda a, m: a["scorer.weights"].fill(1), {"seal": False}, "altered"),
        (lambda a, m: None, {"save": np.savez_compressed}, "compressed"),
        (lambda a, m: a.update(weights=np.array([print], object)), {"seal": False}, "not numbers"),
        (lambda a, m: a["scorer.segment_sizes"].fill(10**9), {}, "do not add up"),
        (lambda a, m: a["scorer.segment_outputs"].fill(77), {}, "no such output"),
        (lambda a, m: a["scorer.support_classes"].fill(-1), {}, "no such class"),
        (lambda a, m: a.update({"scorer.biases": a["scorer.biases"][:1]}), {}, "biases has the shape"),
        (lambda a, m: m["features"][0].update(column=6), {}, "6 columns"),
        (lambda a, m: m["head"]["link"].update(kind="coupled"), {}, "probabilities"),
        (lambda a, m: m["options"].update(cache_bytes=2**60), {}, "cache_bytes"),
        (lambda a, m: a.pop("scorer.weights"), {}, "absent"),
    ],
)
def test_edited_files_are_refused(path, change, options, message):
    rewrite(path, change, **options)
    with pytest.raises(ValueError, match=message):
        rtbe.load(path)


def test_a_claimed_size_is_not_believed(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with zipfile.ZipFile(path, "w") as zipped:
        zipped.writestr("weights.npy", header.getvalue())
    with pytest.raises(ValueError, match="size that it claims"):
        rtbe.load(path)


def test_a_file_written_to_a_pipe(path):
    class Pipe(io.BytesIO):
        def seek(self, *arguments):
            raise OSError("not seekable")

    model, rows = rtbe.load(path), with_holes(classifier()[1])
    saved.write(model._predictor.recipe, pipe := Pipe())
    assert pipe.getvalue() != path.read_bytes()
    path.write_bytes(pipe.getvalue())
    assert_array_equal(rtbe.load(path).risk(rows), model.risk(rows))


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def fail(recipe, file):
        file.write(b"half")
        raise OSError("disk full")

    before = path.read_bytes()
    monkeypatch.setattr(saved, "write", fail)
    with pytest.raises(OSError, match="disk full"):
        rtbe.load(path).save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_the_products_of_sparse_rows():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(30, 12)) * (rng.random((30, 12)) < np.linspace(0, 0.6, 30)[:, np.newaxis])
    assert_allclose(SparseRows.of(rows).products(), rows @ rows.T, atol=1e-12)
