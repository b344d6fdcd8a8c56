"""What `describe` returns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from math import ceil
from typing import Any, Literal

import numpy as np

from .._runtime.checks import check_count
from .._runtime.display import label_text
from .._runtime.types import Floats, Indices
from ..inputs.mixed import TextColumn
from ..inputs.schema import abridged
from ._calibration import PREVALENCE
from ._moments import Moments
from ._rows import MIN_NEGATIVES, MIN_POSITIVES


@dataclass(frozen=True, eq=False)
class ClassDescription:
    """One class, measured against the rest.

    Attributes
    ----------
    label : str, int or bool
        The class's value in ``y``.
    rows : ndarray of int
        The positions of its rows in ``X``.
    connectivity : ndarray
        For each of `rows`, its similarity to the most similar other row of the class.
    moments : Moments
        The four measures of its similarity matrix.
    predicted_ap : float
        The average precision to expect of a classifier trained on these rows, where 10% of the test
        rows are of this class.
    ap_band : (float, float)
        A band that holds the measured AP about nine times in ten.
    n_positives, n_negatives : int
        How many rows inside and outside the class the moments rest on; 0 if it was not measured.
    outside : tuple of str
        Each way in which the class lies outside the tasks that `predicted_ap` was fitted on. If there
        is one, the prediction is an extrapolation, and its band holds less often.
    """

    label: Any
    rows: Indices = field(repr=False)
    connectivity: Floats = field(repr=False)
    moments: Moments
    predicted_ap: float
    ap_band: tuple[float, float]
    n_positives: int
    n_negatives: int
    outside: tuple[str, ...] = ()

    @property
    def sampled(self) -> bool:
        """Whether the moments are those of a sample of the class."""
        return 0 < self.n_positives < len(self.rows)

    def most_connected(self, count: int = 10) -> Indices:
        """The rows that are most connected to the rest of the class.

        Parameters
        ----------
        count : int
            The most rows to return.

        Returns
        -------
        ndarray of int
            Positions in ``X``, the most connected first. Empty if the class was not measured.
        """
        check_count("count", count, 0)
        return self.least_connected(len(self.rows))[::-1][:count]

    def least_connected(self, count: int = 10) -> Indices:
        """The rows that are least connected to the rest of the class.

        Parameters
        ----------
        count : int
            The most rows to return.

        Returns
        -------
        ndarray of int
            Positions in ``X``, the least connected first. Empty if the class was not measured.
        """
        return self.rows[_lowest(self.connectivity, count)]


class Description(Mapping[Any, ClassDescription]):
    """A mapping from each label, in sorted order, to its `ClassDescription`. It prints as a table.

    Attributes
    ----------
    connectivity : ndarray of shape (n_rows,)
        The local connectivity of each row of ``X`` within its class.
    """

    _text: tuple[TextColumn, ...] = ()

    def __init__(self, classes: Iterable[ClassDescription]) -> None:
        self._classes = {described.label: described for described in classes}
        self.connectivity: Floats = np.empty(sum(len(described.rows) for described in self.values()))
        for described in self.values():
            self.connectivity[described.rows] = described.connectivity

    def __getitem__(self, label: Any) -> ClassDescription:
        if label not in self._classes:
            raise KeyError(f"There is no class {label!r}; the classes are {list(self)}.")
        return self._classes[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._classes)

    def __len__(self) -> int:
        return len(self._classes)

    def sample(self, size: int | float, connectivity: Literal["high", "low"] = "high") -> Indices:
        """Take each class's most or least connected rows.

        Parameters
        ----------
        size : int or float
            The most rows to take of each class, or the share of it in (0, 1], rounded up.
            A class that was not measured gives its share too, in no order of merit.
        connectivity : {"high", "low"}
            Which end to take them from.

        Returns
        -------
        ndarray of int
            Sorted positions in ``X``.
        """
        if connectivity not in ("high", "low"):
            raise ValueError(f"connectivity must be 'high' or 'low', got {connectivity!r}.")
        if not isinstance(size, float | np.floating):
            check_count("size", size, 0)
        elif not 0 < size <= 1:
            raise ValueError(f"size must be a whole number of rows or a share in (0, 1], got {size}.")
        direction, chosen = -1 if connectivity == "high" else 1, []
        for described in self.values():
            count = size if isinstance(size, int | np.integer) else ceil(size * len(described.rows) - 1e-9)
            chosen.append(
                described.rows[np.argsort(described.connectivity, kind="stable")[::direction][:count]]
            )
        return np.sort(np.concatenate(chosen))

    def likely_mislabelled(self, count: int = 10) -> Indices:
        """The rows whose labels most deserve a second look.

        Rows are ranked by connectivity as a share of their class's median, so that a hard class does
        not fill the list. Rare but correct rows rank high too.

        Parameters
        ----------
        count : int
            The most rows to return.

        Returns
        -------
        ndarray of int
            Positions in ``X``, the most suspect first.
        """
        relative = np.empty_like(self.connectivity)
        for described in self.values():
            relative[described.rows] = described.connectivity / np.median(described.connectivity)
        return _lowest(relative, count)

    def records(self) -> list[dict[str, Any]]:
        """The table as plain values, ready for a data frame or JSON.

        Returns
        -------
        list of dict
            For each class its ``label``, its number of ``rows``, the four moments, ``predicted_ap``,
            ``ap_low``, ``ap_high``, and whether it was ``sampled`` and is ``outside`` the fitted range.
        """
        return [
            {
                "label": described.label,
                "rows": len(described.rows),
                **described.moments._asdict(),
                "predicted_ap": described.predicted_ap,
                "ap_low": described.ap_band[0],
                "ap_high": described.ap_band[1],
                "sampled": described.sampled,
                "outside": bool(described.outside),
            }
            for described in self.values()
        ]

    @property
    def notes(self) -> list[str]:
        """The sentences under the table: what the AP assumes, and what was sampled, untested or left out."""
        notes = [
            f"Predicted AP is for one class against the rest, with {PREVALENCE:.0%} of test rows positive."
        ]
        if keys := [column.key for column in self._text if column.n_categories]:
            notes.append(f"Columns read as categories: {abridged(keys)}.")
        if keys := [column.key for column in self._text if not column.n_categories]:
            notes.append(f"Columns left out, since no text occurs twice in them: {abridged(keys)}.")
        if sampled := [described for described in self.values() if described.sampled]:
            notes.append(
                f"Measured on a random sample of {sampled[0].n_positives:,} rows: {_names(sampled)}."
            )
        total = len(self.connectivity)
        if counts := [d.n_negatives for d in self.values() if 0 < d.n_negatives < total - len(d.rows)]:
            notes.append(f"Where there are more than {counts[0]:,} negatives, that many were sampled.")
        for reason in dict.fromkeys(reason for described in self.values() for reason in described.outside):
            untested = [described for described in self.values() if reason in described.outside]
            notes.append(f"Outside what the predicted AP was fitted on, with {reason}: {_names(untested)}.")
        if skipped := [described for described in self.values() if not described.n_positives]:
            notes.append(
                f"Not measured, for want of {MIN_POSITIVES} rows in the class and {MIN_NEGATIVES} "
                f"outside it: {_names(skipped)}."
            )
        return notes

    def __repr__(self) -> str:
        table = [["class", "rows", *Moments._fields, "predicted_ap", "90% band"]]
        for described in self.values():
            figures = [f"{value:.3f}" for value in described.moments]
            figures += [f"{described.predicted_ap:.2f}", "{:.2f} to {:.2f}".format(*described.ap_band)]
            shown = figures if described.n_positives else ["-"] * len(figures)
            table.append([label_text(described.label), f"{len(described.rows):,}", *shown])
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table]
        return "\n".join([*lines, "", *self.notes])


def _names(classes: list[ClassDescription]) -> str:
    return ("class " if len(classes) == 1 else "classes ") + ", ".join(label_text(c.label) for c in classes)


def _lowest(values: Floats, count: int) -> Indices:
    """The places of the `count` lowest values that are not NaN."""
    check_count("count", count, 0)
    places = np.argsort(values, kind="stable")[:count]
    return places[~np.isnan(values[places])]
