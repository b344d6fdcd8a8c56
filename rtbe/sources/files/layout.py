"""What a model file leaves unsaid about rows, and the user tells: their width, names and scaling."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from ..._runtime.errors import Argument, InputError
from ...inputs.schema import Inputs, abridged
from ...scorers.sparse import FEWEST_FEATURES, SparseRows
from .content import Content
from .scales import Ranges

WORKING_ROWS = 256  # about how many rows of features predicting holds besides the support vectors
SMALL_VALUES = 1 << 23
MAX_ZEROS_PER_ENTRY = 1000
LIBSVM_HINT = (
    "A LIBSVM file stores neither its width nor whether its indices start at 0: "
    "give read_model both n_features and zero_based."
)
WIDER_HINT = "The file does not show last columns that were always 0: check n_features in read_model."


def is_in_proportion(n_values: int, n_entries: int) -> bool:
    """One wrong digit in a count or an index must not make a small file fill the memory with zeros."""
    return n_values <= SMALL_VALUES + MAX_ZEROS_PER_ENTRY * n_entries


@dataclass(frozen=True)
class Layout:
    scaling: Ranges | Inputs | None = None
    n_features: int | None = None
    zero_based: bool | str = "auto"
    names: list[str] | None = None

    @property
    def width(self) -> int | None:
        """How many features reach the model, if the user's arguments tell."""
        if isinstance(self.scaling, Inputs):
            return len(self.scaling.features)
        return len(self.names) if self.n_features is None and self.names else self.n_features

    def exactly(self, width: int, used: Collection[int] | None = None) -> Inputs:
        """For a file that stores its width. `used` holds the indices, from 1, that the model looks at."""
        used = range(1, width + 1) if used is None else used
        if (needed := self._needed(used, 1, width)) != width:
            raise ValueError(f"The model takes {width} features, but the range file has {needed}.")
        if self.width not in (None, width):
            raise ValueError(f"The model takes {width} features, but {self._claim()}.")
        return self._inputs(width, 1)

    def at_least(self, content: Content, stored_width: int, used: Collection[int], n_rows: int) -> Inputs:
        """For a file that counts from 1, and was trained on sparse rows."""
        width = self._widened(self._needed(used, 1, stored_width), WIDER_HINT)
        self.check_width(content, width, n_rows, n_rows * stored_width)
        return self._sparse_inputs(width, 1, WIDER_HINT)

    def support_vectors(
        self, content: Content, rows: SparseRows, n_more_rows: int, stored_width: int | None = None
    ) -> tuple[Inputs, SparseRows]:
        """A file that stores a width counts from 1. `n_more_rows` as wide will be made from the vectors."""
        used = set(np.unique(rows.indices).tolist())
        first, hint = (self._first_index(used), LIBSVM_HINT) if stored_width is None else (1, WIDER_HINT)
        if isinstance(ranges := self.scaling, Ranges) and 0 in used and 0 not in ranges.bounds:
            raise ValueError(
                f"{ranges.path} has no range for the index 0, since svm-scale scales that column but never "
                "stores how. Add the line '0 LEAST GREATEST' with its range in the training data, or "
                f"'0 {ranges.lower:g} {ranges.upper:g}' if that column arrives scaled."
            )
        width = self._widened(needed := self._needed(used, first, stored_width or 0), hint)
        if stored_width is None and self.zero_based == "auto" and first and used and width > needed:
            raise InputError(
                f"{content.path} uses the indices up to {needed}, but {self._claim()}, so it does not show "
                "whether the first column has the index 0 or 1. Pass ",
                Argument("zero_based", True),
                " for 0, as scikit-learn writes by default, or ",
                Argument("zero_based", False),
                " for 1, as LIBSVM's own tools do.",
            )
        n_dense_rows = rows.n_rows if width <= FEWEST_FEATURES else 0  # wider ones can stay sparse
        self.check_width(content, width, n_dense_rows + n_more_rows, len(rows.values))
        return self._sparse_inputs(width, first, hint), rows._replace(
            indices=rows.indices - first, width=width
        )

    def check_width(self, content: Content, width: int, n_rows: int, n_entries: int) -> None:
        n_values = (n_rows + WORKING_ROWS) * width
        if self.width is None and not is_in_proportion(n_values, n_entries):
            raise InputError(
                f"{content.path} holds few values, yet rows would be {width:,} features wide, which takes "
                f"about {8 * n_values >> 20:,} MB. If that is no mistake, pass ",
                Argument("n_features", width),
                ".",
            )

    def _first_index(self, used: Collection[int]) -> int:
        has_zero = 0 in used or (isinstance(self.scaling, Ranges) and 0 in self.scaling.bounds)
        if has_zero and not self.zero_based:
            raise ValueError("zero_based is False, but the index 0 appears.")
        return 0 if has_zero or (self.zero_based and self.zero_based != "auto") else 1

    def _needed(self, used: Collection[int], first: int, least: int) -> int:
        if isinstance(self.scaling, Ranges):
            if unscaled := sorted(set(used) - self.scaling.bounds.keys()):
                raise ValueError(
                    f"The model uses the indices {abridged(unscaled)}, which the range file does not have. "
                    "It is truncated, or belongs to another model."
                )
            if 0 in (used := self.scaling.bounds) and first:
                raise ValueError("The range file has an index 0, but the model counts its features from 1.")
        return max(max(used, default=first - 1) + 1 - first, least)

    def _widened(self, needed: int, hint: str) -> int:
        if self.width is not None and self.width < needed:
            if isinstance(self.scaling, Inputs):
                hint = "It needs every column: for one that was not scaled, a centre of 0 and a scale of 1."
            raise ValueError(f"The files need {needed} features, but {self._claim()}. {hint}")
        return needed if self.width is None else self.width

    def _claim(self) -> str:
        if isinstance(self.scaling, Inputs):
            return f"the scaling gives {self.width}"
        return (
            f"there are {self.width} feature_names"
            if self.n_features is None
            else f"n_features is {self.width}"
        )

    def _sparse_inputs(self, width: int, first: int, hint: str) -> Inputs:
        is_told = isinstance(self.scaling, Inputs)
        return replace(self._inputs(width, first), width_hint="" if is_told else hint, first_index=first)

    def _inputs(self, width: int, first: int) -> Inputs:
        inputs = self.scaling if isinstance(self.scaling, Inputs) else Inputs.plain(width)
        if isinstance(self.scaling, Ranges):
            inputs = replace(inputs, features=tuple(self.scaling.feature(i, i + first) for i in range(width)))
        n_columns = len(inputs.columns)
        if self.n_features not in (None, n_columns):
            raise ValueError(f"n_features is {self.n_features}, but the scaling takes {n_columns} columns.")
        if self.names is None:
            return inputs
        if len(self.names) != n_columns:
            raise ValueError(f"There are {len(self.names)} feature_names for {n_columns} features.")
        named = (column._replace(name=name) for column, name in zip(inputs.columns, self.names, strict=True))
        return replace(inputs, columns=tuple(named))
