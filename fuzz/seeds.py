"""Write the models that fuzzing starts from: python -m fuzz.seeds FOLDER TARGET"""

import itertools
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from libsvm import svmutil
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, PowerTransformer, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVR, OneClassSVM

import rtbe
from rtbe.options import STRATEGIES
from tests.files import writers

from .exercise import SCALING_FOLLOWS

X = np.random.default_rng(0).normal(size=(18, 3)).round(2)
TWO, THREE, VALUES = np.arange(18) % 2, np.arange(18) % 3, X[:, 0] + X[:, 1]
SCALINGS = ("y\n0 1\n2 3\nx\n-1 1\n1 0 4\n2 -3 3\n3 1 2.5\n", *writers.SCALINGS.values(), "20 6\n")


def sources():
    """Every kernel, scheme, rule, link and kind of feature, each with some options."""
    yield SVC(probability=True).fit(X, THREE), {"priors": [1, 2, 3]}
    yield SVC(kernel="linear", break_ties=True).fit(X, THREE), {"loss": "absolute"}
    yield SVC(kernel="poly").fit(X, TWO > 0), {"dtype": "float32", "n_jobs": 2}
    yield SVC(kernel="sigmoid").fit(X, TWO), {"data": (X, TWO), "false_positive_rate": 0.3}
    yield SVR().fit(X, VALUES), {"data": (X, VALUES)}
    yield OneClassSVM().fit(X), {"missing_values": 0}
    yield OneVsRestClassifier(SVC(probability=True)).fit(X, THREE), {}
    yield OneVsOneClassifier(SVC()).fit(X, THREE), {"loss": "squared"}
    yield FixedThresholdClassifier(SVC(), threshold=0.2).fit(X, TWO), {}
    for method, y in (("isotonic", THREE), ("temperature", THREE), ("sigmoid", TWO)):
        calibrated = CalibratedClassifierCV(SVC(), method=method, ensemble=False, cv=2)
        yield (FixedThresholdClassifier(calibrated) if y is TWO else calibrated).fit(X, y), {}
    frame = pd.DataFrame(abs(X) + 0.1, columns=list("abc")).assign(d=np.array(["x", "y"])[TWO], e=THREE)
    frame.loc[0, "c"] = np.nan
    steps = make_column_transformer(
        (PowerTransformer("box-cox"), ["a"]),
        (make_pipeline(StandardScaler(), PowerTransformer()), ["b"]),
        (make_pipeline(SimpleImputer(add_indicator=True), MinMaxScaler(clip=True)), ["c"]),
        (OneHotEncoder(), ["d", "e"]),
    )
    options = {"groups": {"g": ["a", "d"]}, "missing_values": {"d": "?"}}
    yield make_pipeline(steps, SVC()).fit(frame, np.array(["no", "yes"])[TWO]), options


def other_sources():
    """What only the strategies that complete rows serve, and every way to have several outputs."""
    holed, values = np.where(np.eye(*X.shape), np.nan, X), np.c_[VALUES, X[:, 2]]
    for end, y in [
        (LogisticRegression(), THREE),
        (make_pipeline(PCA(2), SVC()), TWO),
        (BaggingClassifier(SVC(), 2, bootstrap=False), TWO),
        (Ridge(), values),
        (make_pipeline(PCA(2), Ridge()), values),
        (MultiOutputRegressor(SVR()), values),
        (MultiOutputClassifier(SVC()), np.c_[TWO, THREE]),
    ]:
        source = make_pipeline(StandardScaler(), end).fit(X, y)
        yield from (rtbe.adapt(source, cache_bytes=1 << 14, strategy=name) for name in ("auto", "mean"))
        yield rtbe.adapt(source, cache_bytes=1 << 14, data=(holed, None)).calibrate(X, y)


def needs_rows(model):
    return model.strategy in ("rtbe", "retrain") or "false positive rate" in repr(model)


def write_saved(models, corpus):
    pairs = itertools.product(sources(), STRATEGIES)
    machines = (rtbe.adapt(svm, strategy=name, cache_bytes=1 << 14, **own) for (svm, own), name in pairs)
    for i, model in enumerate(itertools.chain(machines, other_sources())):
        model.save(models / f"{i:03}.rtbe", keep_rows=needs_rows(model))
        (corpus / f"seed-{i}").write_bytes(bytes([i]))


