"""Other runtimes, each as a function of NumPy rows, on one thread.

Each takes a fitted model, some complete rows, and their targets if those are its training rows. It raises
TypeError for a model that it cannot run.
"""

import ctypes
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn.base import is_regressor
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.svm import SVC, SVR


def scikit_learn(model, X, y=None):
    return model.predict


def onnx_runtime(model, X, y=None):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads, options.log_severity_level = 1, 1, 3
    session = onnxruntime.InferenceSession(_as_onnx(model, X).SerializeToString(), options)
    wanted = [session.get_outputs()[0].name]
    return lambda rows: session.run(wanted, {"X": rows.astype(np.float32, copy=False)})[0]


def _as_onnx(model, X):
    library = type(model).__module__.split(".")[0]
    if library in ("lightgbm", "xgboost"):
        import onnxmltools
        from onnxmltools.convert.common.data_types import FloatTensorType

        types = [("X", FloatTensorType([None, X.shape[1]]))]
        if library == "xgboost":
            return onnxmltools.convert_xgboost(model, initial_types=types)
        return onnxmltools.convert_lightgbm(model, initial_types=types, zipmap=False)
    from skl2onnx import to_onnx

    only_labels = {"zipmap": False, "raw_scores": True} if isinstance(model, SVC) else None
    return to_onnx(model, X[:1].astype(np.float32), options=only_labels)


def intelex(model, X, y=None):
    from sklearnex import svm

    _require_svm(model)
    own = (svm.SVR if is_regressor(model) else svm.SVC)(**model.get_params(), n_jobs=1)
    if y is not None:
        return own.fit(X, y).predict
    if len(model.intercept_) > 1:
        raise TypeError("It runs an SVC of several classes only if it has trained it.")
    for name in vars(model).keys() - {"_dual_coef_", "_intercept_"}:  # which it derives from the public two
        setattr(own, name, getattr(model, name))
    return own.predict


def libsvm(model, X, y=None):
    """Through one reused node array, which is far quicker than the package's own conversion."""
    from libsvm import svm as types
    from libsvm import svmutil

    _require_svm(model)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model")).write_text(_as_libsvm(model))
        loaded = svmutil.svm_load_model(str(path))
    nodes = np.zeros(X.shape[1] + 1, np.dtype([("index", np.intc), ("value", np.float64)], align=True))
    nodes["index"] = [*range(1, X.shape[1] + 1), -1]
    values, pointer = nodes["value"][:-1], nodes.ctypes.data_as(ctypes.POINTER(types.svm_node))
    labels = None if is_regressor(model) else model.classes_.tolist()

    def predict(rows):
        found = []
        for row in rows:
            values[:] = row
            found.append(types.libsvm.svm_predict(loaded, pointer))
        return found if labels is None else [labels[int(index)] for index in found]

    return predict


def _as_libsvm(svm):
    def joined(values):
        return " ".join(map(repr, np.ravel(values).tolist()))

    n_classes = len(getattr(svm, "classes_", "ab"))
    lines = [
        f"svm_type {'epsilon_svr' if is_regressor(svm) else 'c_svc'}",
        f"kernel_type {'polynomial' if svm.kernel == 'poly' else svm.kernel}",
        f"degree {svm.degree}\ngamma {joined(svm._gamma)}\ncoef0 {joined(svm.coef0)}",
        f"nr_class {n_classes}\ntotal_sv {len(svm.support_vectors_)}\nrho {joined(-svm._intercept_)}",
        *([] if is_regressor(svm) else [f"label {joined(range(n_classes))}\nnr_sv {joined(svm.n_support_)}"]),
        "SV",
    ]
    for weights, vector in zip(svm._dual_coef_.T, svm.support_vectors_.tolist(), strict=True):
        lines.append(" ".join([joined(weights), *(f"{i}:{x!r}" for i, x in enumerate(vector, 1) if x)]))
    return "\n".join(lines) + "\n"


def _require_svm(model):
    if not isinstance(model, SVC | SVR) or not isinstance(model.support_vectors_, np.ndarray):
        raise TypeError("It runs only an SVC or an SVR by itself.")


def compiled_trees(model, X, y=None):
    import lleaves

    if not hasattr(model, "booster_"):
        raise TypeError("It runs only LightGBM's models.")
    with tempfile.TemporaryDirectory() as folder:
        model.booster_.save_model(path := Path(folder, "model.txt"))
        (compiled := lleaves.Model(str(path))).compile()

    def predict(rows):
        found = compiled.predict(rows, n_jobs=1)
        if is_regressor(model):
            return found
        return model.classes_.take(found > 0.5 if found.ndim == 1 else found.argmax(axis=1))

    return predict


def agrees(predict, rows, expected):
    """As far as one in float32, or one that was trained anew, can."""
    found = np.ravel(predict(rows))
    if expected.dtype.kind != "f":
        return np.mean(found == expected) > 0.97
    return np.mean(abs(found - expected) <= 0.05 * expected.std()) > 0.97


# Name -> how to build it, and the precision that it computes in.
PEERS = {
    "scikit-learn": (scikit_learn, "float64"),
    "LIBSVM": (libsvm, "float64"),
    "ONNX Runtime": (onnx_runtime, "float32"),
}
if find_spec("sklearnex"):
    PEERS |= {"intelex 64": (intelex, "float64"), "intelex 32": (intelex, "float32")}
TREE_PEERS = {"lleaves": (compiled_trees, "float64")}

# What answers a row with holes without rtbe, when put before the SVM.
IMPUTERS = {"SimpleImputer": SimpleImputer, "KNNImputer": KNNImputer}
