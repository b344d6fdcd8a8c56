"""Model files from each writer itself. The fuzzers start from them too."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC

OPENCV_TYPES = ("C_SVC", "NU_SVC", "ONE_CLASS", "EPS_SVR", "NU_SVR")
OPENCV_KERNELS = ("LINEAR", "POLY", "RBF", "SIGMOID", "CHI2", "INTER")
LIBLINEAR_SOLVERS = (*range(8), 11, 12, 13, 21)
LABELS = np.array([9, -1, 4, 2])
OPENCV_2 = """<?xml version="1.0"?>
<opencv_storage>
<my_svm type_id="opencv-ml-svm">
  <svm_type>C_SVC</svm_type>
  <kernel><type>SIGMOID</type><gamma>0.5</gamma><coef0>0.25</coef0></kernel>
  <C>1.</C>
  <var_all>3</var_all>
  <var_count>2</var_count>
  <class_count>2</class_count>
  <class_labels type_id="opencv-matrix"><rows>1</rows><cols>2</cols><dt>i</dt><data>3 7</data></class_labels>
  <var_idx type_id="opencv-matrix"><rows>1</rows><cols>2</cols><dt>i</dt><data>0 2</data></var_idx>
  <sv_total>2</sv_total>
  <support_vectors><_>1. 2.</_><_>-1. 0.5</_></support_vectors>
  <decision_functions>
    <_><sv_count>2</sv_count><rho>0.125</rho><alpha>1. -1.</alpha><index>1 0</index></_>
  </decision_functions></my_svm>
</opencv_storage>
"""
ORFEO = """<?xml version="1.0" ?>
<FeatureStatistics>
  <Statistic name="mean">{}</Statistic>
  <Statistic name="stddev">{}</Statistic>
</FeatureStatistics>
""".format(*("".join(f'<StatisticVector value="{x}" />' for x in row) for row in ((10, -3, 0), (2, 4, 0.5))))
# Each has the centres 10, -3 and 0, and the scales 2, 4 and 0.5.
SCALINGS = {
    "e1071": "10 2\n-3 4\n0 0.5\n",
    "SVM.NET Gaussian": "3\n10 2\n-3 4\n0 0.5\n",
    "SVM.NET range": "3\n8 -7 -0.5\n4 8 1\n-1 2\n",
    "Orfeo": ORFEO,
    "OpenCV": "%YAML:1.0\nrange: !!opencv-matrix\n  rows: 2\n  cols: 3\n  data: [8, -7, -.5, 12., 1, .5]\n",
}


def histograms(n_classes, n_rows=120, width=5, seed=0):
    """Rows that float32 holds, with no negative value and some zeros; their labels; and values."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    centres = np.random.default_rng(9).uniform(0, 1.5, (n_classes, width))
    X = np.maximum(
        centres[y] + 0.3 * rng.normal(size=(n_rows, width)) + 0.2 * rng.normal(size=(n_rows, 1)), 0
    )
    return X.astype(np.float32).astype(float), LABELS[y], X[:, 0] - X[:, 1] ** 2


def opencv_svm(svm_type, kernel, X, y, class_weights=None):
    import cv2

    svm = cv2.ml.SVM_create()
    svm.setType(getattr(cv2.ml, f"SVM_{svm_type}"))
    svm.setKernel(getattr(cv2.ml, f"SVM_{kernel}"))
    for name, value in {"Gamma": 0.1, "Coef0": 0.2, "Degree": 3, "Nu": 0.4, "P": 0.05, "C": 2}.items():
        getattr(svm, f"set{name}")(value)
    if class_weights is not None:
        svm.setClassWeights(np.array([class_weights], float))
    svm.train(
        X.astype(np.float32), cv2.ml.ROW_SAMPLE, y.astype(np.float32 if "SVR" in svm_type else np.int32)
    )
    return svm


def write_liblinear(path, solver, X, y, bias=-1):
    from liblinear import liblinearutil

    labels = np.ones(len(X)) if solver == 21 else y
    trained = liblinearutil.train(labels.tolist(), X.tolist(), f"-q -s {solver} -B {bias}")
    liblinearutil.save_model(str(path), trained)
    return trained


def write_onnx(path, estimator, X, **options):
    from skl2onnx import to_onnx

    if isinstance(estimator, Pipeline) and isinstance(estimator[-1], LinearSVC):
        options["options"] = {id(estimator[-1]): {"nocl": False}}  # or it is given an option that it lacks
    with warnings.catch_warnings(action="ignore"):
        path.write_bytes(to_onnx(estimator, X[:1], **options).SerializeToString())
    return path


def svmlight_text(svm):
    """A two-class SVC or an SVR, line by line as SVMlight's write_model prints it."""
    kind = ("linear", "poly", "rbf", "sigmoid").index(svm.kernel)
    is_rbf = svm.kernel == "rbf"
    lines = [
        "SVM-light Version V6.02",
        f"{kind} # kernel type",
        f"{svm.degree} # kernel parameter -d ",
        f"{svm.gamma if is_rbf else 1:.8g} # kernel parameter -g ",
        f"{1 if is_rbf else svm.gamma:.8g} # kernel parameter -s ",
        f"{svm.coef0:.8g} # kernel parameter -r ",
        "empty# kernel parameter -u ",
        f"{svm.n_features_in_} # highest feature index ",
        f"{svm.shape_fit_[0]} # number of training documents ",
        f"{len(svm.support_) + 1} # number of support vectors plus 1 ",
        f"{-svm.intercept_[0]:.8g} # threshold b, each following line is a SV (starting with alpha*y)",
    ]
    vectors = sparse.csr_matrix(svm.support_vectors_)
    for i in np.argsort(svm.support_):
        values = "".join(
            f"{j + 1}:{x:.8g} " for j, x in zip(vectors[i].indices, vectors[i].data, strict=True)
        )
        lines.append(f"{svm.dual_coef_[0, i]:.32g} {values}#")
    return "\n".join(lines) + "\n"
