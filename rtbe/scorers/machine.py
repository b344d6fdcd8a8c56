"""The operational data: all that a deployed SVM holds, in one form for every source.

A machine has *outputs*, each a kernel sum plus a bias. Its support vectors come in *segments*, and
all those of a segment feed the same outputs: weights[r, i] is vector i's weight in the output
segment_outputs[its segment, r]. In a LIBSVM classifier a segment is a class and feeds every pair that
has it. In a wrapper of two-class SVMs a segment is one side of one SVM.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._runtime.types import Array, Floats, Indices
from ..inputs.schema import Inputs

KERNELS = ("linear", "polynomial", "rbf", "sigmoid")
SCHEMES = (
    "pairs",  # an output for each pair of classes i < j, positive for i
    "rest",  # an output for each class
    "regression",
    "one_class",
)
RULES = ("vote", "confident_vote", "largest", "likeliest", "score_threshold", "probability_threshold")
LINKS = ("default", "coupled", "coupled_direct", "coupled_rest", "sigmoid", "isotonic", "temperature")
MAX_CLASSES = 1000
LARGEST = 1e100  # of any value or score, so that sums of their squares and products stay finite
MAX_VALUES = 1 << 29  # in the support vectors: 4 GB


class Rule(NamedTuple):
    """How scores or probabilities become a label. A threshold is reached by the class `positive`."""

    kind: str = "vote"
    positive: int = 1
    threshold: float = 0.0


class Link(NamedTuple):
    """How the source turns scores into probabilities: 1 / (1 + exp(slope * score + offset)), or curves."""

    kind: str = "default"
    slopes: tuple[float, ...] = ()
    offsets: tuple[float, ...] = ()
    curves: tuple[tuple[tuple[float, ...], tuple[float, ...]], ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Machine:
    """A trained SVM and the steps in front of it. Pass it to `rtbe.adapt`; its fields are not public."""

    inputs: Inputs
    scheme: str
    kernel: str
    degree: int = 0
    coef0: float = 0.0
    support_vectors: Floats
    weights: Floats
    biases: Floats
    segment_sizes: Indices
    segment_outputs: Indices
    segment_gammas: Floats
    classes: Array  # empty for regression and one-class models
    support_classes: Indices  # zeros where there are no classes
    class_weights: Floats
    cost: float  # the bound C on a weight, before class weights
    rule: Rule = field(default_factory=Rule)
    link: Link = field(default_factory=Link)
    sign: int = 1  # the source shows sign * score
    shows_votes: bool = False  # decision_function is scikit-learn's one-against-rest shape
    found: tuple[str, ...] = ()  # the source's steps, for printing
    bypassed: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # The compiled code trusts what passes here, and it may have come from a damaged file.
        self._check_arrays()
        self._check_segments()
        self._check_decision()

    def __repr__(self) -> str:
        vectors, features = self.support_vectors.shape
        return f"<{self.kernel} SVM with {vectors} support vectors in {features} features>"

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @cached_property
    def output_classes(self) -> Indices:
        """For each output of a classifier, the class that it is positive for and the other (-1: the rest)."""
        if self.scheme == "pairs":
            return np.column_stack(np.triu_indices(self.n_classes, 1))
        return np.column_stack([np.arange(self.n_classes), np.full(self.n_classes, -1)])

    def segments(self) -> Iterator[tuple[slice, Indices]]:
        """Each segment's support vectors, and the outputs that they feed."""
        stops = np.cumsum(self.segment_sizes)
        for stop, size, outputs in zip(stops, self.segment_sizes, self.segment_outputs, strict=True):
            yield slice(stop - size, stop), outputs

    def linear_weights(self) -> Floats:
        """For a linear kernel, the one vector that each output is a product with."""
        vectors = np.zeros((len(self.biases), self.support_vectors.shape[1]))
        for part, outputs in self.segments():
            vectors[outputs] += self.weights[:, part] @ self.support_vectors[part]
        return vectors

    def score_bounds(self, rows: Floats | None = None) -> Floats:
        """For each output, a bound on the terms that sum to a support vector's score, or to these rows'."""
        vectors = self.support_vectors if rows is None else rows
        if self.kernel == "linear":
            return np.asarray(abs(self.linear_weights()) @ abs(vectors).max(axis=0, initial=0))
        largest = 1.0
        if self.kernel == "polynomial":
            norm = np.einsum("ij,ij->i", vectors, vectors).max(initial=0)
            largest = (abs(self.segment_gammas).max() * norm + abs(self.coef0)) ** self.degree
        bounds = np.zeros(len(self.biases))
        for part, outputs in self.segments():
            bounds[outputs] += abs(self.weights[:, part]).sum(axis=1) * largest
        return bounds

    def _check_arrays(self) -> None:
        _require(self.scheme in SCHEMES and self.kernel in KERNELS, "its kind or kernel is unknown")
        _require(self.classes.ndim == 1 and self.weights.ndim == 2, "its classes or weights are misshapen")
        _require(self.n_classes <= MAX_CLASSES, f"it has more than the limit of {MAX_CLASSES} classes")
        _require(
            (self.n_classes > 0) == (self.scheme in ("pairs", "rest")), "its classes do not fit its kind"
        )
        _require(self.segment_sizes.ndim == 1 and self.segment_sizes.size > 0, "it has no segments")
        (n_weights, n_vectors), n_segments = self.weights.shape, len(self.segment_sizes)
        n_outputs = len(self.output_classes) if self.n_classes else 1
        _require(n_weights <= n_outputs, "it has more weights than outputs")
        _require(
            self.kernel != "linear" or n_outputs * len(self.inputs.features) <= MAX_VALUES,
            f"a vector for each of its outputs would pass the limit of {MAX_VALUES:,} values",
        )
        for name, dtype, shape in (
            ("support_vectors", np.float64, (n_vectors, len(self.inputs.features))),
            ("weights", np.float64, (n_weights, n_vectors)),
            ("biases", np.float64, (n_outputs,)),
            ("segment_sizes", np.intp, (n_segments,)),
            ("segment_outputs", np.intp, (n_segments, n_weights)),
            ("segment_gammas", np.float64, (n_segments,)),
            ("support_classes", np.intp, (n_vectors,)),
            ("class_weights", np.float64, (self.n_classes,)),
        ):
            array = getattr(self, name)
            _require(array.dtype == dtype, f"{name} has the type {array.dtype}")
            _require(array.shape == shape, f"{name} has the shape {array.shape}, not {shape}")
            _require(is_moderate(array), f"{name} is not finite, or is past {LARGEST:g}")
        _require(is_moderate(self.coef0) and np.isfinite(self.cost), "its coef0 or C is not finite")
        _require(0 <= self.degree <= 1000, "its degree is not between 0 and 1000")
        _require(self.kernel != "rbf" or (self.segment_gammas >= 0).all(), "its gamma is negative")
        _require((self.class_weights >= 0).all(), "a class weight is negative")

    def _check_segments(self) -> None:
        n_vectors, outputs = len(self.support_vectors), np.sort(self.segment_outputs, axis=1)
        _require(
            _within(self.segment_sizes, n_vectors + 1) and self.segment_sizes.sum() == n_vectors,
            f"its counts of support vectors do not add up to the {n_vectors} that it holds",
        )
        _require(
            _within(outputs, len(self.biases)) and np.diff(outputs).all(), "a segment has no such output"
        )
        _require(_within(self.support_classes, max(self.n_classes, 1)), "a support vector has no such class")

    def _check_decision(self) -> None:
        rule, link, n = self.rule, self.link, self.n_classes
        pairs, rest = self.scheme == "pairs", self.scheme == "rest"
        rules = {"vote": not rest, "confident_vote": pairs, "largest": rest, "likeliest": n > 1}
        rules["score_threshold"] = rules["probability_threshold"] = pairs and n == 2
        _require(rules.get(rule.kind) and rule.positive in (0, 1), "its rule for labels does not fit it")
        _require(self.sign in (1, -1) and (pairs or not self.shows_votes), "its scores have no such form")

        n_columns = 1 if n == 2 else n
        calibrated = (pairs and n == 2) or (n > 2 and (rest or self.shows_votes))
        allowed, n_slopes, n_curves = {
            "default": (True, 0, 0),
            "coupled": (pairs, len(self.biases), 0),
            "coupled_direct": (pairs, len(self.biases), 0),
            "coupled_rest": (rest, n, 0),
            "sigmoid": (calibrated, n_columns, 0),
            "isotonic": (calibrated, 0, n_columns),
            "temperature": (calibrated, 1, 0),
        }.get(link.kind, (False, 0, 0))
        _require(
            allowed
            and np.shape(link.slopes) == np.shape(link.offsets) == (n_slopes,)
            and is_moderate([link.slopes, link.offsets])
            and len(link.curves) == n_curves
            and all(np.shape(x) == np.shape(y) == (len(x),) and len(x) for x, y in link.curves)
            and all(is_moderate(x) and is_moderate(np.subtract(y, 0.5), 0.5 + 1e-9) for x, y in link.curves),
            "its probabilities do not fit its classes",
        )
        _require(rule.kind != "largest" or n > 2, "one against the rest needs three classes")


def pair_outputs(n_classes: int) -> Indices:
    """LIBSVM's layout: row r of class i's weights belongs to its pair with the r-th other class."""
    first, second = np.triu_indices(n_classes, 1)
    pair = np.zeros((n_classes, n_classes), np.intp)
    pair[first, second] = pair[second, first] = np.arange(len(first))
    return pair[~np.eye(n_classes, dtype=bool)].reshape(n_classes, n_classes - 1)


def check_size(n_vectors: int, n_features: int) -> None:
    """Refuse, before anything is allocated, support vectors too large to hold densely."""
    if n_vectors * n_features > MAX_VALUES:
        raise ValueError(
            f"The model has {n_vectors:,} support vectors of {n_features:,} features. rtbe stores them "
            f"densely, and its limit is {MAX_VALUES:,} values."
        )


def is_moderate(values: Any, limit: float = LARGEST) -> bool:
    """False for NaN too."""
    return bool(-limit <= np.min(values, initial=0) and np.max(values, initial=0) <= limit)


def _within(values: Indices, stop: int) -> bool:
    return bool(((values >= 0) & (values < stop)).all())


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(f"The model is not a valid SVM: {problem}.")
