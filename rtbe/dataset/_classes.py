"""What `describe` says of one class, and of one doubtful row."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import nan
from typing import Any, NamedTuple

import numpy as np

from .._runtime.checks import check_count
from .._runtime.types import Floats, Indices
from ._moments import Moments


class Suspect(NamedTuple):
    """A row whose label may be wrong.

    Attributes
    ----------
    row : int
        Its position in ``X``.
    label, probable_label : str, int or bool
        The label that it was given, and the likeliest of the others.
    doubt : float
        The estimated chance that `label` is wrong.
    """

    row: int
    label: Any
    probable_label: Any
    doubt: float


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
        The average precision to expect, as the mean of an untuned linear SVM, RBF SVM and nearest
        neighbours trained on these rows, where 10% of the test rows are of this class.
    ap_band : (float, float)
        A band that holds the measured AP about nine times in ten.
    n_positives, n_negatives : int
        How many rows inside and outside the class the figures rest on; 0 if it was not measured.
    outside : tuple of str
        Each way in which the class lies outside the tasks that `predicted_ap` was fitted on. If there
        is one, the prediction is an extrapolation, and its band holds less often.
    predicted_gain : float
        The AP to be gained from 100 more rows of this class.
    gain_band : (float, float)
        A band that holds the measured gain about nine times in ten.
    classifier_ap : dict
        The AP of "forest", "rbf_svm", "linear_svm" and "neighbours", on rows that they left out.
    doubt : ndarray
        For each of `rows`, the estimated chance that its label is wrong.
    probable_labels : list
        For each of `rows`, the likeliest other label.
    taken_for : dict
        For other labels, the share of this class's rows that look most like them.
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
    # The defaults are for a class that was not measured, or was pickled before there were these fields.
    predicted_gain: float = nan
    gain_band: tuple[float, float] = (nan, nan)
    classifier_ap: dict[str, float] | None = field(default=None, repr=False)
    doubt: Floats | None = field(default=None, repr=False)
    probable_labels: list[Any] | None = field(default=None, repr=False)
    taken_for: dict[Any, float] | None = field(default=None, repr=False)

    @property
    def sampled(self) -> bool:
        """Whether the predictions rest on a sample of the class."""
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
        return self.rows[lowest(self.connectivity, count)]


def lowest(values: Floats, count: int) -> Indices:
    """The places of the `count` lowest values that are not NaN."""
    check_count("count", count, 0)
    places = np.argsort(values, kind="stable")[:count]
    return places[~np.isnan(values[places])]
