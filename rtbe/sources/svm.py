"""One fitted scikit-learn SVM -> Machine."""

from __future__ import annotations

import copy
import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM

from .._runtime.types import Floats
from ..inputs.schema import Inputs
from ..scorers.machine import Link, Machine, Rule, check_size, pair_outputs
from . import private

SVMS = (SVC, NuSVC, SVR, NuSVR, OneClassSVM)
KERNEL_NAMES = {"linear": "linear", "poly": "polynomial", "rbf": "rbf", "sigmoid": "sigmoid"}
N_PROBES = 5


def check_kernel(svm: Any) -> None:
    if callable(svm.kernel) or svm.kernel not in KERNEL_NAMES:
        raise ValueError(
            f"{type(svm).__name__} has a {'callable' if callable(svm.kernel) else svm.kernel} kernel, which "
            "cannot be evaluated on some of the features. Train with a linear, poly, rbf or sigmoid kernel."
        )


def read_svm(svm: Any, inputs: Inputs) -> Machine:
    name = type(svm).__name__
    check_kernel(svm)
    check_size(*svm.support_vectors_.shape)
    weights = _dense(svm.dual_coef_)
    vectors = _dense(svm.support_vectors_).reshape(weights.shape[1], svm.n_features_in_)
    classes = np.array(svm.classes_) if is_classifier(svm) else np.empty(0)
    sizes = np.array(svm.n_support_ if len(classes) else [len(vectors)], np.intp)
    if len(classes) and (len(sizes) != len(classes) or sizes.min() < 0 or sizes.sum() != len(vectors)):
        raise ValueError(
            f"This {name} is inconsistent: n_support_ is {sizes.tolist()} for {len(classes)} classes and "
            f"{len(vectors)} support vectors. If a whole class had zero weight, fit without its rows."
        )
    sign = -1 if len(classes) == 2 else 1  # scikit-learn turns LIBSVM's sign round for two classes
    shows_votes = len(classes) > 2 and svm.decision_function_shape == "ovr"
    link = Link()
    if len(classes) and hasattr(svm, "predict_proba"):
        link = Link("coupled", *(tuple(part.tolist()) for part in private.platt_parameters(svm)))
    class_weights = np.array(getattr(svm, "class_weight_", ()), float)
    machine = Machine(
        inputs=inputs,
        scheme="pairs" if len(classes) else "one_class" if isinstance(svm, OneClassSVM) else "regression",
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
        cost=float(
            abs(weights).max(initial=0) if isinstance(svm, NuSVC | OneClassSVM) else min(svm.C, 1e300)
        ),
        rule=Rule("confident_vote" if shows_votes and svm.break_ties else "vote"),
        link=link,
        sign=sign,
        shows_votes=shows_votes,
        found=(name,),
    )
    _check_scores(svm, machine)
    return machine


def plain_scores(machine: Machine, rows: Floats) -> Floats:
    """A few complete rows' scores, through scikit-learn's kernels."""
    scores = np.tile(machine.biases, (len(rows), 1))
    centre = rows.mean(axis=0) if machine.kernel == "rbf" else 0
    for (part, outputs), gamma in zip(machine.segments(), machine.segment_gammas, strict=True):
        if part.stop > part.start:
            vectors = machine.support_vectors[part] - centre
            parameters = {"gamma": gamma, "coef0": machine.coef0, "degree": machine.degree}
            if machine.kernel == "polynomial":  # scikit-learn's refuses the degree 0
                values = (gamma * rows @ vectors.T + machine.coef0) ** machine.degree
            else:
                values = pairwise_kernels(
                    rows - centre, vectors, machine.kernel, filter_params=True, **parameters
                )
            scores[:, outputs] += values @ machine.weights[:, part].T
    return scores


def _check_scores(svm: Any, machine: Machine) -> None:
    """Make a changed private attribute, a subclass or an old pickle an error and not a wrong answer."""
    vectors = machine.support_vectors
    if not len(vectors):
        return
    probes = vectors[:: -(-len(vectors) // N_PROBES)]
    twin = copy.copy(svm)
    twin.decision_function_shape = "ovo"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about feature names
        try:
            theirs = (
                twin.predict(probes) if machine.scheme == "regression" else twin.decision_function(probes)
            )
        except AttributeError as error:
            raise ValueError(
                f"This {type(svm).__name__} cannot score rows ({error}). Fit it again."
            ) from error
    ours = machine.sign * np.concatenate([plain_scores(machine, probe[np.newaxis]) for probe in probes])
    gap = abs(ours - np.reshape(theirs, ours.shape))
    if not (gap <= 1e-6 * (1 + abs(ours)) + 1e-9 * machine.score_bounds()).all():
        raise ValueError(
            f"rtbe does not reproduce this {type(svm).__name__}'s scores on its own support vectors (they "
            f"differ by {gap.max():.3g}). It was changed after fitting, or pickled by another version of "
            "scikit-learn. Fit it again."
        )


def _dense(matrix: Any) -> Floats:
    return np.array(matrix.toarray() if hasattr(matrix, "toarray") else matrix, float, order="C")
