"""Plots of a description, as scikit-learn's displays are made. Matplotlib is imported on first use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._runtime.checks import check_count
from .._runtime.display import axes_or_new, height_for, label_text
from .._runtime.types import Array
from ..inputs.sets import read_table
from ._classes import ClassDescription
from ._description import Description

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LABELLED_POINTS = 30


class PredictedAPDisplay:
    """Predicted against measured AP; without measurements, each class's prediction and its band.

    Parameters
    ----------
    predicted : array-like of shape (n,)
        The predicted AP of each class.
    measured : array-like of shape (n,), optional
        Its measured AP.
    bands : array-like of shape (n, 2), optional
        The low and high end of each prediction's band.
    labels : sequence of length n, optional
        The classes' names.

    Attributes
    ----------
    ax_, figure_, scatter_
        The axes, their figure and the points, once `plot` has run.
    """

    def __init__(
        self, predicted: Any, measured: Any = None, *, bands: Any = None, labels: Sequence[Any] | None = None
    ) -> None:
        self.predicted = np.asarray(predicted, float)
        self.measured = None if measured is None else np.asarray(measured, float)
        self.bands = None if bands is None else np.asarray(bands, float)
        self.labels = None if labels is None else list(labels)
        n = self.predicted.size
        for name, shape in {"predicted": (n,), "measured": (n,), "bands": (n, 2)}.items():
            if (values := getattr(self, name)) is not None and values.shape != shape:
                raise ValueError(f"{name} must have shape {shape}, got {values.shape}.")
        if self.labels is not None and len(self.labels) != n:
            raise ValueError(f"Expected {n} labels, got {len(self.labels)}.")

    @classmethod
    def from_description(
        cls, description: Description, measured: Any = None, *, ax: Axes | None = None, **scatter_kwargs: Any
    ) -> Self:
        """Plot a result of `describe`.

        Parameters
        ----------
        description : Description
            What `describe` returned.
        measured : mapping or Series from label to AP, or array-like in the order of the classes, optional
            Measured with 10% of the test rows positive, to be comparable.
        ax : matplotlib Axes, optional
            Where to draw; by default on a new figure.
        **scatter_kwargs
            Passed on to `Axes.scatter`.

        Returns
        -------
        PredictedAPDisplay
            The display, with ``ax_`` and ``figure_`` set.
        """
        if isinstance(measured, Mapping) or hasattr(measured, "keys"):
            if absent := [label for label in description if label not in measured]:
                raise ValueError(f"measured has no AP for the classes {absent}. Give NaN to leave one out.")
            measured = [measured[label] for label in description]
        display = cls(
            [described.predicted_ap for described in description.values()],
            measured,
            bands=[described.ap_band for described in description.values()],
            labels=list(description),
        )
        return display.plot(ax, **scatter_kwargs)

    def plot(self, ax: Axes | None = None, **scatter_kwargs: Any) -> Self:
        """Draw the predictions.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default on a new figure.
        **scatter_kwargs
            Passed on to `Axes.scatter`.

        Returns
        -------
        PredictedAPDisplay
            The display, with ``ax_`` and ``figure_`` set.
        """
        n = len(self.predicted)
        names = [label_text(label) for label in (range(n) if self.labels is None else self.labels)]
        if self.measured is None:
            ax = axes_or_new(ax, 6, height_for(n))
            heights = np.argsort(np.argsort(self.predicted)).astype(float)
            ax.set_yticks(heights, names, parse_math=False)
            ax.set(ylabel="Class, the hardest first", ylim=(n - 0.5, -0.5))
        else:
            ax = axes_or_new(ax, 5, 5)
            heights = self.measured
            ax.plot([0, 1], [0, 1], color="0.6", linestyle="--", linewidth=1, zorder=1)
            ax.set(ylabel="Measured AP", ylim=(0, 1.02), aspect="equal")
            if self.labels is not None and n <= MOST_LABELLED_POINTS:
                for name, x, y in zip(names, self.predicted, heights, strict=True):
                    ax.annotate(name, (x, y), (4, 3), textcoords="offset points", size=8, parse_math=False)
        if self.bands is not None:
            # The band is a range of measured AP, so it lies along the axis that shows that.
            lines, across = (ax.hlines, heights) if self.measured is None else (ax.vlines, self.predicted)
            lines(across, self.bands[:, 0], self.bands[:, 1], color="0.8", linewidth=2, zorder=1)
        self.scatter_ = ax.scatter(self.predicted, heights, **{"s": 20, "zorder": 2, **scatter_kwargs})
        ax.set(xlabel="Predicted AP" + ("" if self.bands is None else " (grey: 90% band)"), xlim=(0, 1.02))
        self.ax_, self.figure_ = ax, ax.figure
        return self


class ConnectivityDisplay:
    """Each class's least and most connected rows: as pictures, or by position along its connectivity.

    Parameters
    ----------
    classes : sequence of ClassDescription
        The classes to show, from the top.
    images : ndarray of shape (n_rows, height, width) or (n_rows, height, width, 3), optional
        A picture for each row of ``X``.
    count : int
        How many rows to show at each end.

    Attributes
    ----------
    ax_, figure_
        The axes and their figure, once `plot` has run.
    """

    def __init__(self, classes: Iterable[ClassDescription], images: Array | None = None, *, count: int = 5):
        check_count("count", count, 1)
        self.classes, self.images, self.count = list(classes), images, count
        if not self.classes:
            raise ValueError("Expected one or more classes to show, got none.")

    @classmethod
    def from_description(
        cls,
        description: Description,
        X: Any = None,
        *,
        image_shape: Sequence[int] | None = None,
        labels: Iterable[Any] | None = None,
        count: int = 5,
        ax: Axes | None = None,
    ) -> Self:
        """Plot a result of `describe`.

        Parameters
        ----------
        description : Description
            What `describe` returned.
        X : array-like or frame, optional
            The rows that were described, or any pictures in their order. Read only with `image_shape`.
        image_shape : (height, width) or (height, width, 3), optional
            Show rows as pictures of this shape.
        labels : iterable, optional
            The classes to show; all by default.
        count : int
            How many rows to show at each end.
        ax : matplotlib Axes, optional
            Where to draw; by default on a new figure.

        Returns
        -------
        ConnectivityDisplay
            The display, with ``ax_`` and ``figure_`` set.
        """
        images = None if image_shape is None else read_images(X, len(description.connectivity), image_shape)
        classes = [description[label] for label in (description if labels is None else labels)]
        return cls(classes, images, count=count).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw a line for each class.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default on a new figure.

        Returns
        -------
        ConnectivityDisplay
            The display, with ``ax_`` and ``figure_`` set.
        """
        if self.images is None:
            ax = axes_or_new(ax, 8, height_for(len(self.classes)))
            self._draw_ranges(ax)
        else:
            ax = axes_or_new(ax, 1.5 + 1.1 * self.count, height_for(len(self.classes), 0.55))
            self._draw_pictures(ax, self.images)
        names = [label_text(described.label) for described in self.classes]
        ax.set_yticks(range(len(names)), names, parse_math=False)
        ax.set(ylabel="Class", ylim=(len(names) - 0.5, -0.5))
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _ends(self, described: ClassDescription) -> tuple[Array, Array]:
        """The rows at each end, by rising connectivity. No row is at both."""
        ranked = described.least_connected(len(described.rows))
        count = min(self.count, len(ranked) // 2)
        return ranked[:count], ranked[len(ranked) - count :]

    def _draw_ranges(self, ax: Axes) -> None:
        for line, described in enumerate(self.classes):
            if not described.n_positives:
                continue
            shown = np.quantile(described.connectivity, np.linspace(0, 1, min(len(described.rows), 500)))
            ax.plot(shown, np.full(len(shown), line + 0.15), "|", color="0.5", alpha=0.4)
            low, high = self._ends(described)
            for rows, x, side, color in ((low, 0.0, "left", "C3"), (high, 1.0, "right", "C0")):
                values = described.connectivity[np.searchsorted(described.rows, rows)]
                ax.plot(values, np.full(len(rows), line + 0.15), "o", color=color, markersize=4)
                ax.text(x, line - 0.2, ", ".join(map(str, rows)), color=color, size=8, ha=side, va="center")
        ax.set(xlim=(-0.02, 1.02), xlabel="Connectivity (numbers: the rows at each end)")

    def _draw_pictures(self, ax: Axes, images: Array) -> None:
        width = 2 * self.count + 0.5
        placed = [
            (line, start + place, images[row].astype(float))
            for line, (low, high) in enumerate(map(self._ends, self.classes))
            for start, rows in ((0, low), (width - len(high), high))
            for place, row in enumerate(rows)
        ]
        values = np.array([picture for *_, picture in placed])
        values = values[~np.isnan(values)]
        darkest, span = (values.min(), np.ptp(values) or 1) if values.size else (0, 1)
        for line, left, picture in placed:
            extent = (left + 0.03, left + 0.97, line + 0.47, line - 0.47)
            ax.imshow((picture - darkest) / span, cmap="gray", vmin=0, vmax=1, extent=extent)
        ax.set_xticks([self.count / 2, width - self.count / 2], ["Least connected", "Most connected"])
        ax.set(xlim=(0, width), aspect=images.shape[1] / images.shape[2], frame_on=False)
        ax.tick_params(length=0)


def read_images(X: Any, n_rows: int, image_shape: Sequence[int]) -> Array:
    shape = (n_rows, *image_shape)
    if len(shape) < 3 or shape[3:] not in ((), (3,)) or min(shape) < 1:
        raise ValueError(f"image_shape must be (height, width) or (height, width, 3), got {image_shape}.")
    images = np.asarray(X) if np.ndim(X) > 2 else read_table(X, "X")
    if len(images) != n_rows or images.size != prod(shape):
        raise ValueError(f"X must hold {n_rows} pictures of shape {shape[1:]}, got {images.shape}.")
    return images.reshape(shape)
