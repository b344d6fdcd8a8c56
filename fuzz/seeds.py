"""Write the models that fuzzing starts from: python -m fuzz.seeds FOLDER"""

import itertools
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from libsvm import svmutil
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, PowerTransformer, StandardScaler
from sklearn.svm import SVC, SVR, OneClassSVM

import rtbe
from rtbe.options import STRATEGIES

from .exercise import RANGES_FOLLOW

X = np.random.default_rng(0).normal(size=(18, 3)).round(2)
TWO, THREE, VALUES = np.arange(18) % 2, np.arange(18) % 3, X[:, 0] + X[:, 1]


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


def write_saved(models, corpus):
    for i, ((source, options), strategy) in enumerate(itertools.product(sources(), STRATEGIES)):
        rtbe.adapt(source, strategy=strategy, cache_bytes=1 << 14, **options).save(models / f"{i:03}.rtbe")
        (corpus / f"seed-{i}").write_bytes(bytes([i]))


def write_libsvm(corpus):
    ranges = RANGES_FOLLOW + b"y\n0 1\n2 3\nx\n-1 1\n1 0 4\n2 -3 3\n3 1 2.5\n"
    for svm_type, kernel in itertools.product(range(5), range(4)):
        y = VALUES if svm_type > 2 else TWO if kernel % 2 else THREE
        options = f"-q -s {svm_type} -t {kernel} -b {int(svm_type == 0)}"
        path = corpus / f"seed-{svm_type}-{kernel}"
        svmutil.svm_save_model(str(path), svmutil.svm_train(y[:6].tolist(), X[:6].tolist(), options))
        path.write_bytes(bytes([4 * svm_type + kernel]) + path.read_bytes() + ranges * (kernel == 2))


def main():
    warnings.simplefilter("ignore")
    models, saved, libsvm = (Path(sys.argv[1], part) for part in ("models", "corpus/saved", "corpus/libsvm"))
    for folder in (models, saved, libsvm):
        folder.mkdir(parents=True, exist_ok=True)
    write_saved(models, saved)
    write_libsvm(libsvm)


if __name__ == "__main__":
    main()
