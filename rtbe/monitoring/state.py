"""A monitor's tallies as a file: named arrays in the same kind of archive as a saved model."""

from __future__ import annotations

import io
import json
import zipfile
import zlib

import numpy as np

from ..predictor import Predictor
from ..storage import archive
from .tallies import PANES, WINDOWS, History, Layout, checked

VERSION = 1  # it changes whenever the meaning or order of the tallies does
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
        rows = layout.checked(arrays["rows"], 2 * PANES)
        given, labels = layout.checked(arrays["given"]), checked(arrays["labels"], 2 * PANES, 2)
    except (zipfile.BadZipFile, KeyError, TypeError, EOFError, OSError, RuntimeError):
        raise ValueError("it is damaged, or is not a monitor's file") from None
    if not (window in WINDOWS and 0 <= n_rows < MOST_ROWS and 0 <= n_labels < MOST_ROWS):
        raise ValueError("it is damaged")
    return History(n_rows, rows, window, given), History(n_labels, labels, window, np.zeros((2, 3)))
