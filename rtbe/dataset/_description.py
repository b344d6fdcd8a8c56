"""What `describe` returns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from math import ceil, nan
from typing import Any, Literal

import numpy as np

from .._runtime.checks import check_count
from .._runtime.display import label_text
from .._runtime.types import Floats, Indices
from ..inputs.mixed import TextColumn
from ..inputs.schema import abridged
from ._advice import CLASSIFIERS, MOST_NAMED, advise, name_classes
from ._calibration import PREVALENCE
from ._classes import ClassDescription, Suspect, lowest
from ._forecast import MORE_ROWS
from ._moments import ForestMoments, Moments
from ._rows import GRAPH_ROWS, MIN_NEGATIVES, MIN_POSITIVES

FAINT_DOUBT = 0.1  # where the columns tell nothing, every row has a doubt of a few percent from the prior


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

        `suspects` says more about each. Rare but correct rows can rank high too.

        Parameters
        ----------
        count : int
            The most rows to return.

        Returns
        -------
        ndarray of int
            Positions in ``X``, the most suspect first.
        """
        trust = np.empty_like(self.connectivity)
        for c in self.values():
            trust[c.rows] = c.connectivity / np.median(c.connectivity) if c.doubt is None else -c.doubt
        return lowest(trust, count)

    @property
    def n_mislabelled(self) -> int:
        """An estimate of how many labels are wrong. It is rough, and low, where classes overlap."""
        return round(sum(c.doubt[c.doubt > FAINT_DOUBT].sum() for c in self.values() if c.doubt is not None))

    def suspects(self, count: int | None = None) -> list[Suspect]:
        """The rows of `likely_mislabelled`, each with the label that it probably has.

        Parameters
        ----------
        count : int, optional
            The most rows to return; by default `n_mislabelled`.

        Returns
        -------
        list of Suspect
            The most suspect first. ``pandas.DataFrame`` makes a table of them.
        """
        rows, found = self.likely_mislabelled(self.n_mislabelled if count is None else count), {}
        for c in self.values():
            if c.doubt is not None and c.probable_labels is not None:
                for place in np.flatnonzero(np.isin(c.rows, rows)):
                    row = int(c.rows[place])
                    found[row] = Suspect(row, c.label, c.probable_labels[place], float(c.doubt[place]))
        return [found[row] for row in rows if row in found]

    def records(self) -> list[dict[str, Any]]:
        """The table as plain values, ready for a data frame or JSON.

        Returns
        -------
        list of dict
            For each class its ``label``, its number of ``rows``, the four moments, ``predicted_ap``,
            ``ap_low``, ``ap_high``, whether it was ``sampled`` and is ``outside`` the fitted range,
            ``predicted_gain``, ``gain_low``, ``gain_high``, and each classifier's AP, such as ``forest_ap``.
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
                "predicted_gain": described.predicted_gain,
                "gain_low": described.gain_band[0],
                "gain_high": described.gain_band[1],
                **{f"{name}_ap": (described.classifier_ap or {}).get(name, nan) for name in CLASSIFIERS},
            }
            for described in self.values()
        ]

    @property
    def notes(self) -> list[str]:
        """The sentences under the table: what the AP assumes, and what was sampled, untested or left out."""
        notes = [
            f"Predicted AP is for one class against the rest, with {PREVALENCE:.0%} of test rows positive.",
            "It is the mean for a linear SVM, an RBF SVM and nearest neighbours.",
            f"Predicted gain is the AP that {MORE_ROWS} more rows of the class would add.",
        ]
        if keys := [column.key for column in self._text if column.n_categories]:
            notes.append(f"Columns read as categories: {abridged(keys)}.")
        if keys := [column.key for column in self._text if not column.n_categories]:
            notes.append(f"Columns left out, since no text occurs twice in them: {abridged(keys)}.")
        if sampled := [described for described in self.values() if described.sampled]:
            notes.append(
                f"Measured on a random sample of {sampled[0].n_positives:,} rows: {name_classes(sampled)}."
            )
        if any(isinstance(c.moments, ForestMoments) and c.n_positives > GRAPH_ROWS for c in self.values()):
            notes.append(f"The moments are those of at most {GRAPH_ROWS} rows of each class.")
        total = len(self.connectivity)
        if counts := [d.n_negatives for d in self.values() if 0 < d.n_negatives < total - len(d.rows)]:
            notes.append(f"Where there are more than {counts[0]:,} negatives, that many were sampled.")
        for reason in dict.fromkeys(reason for described in self.values() for reason in described.outside):
            untested = [described for described in self.values() if reason in described.outside]
            notes.append(
                f"Outside what the predicted AP was fitted on, with {reason}: {name_classes(untested)}."
            )
        if skipped := [described for described in self.values() if not described.n_positives]:
            notes.append(
                f"Not measured, for want of {MIN_POSITIVES} rows in the class and {MIN_NEGATIVES} "
                f"outside it: {name_classes(skipped)}."
            )
        return notes

    @property
    def advice(self) -> list[str]:
        """Sentences on which class needs rows or columns, which are confused, and which labels to check."""
        return advise(self.values(), self.n_mislabelled, self.suspects(min(self.n_mislabelled, MOST_NAMED)))

    def _table(self) -> list[list[str]]:
        table = [
            ["class", "rows", *Moments._fields, "predicted_ap", "90% band", "predicted_gain", "90% band"]
        ]
        for c in self.values():
            figures = [f"{value:.3f}" for value in c.moments]
            for value, band, form in (
                (c.predicted_ap, c.ap_band, ".2f"),
                (c.predicted_gain, c.gain_band, "z.3f"),
            ):
                ends = " to ".join(format(end, form) for end in band)
                figures += ["-", "-"] if np.isnan(value) else [format(value, form), ends]
            shown = figures if c.n_positives else ["-"] * len(figures)
            table.append([label_text(c.label), f"{len(c.rows):,}", *shown])
        return table

    def __repr__(self) -> str:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table]
        return "\n\n".join("\n".join(part) for part in (lines, self.notes, self.advice) if part)
