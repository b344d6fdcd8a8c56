"""The part of `python -m bench.trees` that times rtbe beside the other runtimes of trees, on one thread."""

import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnxruntime
from lightgbm import Booster, LGBMClassifier
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.datasets import make_classification
from xgboost import XGBClassifier

import rtbe

from .conditional_cases import remember
from .tables import print_table

N_COLUMNS, N_TIMED, ROUNDS = 30, 2000, 7


def peers(light, X, y):
    """Each as a function of rows, and the type that it takes. XGBoost grows trees of the same size."""
    extreme = XGBClassifier(max_depth=0, max_leaves=31, grow_policy="lossguide", learning_rate=0.1, n_jobs=1)
    booster = extreme.fit(X, y).get_booster()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    graph = convert_lightgbm(light, initial_types=[("X", FloatTensorType([None, N_COLUMNS]))], zipmap=False)
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    found = {
        "LightGBM": (lambda rows: light.booster_.predict(rows, num_threads=1), float),
        "XGBoost": (booster.inplace_predict, np.float32),
        "ONNX Runtime": (lambda rows: session.run(["probabilities"], {"X": rows}), np.float32),
    }
    if find_spec("lleaves"):
        import lleaves

        with tempfile.TemporaryDirectory() as folder:
            light.booster_.save_model(path := Path(folder, "model.txt"))
            (compiled := lleaves.Model(str(path))).compile()
        found["lleaves"] = (lambda rows: compiled.predict(rows, n_jobs=1), float)
    return found


def microseconds(jobs):
    """Of CPU time for each row, at best. The jobs take turns, so that a busy machine slows them alike."""
    best = dict.fromkeys(jobs, np.inf)
    for _ in range(ROUNDS):
        for key, (function, arguments) in jobs.items():
            start = time.process_time()
            for argument in arguments:
                function(argument)
            spent = time.process_time() - start
            best[key] = min(best[key], 1e6 * spent / len(arguments) / len(np.atleast_2d(arguments[0])))
    return best


def print_answering():
    X, y = make_classification(5000 + 5 * N_TIMED, N_COLUMNS, n_informative=15, flip_y=0.1, random_state=0)
    (X, rows), y = np.split(X, [5000]), y[:5000]
    light = LGBMClassifier(n_jobs=1, verbose=-1).fit(X, y)
    model, jobs = rtbe.adapt(light), {}
    holed = np.where(np.random.default_rng(0).permutation(N_COLUMNS) < 0.3 * N_COLUMNS, np.nan, rows)
    for name, (function, dtype) in peers(light, X, y).items():
        own = rows.astype(dtype)
        jobs |= {(name, 0): (function, list(own[:N_TIMED, np.newaxis])), (name, 1): (function, [own])}
    for name, own in ("rtbe, with its risk", rows), ("the same with 30% missing", holed):
        jobs |= {(name, 0): (model.decide, list(own[:N_TIMED])), (name, 1): (model.answer, [own])}
    times = microseconds(jobs)
    lines = [[name, f"{times[name, 0]:.1f}", f"{times[name, 1]:.2f}"] for name, way in jobs if not way]
    print_table(
        "Microseconds for a row, with 100 trees of 31 leaves",
        ["", "one row from Python", "in a batch"],
        lines,
    )


@remember
def long_booster():
    X, y = make_classification(1000, 100, n_informative=40, flip_y=0.3, random_state=0)
    booster = LGBMClassifier(
        n_estimators=10_000, learning_rate=0.002, colsample_bytree=0.2, n_jobs=1, verbose=-1
    )
    return booster.fit(X, y).booster_


def print_adapting():
    booster, lines = long_booster(), []
    for count in 100, 1000, 10_000:
        own = Booster(model_str=booster.model_to_string(count))
        start = time.process_time()
        rtbe.adapt(own)
        lines.append([f"{own.num_trees():,}", f"{time.process_time() - start:.1f}"])
    print_table("`adapt` with no data, on 100 columns", ["trees", "seconds"], lines)


def main():
    print_answering()
    print_adapting()