def libsvm_files(path):
    scalings = itertools.cycle(SCALINGS)
    for svm_type, kernel in itertools.product(range(5), range(4)):
        y = VALUES if svm_type > 2 else TWO if kernel % 2 else THREE
        options = f"-q -s {svm_type} -t {kernel} -b {int(svm_type == 0)}"
        svmutil.svm_save_model(str(path), svmutil.svm_train(y[:6].tolist(), X[:6].tolist(), options))
        yield path.read_bytes().replace(b"SV\n", b"coef \n1 2 3 \nSV \n" if kernel == 0 else b"SV\n")
        yield path.read_bytes() + SCALING_FOLLOWS + next(scalings).encode()


def svmlight_files(path):
    for kernel, kind in itertools.product(("linear", "poly", "rbf", "sigmoid"), (SVC, SVR)):
        text = writers.svmlight_text(kind(kernel=kernel, gamma=0.5).fit(X[:5], TWO[:5])).encode()
        yield from (text, text + SCALING_FOLLOWS + SCALINGS[kind is SVC].encode())


def liblinear_files(path):
    for solver, (y, bias) in itertools.product(writers.LIBLINEAR_SOLVERS, [(TWO, -1), (THREE, 1)]):
        writers.write_liblinear(path, solver, X, y, -1 if solver == 21 else bias)
        yield from (path.read_bytes(), path.read_bytes() + SCALING_FOLLOWS + SCALINGS[solver % 2].encode())


def opencv_files(path):
    suffixes = itertools.cycle([".xml", ".yml", ".xml", ".yml", ".json", ".xml", ".yml.gz"])
    for svm_type, kernel in itertools.product(writers.OPENCV_TYPES, writers.OPENCV_KERNELS):
        weights, saved = [1, 2, 3] if kernel == "RBF" else None, path.with_suffix(next(suffixes))
        writers.opencv_svm(svm_type, kernel, abs(X[:6]), THREE[:6], weights).save(str(saved))
        yield saved.read_bytes()
    yield writers.OPENCV_2.encode()


def onnx_files(path):
    frame = pd.DataFrame(X, columns=list("abc"))
    for steps, rows, y in [
        ([StandardScaler(), SVC(probability=True)], X.astype("f"), np.array(["a", "b", "c"])[THREE]),
        (
            [SimpleImputer(missing_values=-1.0), MinMaxScaler(clip=True), SVC(kernel="poly")],
            X.astype("f"),
            TWO,
        ),
        ([make_column_transformer((StandardScaler(), [2, 0])), SVR(kernel="sigmoid")], X, VALUES),
        ([make_column_transformer((StandardScaler(), ["b"]), remainder="passthrough"), SVR()], frame, TWO),
        ([OneClassSVM(kernel="linear")], X.astype("f"), None),
        *(([StandardScaler(), LogisticRegression()], X.astype("f"), y) for y in (TWO, THREE)),
        *(([StandardScaler(), SGDClassifier()], X.astype("f"), y) for y in (TWO, THREE)),
        *(([StandardScaler(), LinearSVR()], X.astype(dtype), VALUES) for dtype in "fd"),
    ]:
        yield writers.write_onnx(path, make_pipeline(*steps).fit(rows, y), rows).read_bytes()


def main(folder, target):
    warnings.simplefilter("ignore")
    models, corpus = Path(folder, "models"), Path(folder, "corpus", target)
    for made in (models, corpus):
        made.mkdir(parents=True, exist_ok=True)
    if target == "saved":
        write_saved(models, corpus)
        return
    with tempfile.TemporaryDirectory() as scratch:
        for i, data in enumerate(globals()[f"{target}_files"](Path(scratch, "model"))):
            (corpus / f"seed-{i}").write_bytes(bytes([i % 3 * 2 + 16 * data.endswith(b"\f20 6\n")]) + data)


if __name__ == "__main__":
    main(*sys.argv[1:])
