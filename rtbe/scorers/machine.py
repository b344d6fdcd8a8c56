"""The operational data: all that a deployed SVM holds, in one form for every source.

Each of a machine's outputs is a kernel sum plus a bias. Its support vectors come in *segments*, and
all those of a segment feed the same outputs: weights[r, i] is vector i's weight in the output
segment_outputs[its segment, r]. In a LIBSVM classifier a segment is a class and feeds every pair that
has it. In a wrapper of two-class SVMs a segment is one side of one SVM.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._runtime.lazy import cached_property
from .._runtime.types import Floats, Indices
from . import calculus
from ._kernel import KERNELS, Kernel
from .head import LARGEST, Records, Source, check_array, is_moderate, require

MAX_VALUES = 1 << 29  # in the support vectors: 4 GB
LARGEST_SINGLE = 1e37


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Machine(Source):
    """A trained SVM and the steps in front of it. Pass it to `rtbe.adapt`; its fields are not public."""

    scorer_kind = "kernel"
    saved_settings = (
        ("kernel", str),
        ("degree", int),
        ("coef0", float),
        ("cost", float),
        ("n_training_rows", int),
    )
    saved_floats = ("support_vectors", "weights", "biases", "segment_gammas")
    saved_indices = ("segment_sizes", "segment_outputs", "support_classes")
    kernel: str
    degree: int = 0
    coef0: float = 0.0
    support_vectors: Floats
    weights: Floats
    biases: Floats
    segment_sizes: Indices
    segment_outputs: Indices
    segment_gammas: Floats
    support_classes: Indices  # zeros where there are no classes
    cost: float  # the bound C on a weight, before class weights
    n_training_rows: int = 0  # 0 where the source does not tell

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_arrays()
        self._check_segments()

    def __repr__(self) -> str:
        vectors, features = self.support_vectors.shape
        return f"<{self.kernel} SVM with {vectors} support vectors in {features} features>"

    @property
    def machine(self) -> Machine:
        return self

    @property
    def dense_width(self) -> int:
        return len(self.inputs.features)

    def records(self) -> Records | None:
        if not len(distinct := np.unique(self.originals)):
            return None
        # A file may not say. About half of the rows become support vectors, as a rule. A one-class model's
        # weights add up to nu times the rows' count, and nu is taken to be a tenth.
        guess = 10 * min(float(self.weights.sum()), 1e12) if self.scheme == "one_class" else 2 * len(distinct)
        n_rows = max(self.n_training_rows or round(guess), len(distinct))
        return Records(self.support_vectors[distinct], self.support_classes[distinct], n_rows)

    @cached_property
    def originals(self) -> Indices:
        """For each support vector, the first that is the same row: the SVMs of a wrapper share rows."""
        if len(self.segment_sizes) <= max(self.n_classes, 1):
            return np.arange(len(self.support_vectors))
        seen: dict[tuple[int, bytes], int] = {}
        pairs = zip(self.support_classes.tolist(), self.support_vectors, strict=True)
        return np.array(
            [seen.setdefault((label, row.tobytes()), i) for i, (label, row) in enumerate(pairs)], np.intp
        )

    @property
    def is_smooth(self) -> bool:
        return self.machine is not None

    def gradients(self, rows: Floats, readouts: Floats) -> Floats:
        return calculus.gradients(self, rows, readouts)

    def make_scorer(self, dtype: str) -> Kernel:
        return Kernel(self, dtype)

    def check_scores(self, rows: Floats | None, dtype: str) -> None:
        """Biases and risks come from these rows' scores, and one overflow would make them all NaN."""
        limit = LARGEST if dtype == "float64" else LARGEST_SINGLE
        with np.errstate(over="ignore", invalid="ignore"):
            bounds = self.score_bounds(rows)
        if not is_moderate(bounds, limit):
            raise ValueError(
                f"The model's scores on its support vectors or data could pass {limit:g}, which is too large "
                f"for {dtype}. Scale the features before training."
            )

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
        elif self.kernel == "intersection":
            sizes = (abs(some).sum(axis=1).max(initial=0) for some in (vectors, self.support_vectors))
            largest = abs(self.segment_gammas).max() * max(sizes)
        bounds = np.zeros(len(self.biases))
        for part, outputs in self.segments():
            bounds[outputs] += abs(self.weights[:, part]).sum(axis=1) * largest
        return bounds

    def _check_arrays(self) -> None:
        require(self.kernel in KERNELS and self.weights.ndim == 2, "its kernel or its weights are unknown")
        require(self.segment_sizes.ndim == 1 and self.segment_sizes.size > 0, "it has no segments")
        (n_weights, n_vectors), n_segments = self.weights.shape, len(self.segment_sizes)
        n_outputs = self.n_outputs
        require(n_weights <= n_outputs, "it has more weights than outputs")
        require(
            self.kernel != "linear" or n_outputs * self.dense_width <= MAX_VALUES,
            f"a vector for each of its outputs would pass the limit of {MAX_VALUES:,} values",
        )
        for name, dtype, shape in (
            ("support_vectors", np.float64, (n_vectors, self.dense_width)),
            ("weights", np.float64, (n_weights, n_vectors)),
            ("biases", np.float64, (n_outputs,)),
            ("segment_sizes", np.intp, (n_segments,)),
            ("segment_outputs", np.intp, (n_segments, n_weights)),
            ("segment_gammas", np.float64, (n_segments,)),
            ("support_classes", np.intp, (n_vectors,)),
        ):
            check_array(name, getattr(self, name), dtype, shape)
        require(is_moderate(self.coef0) and np.isfinite(self.cost), "its coef0 or C is not finite")
        require(0 <= self.n_training_rows < 1 << 53, "its number of training rows is not a count")
        require(0 <= self.degree <= 1000, "its degree is not between 0 and 1000")
        decays = self.kernel in ("rbf", "chi_square")
        require(not decays or (self.segment_gammas >= 0).all(), "its gamma is negative")
        require(
            self.kernel != "chi_square" or (self.support_vectors >= 0).all(),
            "the chi-square kernel is for histograms, but a support vector has a negative value",
        )

    def _check_segments(self) -> None:
        n_vectors, outputs = len(self.support_vectors), np.sort(self.segment_outputs, axis=1)
        require(
            _within(self.segment_sizes, n_vectors + 1) and self.segment_sizes.sum() == n_vectors,
            f"its counts of support vectors do not add up to the {n_vectors} that it holds",
        )
        require(_within(outputs, len(self.biases)) and np.diff(outputs).all(), "a segment has no such output")
        require(_within(self.support_classes, max(self.n_classes, 1)), "a support vector has no such class")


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


def _within(values: Indices, stop: int) -> bool:
    return bool(((values >= 0) & (values < stop)).all())
