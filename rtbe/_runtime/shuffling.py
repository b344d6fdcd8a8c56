"""A random order for rows that is the same whatever order they came in. Guarantees split their rows by it.

A split by position follows any pattern in the order, such as machines that are logged in turn. A split by
each row's own hash keeps copies together, so that its parts are no longer independent samples. So the rows
are sorted, and then shuffled with a seed that is the hash of them all.
"""

from __future__ import annotations

import hashlib

import numpy as np

from .types import Array, Indices


def shuffled_places(*columns: Array) -> Indices:
    """Each row's place in that order, from 0. The arrays lie side by side, as rows and their targets do.

    `places < count` marks a sample, and `places % n_folds` deals the rows out. Any change to a value gives
    a new order, so what is learned from one part must be saved with the places.
    """
    table = np.ascontiguousarray(np.column_stack(columns), "<f8")
    table[np.isnan(table)], table[table == 0] = np.nan, 0.0  # each has several spellings in bytes
    rows = table.view(f"V{table.itemsize * table.shape[1]}").ravel()
    order = np.argsort(rows, kind="stable")
    seed = np.frombuffer(hashlib.sha256(rows[order].data).digest(), "<u4")
    places = np.empty(len(rows), np.intp)
    places[order] = np.random.RandomState(seed).permutation(len(rows))  # which no NumPy release may change
    return places
