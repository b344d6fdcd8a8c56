"""A monitor's tallies as a file: named arrays in the same kind of archive as a saved model."""

from __future__ import annotations

import io
import json
import zipfile
import zlib

import numpy as np

from .._runtime.types import Array, Floats
from ..predictor import Predictor
from ..storage import archive
from .tallies import CHANGE, HOLE, PANES, UNKNOWN, History, Layout

VERSION = 1  # it changes whenever the meaning or order of the tallies does
WINDOWS = range(50, 10**12 + 1)
MOST_ROWS = 10**17  # ten times as many still fit the counter's integers


def fingerprint(predictor: Predictor) -> int:
    """Of what the tallies' meaning depends on. A model retrained on the same columns shares it."""
    inputs = predictor.inputs.given
    columns = [(c.name, c.categories if c.is_text else c.codes, c.is_document) for c in inputs.columns]
    return zlib.crc32(json.dumps([predictor.source.task, columns, inputs.used.tolist()]).encode())


def write(file: io.BufferedIOBase, columns: int, rows: History, labels: History) -> None:
    numbers = np.array([VERSION, columns, rows.window, rows.seen, labels.seen], np.int64)
    archive.write({"monitor": numbers, "rows": rows.panes, "given": rows.given, "labels": labels.panes}, file)


def read(file: io.BufferedIOBase, columns: int, layout: Layout) -> tuple[History, History]:
    """The histories of the rows and of the labels."""
    try:
        arrays = archive.read(file)
        version, *numbers = arrays["monitor"].astype(np.int64).tolist()
        archive.verify(arrays)
        if version != VERSION:
            raise ValueError("it is from a newer release of rtbe")
        saved_for, window, n_rows, n_labels = numbers
        if saved_for != columns:
            raise ValueError("it was saved for a model with another task, or other columns or categories")
        rows = _tallies(arrays["rows"], 2 * PANES, layout.width)
        given, labels = _tallies(arrays["given"], layout.width), _tallies(arrays["labels"], 2 * PANES, 2)
    except (zipfile.BadZipFile, KeyError, TypeError, EOFError, OSError, RuntimeError):
        raise ValueError("it is damaged, or is not a monitor's file") from None
    shares = np.array([layout.measures(pane)[[HOLE, CHANGE, UNKNOWN], :, 1] for pane in (*rows, given)])
    is_counted = window in WINDOWS and 0 <= n_rows < MOST_ROWS and 0 <= n_labels < MOST_ROWS
    if not is_counted or (abs(shares - 0.5) > 0.5 + 1e-9).any():
        raise ValueError("it is damaged")
    return History(n_rows, rows, window, given), History(n_labels, labels, window, np.zeros((2, 3)))


def _tallies(array: Array, *shape: int) -> Floats:
    if array.shape != (*shape, 3) or not np.isfinite(array).all() or (array[..., ::2] < 0).any():
        raise ValueError("it is damaged")
    return array.astype(float)
