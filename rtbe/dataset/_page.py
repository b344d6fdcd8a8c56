"""A description as one HTML page that needs no other file."""

from __future__ import annotations

import io
import os
from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._runtime import pages
from .._runtime.display import height_for, label_text
from .._runtime.files import replacing
from .._runtime.types import Array
from .._version import __version__
from ..inputs.rows import is_frame
from ..inputs.schema import is_missing
from ._description import Description
from ._plots import ConnectivityDisplay, PredictedAPDisplay, read_images

MOST_CLASSES = 30  # in a plot: the hardest
MOST_SUSPECTS = 40
MOST_COLUMNS = 30  # beside a suspect


def report(
    description: Description,
    path: str | os.PathLike[str],
    X: Any = None,
    *,
    image_shape: Sequence[int] | None = None,
    title: str = "A diagnosis of the training set",
) -> None:
    """Write one HTML page with the advice, the table, the plots and the labels to check.

    It needs the "plot" extra. A failure leaves an existing file whole.

    Parameters
    ----------
    description : Description
        What `describe` returned.
    path : str or path
        The file to write.
    X : frame, array-like, list of dicts or sparse matrix, optional
        The rows that were described. With them, the page shows each suspect's first 30 cells.
    image_shape : (height, width) or (height, width, 3), optional
        Show rows as pictures of this shape.
    title : str
        The page's heading.
    """
    template = pages.template("dataset/report.html")
    n_rows = len(description.connectivity)
    images = None if image_shape is None else read_images(X, n_rows, image_shape)
    suspects = description.suspects(min(max(description.n_mislabelled, 10), MOST_SUSPECTS))
    rows = [suspect.row for suspect in suspects]
    table = [["row", "label", "probably", "chance"]] + [
        [str(s.row), label_text(s.label), label_text(s.probable_label), f"{min(s.doubt, 0.99):.0%}"]
        for s in suspects
    ]
    if X is not None and images is None and rows:
        table = [line + cells for line, cells in zip(table, _cells(X, rows, n_rows), strict=True)]

    measured = [described for described in description.values() if described.n_positives]
    shown = sorted(measured, key=lambda described: described.predicted_ap)[:MOST_CLASSES]
    plots = {}
    if shown:
        ap, bands, labels = zip(*((c.predicted_ap, c.ap_band, c.label) for c in shown), strict=True)
        plots["Each class's predicted AP"] = pages.svg(
            PredictedAPDisplay(ap, bands=bands, labels=labels).plot, 8, height_for(len(shown), 0.25)
        )
        plots["The least and most connected rows"] = pages.svg(
            ConnectivityDisplay(shown, images).plot, 8, height_for(len(shown), 0.5)
        )
    page = template.render(
        version=__version__,
        title=title,
        advice=description.advice,
        classes=description._table(),
        notes=description.notes,
        plots=plots,
        suspects=table,
        pictures=[] if images is None or not rows else _pngs(images[rows]),
    )
    with replacing(path) as temporary:
        temporary.write_text(page, "utf-8", "backslashreplace")


def _cells(X: Any, rows: list[int], n_rows: int) -> list[list[str]]:
    """The columns' names, and then the cells of each of `rows` as the user gave them."""
    if (count := X.shape[0] if hasattr(X, "shape") else len(X)) != n_rows:
        raise ValueError(f"X must be the {n_rows:,} rows that were described, got {count:,}.")
    lines: list[Any]
    if hasattr(X, "column_names"):
        lines = X.take(rows).to_pylist()
    elif hasattr(X, "tocsr"):
        lines = list(X.tocsr()[rows, :MOST_COLUMNS].toarray())
    elif is_frame(X):
        lines = list(X.iloc[rows].itertuples(index=False)) if hasattr(X, "iloc") else X[rows].rows()
    else:
        lines = list(np.ma.asarray(X[rows]).tolist()) if hasattr(X, "shape") else [X[row] for row in rows]
    if hasattr(lines[0], "keys"):
        names = list(lines[0].keys())
        lines = [[line.get(name) for name in names] for line in lines]
    else:
        names = list(getattr(X, "columns", range(len(lines[0]))))
    return [[_cell_text(cell) for cell in line[:MOST_COLUMNS]] for line in (names, *lines)]


def _cell_text(cell: Any) -> str:
    if is_missing(cell):
        return ""
    return f"{cell:.7g}" if isinstance(cell, float | np.floating) else label_text(cell)[:200]


def _pngs(images: Array) -> list[str]:
    """In base 64, on one scale from black to white. A hole is black."""
    from matplotlib.image import imsave

    values = np.ma.masked_invalid(images.astype(float))
    encoded = []
    for image in ((values - values.min()) / (values.ptp() or 1)).filled(0):
        imsave(file := io.BytesIO(), image, 0, 1, "gray", "png")
        encoded.append(b64encode(file.getvalue()).decode())
    return encoded
