"""One fitted scikit-learn SVM -> Machine."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from .._runtime.types import Floats
from ..inputs.schema import Inputs
from ..scorers.head import Link, Rule
from ..scorers.machine import Machine, pair_outputs
from ..scorers.sparse import SparseRows, make_machine
from . import private
from .refusals import Unsupported

SVMS = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")
KERNEL_NAMES = {"linear": "linear", "poly": "polynomial", "rbf": "rbf", "sigmoid": "sigmoid"}


def svm_kind(estimator: Any) -> str | None:
    """Which of scikit-learn's SVMs it is. By name, since other libraries patch theirs into sklearn.svm."""
    stock = (kind.__name__ for kind in type(estimator).__mro__ if kind.__module__.startswith("sklearn.svm."))
    return next((name for name in stock if name in SVMS), None)


def check_kernel(svm: Any) -> None:
    if callable(svm.kernel) or svm.kernel not in KERNEL_NAMES:
        problem = (
            f"{type(svm).__name__} has a {'callable' if callable(svm.kernel) else svm.kernel} kernel, which "
            "cannot be evaluated on some of the features"
        )
        remedy = "Train with a linear, poly, rbf or sigmoid kernel"
        raise Unsupported(problem, remedy) if callable(svm.kernel) else ValueError(f"{problem}. {remedy}.")


def read_svm(svm: Any, inputs: Inputs) -> Machine:
    name, kind = type(svm).__name__, svm_kind(svm)
    check_kernel(svm)
    weights = _dense(svm.dual_coef_)
    n_vectors, vectors = weights.shape[1], svm.support_vectors_
    is_sparse = hasattr(vectors, "tocsr") and n_vectors
    vectors = SparseRows.of(vectors) if is_sparse else _dense(vectors).reshape(n_vectors, svm.n_features_in_)
    classes = np.array(svm.classes_) if is_classifier(svm) else np.empty(0)
    sizes = np.array(svm.n_support_ if len(classes) else [n_vectors], np.intp)
    if len(classes) and (len(sizes) != len(classes) or sizes.min() < 0 or sizes.sum() != n_vectors):
        raise ValueError(
            f"This {name} is inconsistent: n_support_ is {sizes.tolist()} for {len(classes)} classes and "
            f"{n_vectors} support vectors. If a whole class had zero weight, fit without its rows."
        )
    sign = -1 if len(classes) == 2 else 1  # scikit-learn turns LIBSVM's sign round for two classes
    shows_votes = len(classes) > 2 and svm.decision_function_shape == "ovr"
    link = Link()
    if len(classes) and hasattr(svm, "predict_proba"):
        slopes, offsets = (tuple(np.ravel(part).tolist()) for part in private.platt_parameters(svm))
        # Another library's SVC may keep its probabilities elsewhere, which the check on probe rows finds.
        link = Link("coupled", slopes, offsets) if len(slopes) == len(svm.intercept_) else link
    class_weights = np.array(getattr(svm, "class_weight_", ()), float)
    return make_machine(
        inputs=inputs,
        scheme="pairs" if len(classes) else "one_class" if kind == "OneClassSVM" else "regression",
        kernel=KERNEL_NAMES[svm.kernel],
        degree=int(svm.degree) if svm.kernel == "poly" else 0,
        coef0=float(svm.coef0),
        support_vectors=vectors,
        weights=sign * weights,
        biases=sign * np.array(svm.intercept_, float),
        segment_sizes=sizes,
        segment_outputs=pair_outputs(len(classes)) if len(classes) else np.zeros((1, 1), np.intp),
        segment_gammas=np.full(len(sizes), private.gamma(svm)),
        classes=classes,
        support_classes=np.repeat(np.arange(len(sizes)), sizes),
        class_weights=class_weights if len(class_weights) == len(classes) else np.ones(len(classes)),
        cost=float(abs(weights).max(initial=0) if kind in ("NuSVC", "OneClassSVM") else min(svm.C, 1e300)),
        n_training_rows=int(getattr(svm, "shape_fit_", (0,))[0]),
        rule=Rule("confident_vote" if shows_votes and svm.break_ties else "vote"),
        link=link,
        sign=sign,
        shows_votes=shows_votes,
        found=(name,),
    )


def _dense(matrix: Any) -> Floats:
    return np.array(matrix.toarray() if hasattr(matrix, "toarray") else matrix, float, order="C")
