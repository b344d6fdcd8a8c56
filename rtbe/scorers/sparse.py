"""An SVM whose support vectors stay sparse, since they would be too large otherwise."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from .._runtime.lazy import cached_property
from .._runtime.types import Floats, Indices
from ..inputs.drawing import row_count
from ..inputs.entries import Entries
from ..inputs.schema import Inputs
from ._sparse import SPARSE_KERNELS, SparseKernel
from .head import Records, Stored, check_array, native, require
from .machine import MAX_VALUES, Machine, check_size

# A table keeps the strategies that learn how its features vary together. Words have little of that to learn.
FEWEST_FEATURES, FEWEST_VALUES, MOST_DENSITY = 4096, 1 << 21, 0.1
MOST_COMPACTED = 2048  # support vectors: the time is cubic in them, and the memory square


class SparseRows(NamedTuple):
    """Row i has `values` at `indices` from starts[i] to starts[i + 1], as in SciPy's CSR."""

    starts: Indices
    indices: Indices
    values: Floats
    width: int

    @classmethod
    def of(cls, matrix: Any) -> SparseRows:
        """From an array, or a sparse matrix of SciPy's."""
        (owners, indices, values), (n_rows, width) = Entries.of(matrix), matrix.shape
        return cls(owners.searchsorted(np.arange(n_rows + 1)), indices, values, width)

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    @property
    def owners(self) -> Indices:
        """The row of each value."""
        return np.repeat(np.arange(self.n_rows), np.diff(self.starts))

    @property
    def squared_norms(self) -> Floats:
        return np.bincount(self.owners, self.values**2, self.n_rows).astype(float)

    def dense(self, chosen: Indices | None = None) -> Floats:
        rows = np.zeros((self.n_rows if chosen is None else len(chosen), self.width))
        for row, i in zip(rows, range(self.n_rows) if chosen is None else chosen, strict=True):
            own = slice(self.starts[i], self.starts[i + 1])
            row[self.indices[own]] = self.values[own]
        return rows

    def products(self) -> Floats:
        """Of each row with each. SciPy has this, but an older file is fitted as it is loaded, by NumPy."""
        by_column = np.argsort(self.indices, kind="stable")
        owners, columns, values = self.owners[by_column], self.indices[by_column], self.values[by_column]
        firsts, stops = (columns.searchsorted(self.indices, side) for side in ("left", "right"))
        products = np.zeros((self.n_rows, self.n_rows))
        for row, own in zip(products, map(slice, self.starts, self.starts[1:]), strict=True):
            counts = stops[own] - firsts[own]  # of the values that share a column with each of its own
            met = np.arange(counts.sum()) + np.repeat(stops[own] - counts.cumsum(), counts)
            row[:] = np.bincount(owners[met], values[met] * self.values[own].repeat(counts), self.n_rows)
        return products

    def check(self, n_rows: int, width: int) -> None:
        check_array("starts", self.starts, np.intp, (n_rows + 1,))
        count = int(self.starts[-1])
        check_array("indices", self.indices, np.intp, (count,))
        check_array("values", self.values, np.float64, (count,))
        is_ordered = self.starts[0] == 0 and (np.diff(self.starts) >= 0).all()
        is_inside = self.width == width and ((self.indices >= 0) & (self.indices < width)).all()
        require(is_ordered and is_inside, "its sparse rows do not fit its features")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class SparseMachine(Machine):
    """`support_vectors` has no columns: see `vectors`. To the strategies it is no machine."""

    scorer_kind = "sparse"
    vectors: SparseRows

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.kernel in SPARSE_KERNELS, "its kernel has no sparse form")
        self.vectors.check(len(self.support_vectors), len(self.inputs.features))

    def __repr__(self) -> str:
        vectors, features = self.vectors.n_rows, self.vectors.width
        return f"<{self.kernel} SVM with {vectors} sparse support vectors in {features} features>"

    def stored(self) -> Stored:
        stored = super().stored()
        stored.arrays.update(
            starts=self.vectors.starts, indices=self.vectors.indices, values=self.vectors.values
        )
        return stored

    @classmethod
    def restored(cls, stored: Stored, **fields: Any) -> Self:
        starts, indices = (native(stored.arrays[name], np.intp) for name in ("starts", "indices"))
        vectors = SparseRows(starts, indices, stored.arrays["values"], len(fields["inputs"].features))
        return super().restored(stored, vectors=vectors, **fields)

    @property
    def machine(self) -> None:  # type: ignore[override]
        return None

    @property
    def dense_width(self) -> int:
        return 0

    @property
    def is_sparse(self) -> bool:
        return True

    @cached_property
    def feature_weights(self) -> Floats:
        """As if the kernel were linear."""
        vectors, total = self.vectors, np.zeros(self.vectors.width)
        segments = np.repeat(np.arange(len(self.segment_sizes)), self.segment_sizes)
        for output in range(self.n_outputs):
            weights = (self.weights.T * (self.segment_outputs[segments] == output)).sum(axis=1)
            total += (
                np.bincount(vectors.indices, weights[vectors.owners] * vectors.values, vectors.width) ** 2
            )
        return np.asarray(total * np.bincount(vectors.indices, vectors.values**2, vectors.width))

    def make_scorer(self, dtype: str) -> SparseKernel:  # type: ignore[override]
        return SparseKernel(self)

    def records(self) -> Records | None:
        """As many as can be held densely, evenly spread, and so over the classes too."""
        count = min(row_count(self.vectors.width), n_rows := self.vectors.n_rows)
        chosen = ((np.arange(count) + 0.5) * n_rows / max(count, 1)).astype(np.intp)
        return Records(self.vectors.dense(chosen), self.support_classes[chosen]) if count else None

    def own_means(self, count: int) -> Floats | None:
        vectors = self.vectors
        if vectors.n_rows < count:
            return None
        groups = np.arange(vectors.n_rows) * count // vectors.n_rows
        means, owners = np.zeros((count, vectors.width)), groups[vectors.owners]
        np.add.at(means, (owners, vectors.indices), vectors.values / np.bincount(groups)[owners])
        return means

    def compacted(self) -> Machine | None:
        """Its kernels see only the vectors' products, which a square root of those keeps."""
        if not 0 < (count := self.vectors.n_rows) <= MOST_COMPACTED:
            return None
        products = self.vectors.products()
        products.flat[:: count + 1] += 1e-9 * products.max() + 1e-300  # vectors may repeat
        return self._dense(inputs=Inputs.plain(count), support_vectors=np.linalg.cholesky(products))

    def score_bounds(self, rows: Floats | None = None) -> Floats:
        squares = self.vectors.squared_norms if rows is None else np.einsum("ij,ij->i", rows, rows)
        square, largest = squares.max(initial=0), 1.0
        if self.kernel == "linear":
            largest = np.sqrt(square * self.vectors.squared_norms.max(initial=0))
        elif self.kernel == "polynomial":
            largest = (abs(self.segment_gammas).max() * square + abs(self.coef0)) ** self.degree
        bounds = np.zeros(len(self.biases))
        for part, outputs in self.segments():
            bounds[outputs] += abs(self.weights[:, part]).sum(axis=1) * largest
        return bounds

    def densified(self) -> Machine:
        check_size(self.vectors.n_rows, self.vectors.width)
        return self._dense(support_vectors=self.vectors.dense())

    def _dense(self, **changes: Any) -> Machine:
        own = {entry.name: getattr(self, entry.name) for entry in fields(Machine)}
        own.update(changes, kept=None, slope=0.0)
        return Machine(**own)


def make_machine(support_vectors: Floats | SparseRows, **others: Any) -> Machine:
    """With sparse support vectors where they are wide and would take much memory otherwise."""
    if isinstance(support_vectors, SparseRows):
        vectors, size = support_vectors, support_vectors.n_rows * support_vectors.width
        is_wide = vectors.width > FEWEST_FEATURES and size > FEWEST_VALUES
        stays = size > MAX_VALUES or (is_wide and len(vectors.values) < MOST_DENSITY * size)
        if stays and others["kernel"] in SPARSE_KERNELS:
            return SparseMachine(support_vectors=np.empty((vectors.n_rows, 0)), vectors=vectors, **others)
        check_size(vectors.n_rows, vectors.width)
        support_vectors = vectors.dense()
    return Machine(support_vectors=support_vectors, **others)
