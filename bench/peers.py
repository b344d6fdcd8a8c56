"""Other SVM runtimes, each as a function of NumPy rows, on one thread."""

import ctypes
from importlib.util import find_spec

import numpy as np
from sklearn.base import is_regressor
from sklearn.impute import KNNImputer, SimpleImputer


def scikit_learn(svm, X, y):
    return svm.predict


def onnx_runtime(svm, X, y):
    import onnxruntime
    from skl2onnx import to_onnx

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    only_labels = None if is_regressor(svm) else {"zipmap": False, "raw_scores": True}
    graph = to_onnx(svm, X[:1].astype(np.float32), options=only_labels)
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    wanted = [session.get_outputs()[0].name]
    return lambda rows: session.run(wanted, {"X": rows.astype(np.float32, copy=False)})[0]


def intelex(svm, X, y):
    from sklearnex.svm import SVC, SVR

    return (SVR if is_regressor(svm) else SVC)(C=svm.C, gamma=svm.gamma, n_jobs=1).fit(X, y).predict


def libsvm(svm, X, y):
    """Through one reused node array, which is far quicker than the package's own conversion."""
    from libsvm import svm as types
    from libsvm import svmutil

    options = f"-q -s {3 if is_regressor(svm) else 0} -c {svm.C} -g {1 / (X.shape[1] * X.var())}"
    model = svmutil.svm_train(y.tolist(), X.tolist(), options)
    nodes = np.zeros(X.shape[1] + 1, np.dtype([("index", np.intc), ("value", np.float64)], align=True))
    nodes["index"] = [*range(1, X.shape[1] + 1), -1]
    values, pointer = nodes["value"][:-1], nodes.ctypes.data_as(ctypes.POINTER(types.svm_node))

    def predict(rows):
        labels = []
        for row in rows:
            values[:] = row
            labels.append(types.libsvm.svm_predict(model, pointer))
        return labels

    return predict


# Name -> how to build it, and the precision that it computes in.
PEERS = {
    "scikit-learn": (scikit_learn, "float64"),
    "LIBSVM": (libsvm, "float64"),
    "ONNX Runtime": (onnx_runtime, "float32"),
}
if find_spec("sklearnex"):
    PEERS |= {"intelex 64": (intelex, "float64"), "intelex 32": (intelex, "float32")}

# What answers a row with holes without rtbe, when put before the SVM.
IMPUTERS = {"SimpleImputer": SimpleImputer, "KNNImputer": KNNImputer}
