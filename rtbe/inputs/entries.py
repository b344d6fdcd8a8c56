"""Rows that are mostly 0."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._runtime.types import Floats, Indices


class Entries(NamedTuple):
    """Each has a place of its own, and all other places hold 0."""

    rows: Indices
    columns: Indices
    values: Floats

    @classmethod
    def of(cls, matrix: Any) -> Entries:
        """From an array, or a sparse matrix of SciPy's. They come row by row."""
        if not hasattr(matrix, "tocoo"):
            rows, columns = np.nonzero(matrix)
            return cls(rows, columns, matrix[rows, columns])
        distinct = matrix.tocsr(copy=True)
        distinct.sum_duplicates()
        entries = distinct.tocoo()
        return cls(entries.row.astype(np.intp), entries.col.astype(np.intp), entries.data.astype(float))
