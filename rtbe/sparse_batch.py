"""Batches of documents and sparse matrices, whose rows cost their entries and not their width."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._sparse_batch import SparseBatch, SparseEncoder
from .inputs._encoder import Encoder
from .inputs.rows import Rows
from .inputs.schema import Inputs

FEWEST_COLUMNS = 512  # narrower rows gain more from being grouped by their masks
SPARSE_ROW_BYTES = 1 << 13  # about what a document's terms take while they are counted


def sparse_encoder(encoder: Encoder, inputs: Inputs) -> SparseEncoder | None:
    """None unless a row's features can be had by changing a few of those of a row of zeros."""
    if len(inputs.columns) < FEWEST_COLUMNS or inputs.squares:
        return None
    try:
        blank = encoder.features(np.zeros((1, len(inputs.columns))))[0]
    except ValueError:
        return None
    return None if np.isnan(blank).any() else SparseEncoder(blank, inputs.feature_columns, inputs.term_runs)


class SparseChunks(Rows):
    """Only an engine can read its `numbers`."""

    def __init__(self, rows: Rows, encoder: SparseEncoder) -> None:
        self._rows, self._sparse_encoder = rows, encoder

    def __len__(self) -> int:
        return len(self._rows)

    def numbers(self, start: int = 0, stop: int | None = None) -> Any:
        return SparseBatch(self._sparse_encoder, *self._rows.entries(start, stop))
