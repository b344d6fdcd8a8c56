"""The user's columns, and how each of the model's features is made from one of them."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._runtime.errors import Argument, InputError, Place
from .._runtime.lazy import cached_property
from .._runtime.types import Array, Flags, Floats, Indices
from .entries import Entries
from .grids import is_xarray
from .text import Vectoriser

FEATURE_KINDS = ("number", "box_cox", "yeo_johnson", "table", "indicator")
MAX_FEATURES = 1_100_000  # room for the 2^20 of a HashingVectorizer
ABSENT = 1e-300  # 0 to all but a source that looks for it
TRUTH = {"false": 0.0, "true": 1.0}  # a boolean that has become text, as in CSV and in Dask's columns


def is_missing(value: object) -> bool:
    """Whether a cell is None, NaN, masked, or pandas' NA or NaT."""
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


class Column(NamedTuple):
    """One column of the user's rows. Text travels as its position in `categories`."""

    name: str | None = None
    categories: tuple[str | float, ...] = ()
    strict: bool = False  # whether a value outside `categories` is an error
    markers: tuple[str | float, ...] = ()  # what means missing, besides NaN
    learned: bool = False  # whether a hole is no hole to the model, but gives each feature its `fill`
    is_document: bool = False  # whether it holds any text, which a vectoriser turns into terms
    optional: bool = False  # whether a frame or mapping that lacks the column has a hole there
    is_pandas_category: bool = False  # whether the source takes it from a frame only as that type
    tells_absent: bool = (
        False  # whether the source tells what a sparse row lacks from 0. That is then ABSENT.
    )

    @property
    def is_text(self) -> bool:
        return self.is_document or (bool(self.categories) and isinstance(self.categories[0], str))

    @property
    def codes(self) -> list[float]:
        """The numbers that stand for the categories."""
        return [float(i if self.is_text else value) for i, value in enumerate(self.categories)]

    def is_marker(self, value: object) -> bool:
        if isinstance(value, float | np.floating) and self.markers:
            return float(value) in self.numeric_markers(type(value))
        return isinstance(value, str | int | np.number) and value in self.markers

    def numeric_markers(self, dtype: Any = None) -> set[float]:
        """The markers that are numbers: as they were given, or as rows of this type hold them.

        That is NumPy's ``==``, but for float64 rows, which may have been float32 before.
        """
        exact = [marker for marker in self.markers if not isinstance(marker, str)]
        if not exact or dtype is None or np.dtype(dtype).kind != "f":
            return set(exact)
        is_narrow = np.dtype(dtype).itemsize < 8
        with np.errstate(over="ignore", under="ignore"):
            rounded = np.array(exact).astype(dtype if is_narrow else np.float32).tolist()
        return set(rounded) if is_narrow else {*exact, *(x for x in rounded if 0 < abs(x) < math.inf)}

    def meanings(self) -> dict[str, float] | None:
        """The number that each known text stands for."""
        codes = {text: float(code) for code, text in enumerate(self.categories) if isinstance(text, str)}
        return codes | {text: math.nan for text in self.markers if isinstance(text, str)} or None

    def with_marker(self, given: Any) -> Column:
        """This column with one more marker, or with a list of them."""
        given = given.tolist() if isinstance(given, np.ndarray) else given
        markers = dict.fromkeys(self.markers)
        for marker in given if isinstance(given, list | tuple | set | frozenset | range) else [given]:
            if is_missing(marker):
                continue
            if not isinstance(marker, str | int | float | np.integer | np.floating):
                raise TypeError(f"A missing value must be one number or one string, not {marker!r}.")
            markers[str(marker) if isinstance(marker, str) else float(marker)] = None
        return self._replace(markers=tuple(markers))


class Feature(NamedTuple):
    """One feature of the model: clip((f(column) - shift) * scale, low, high), where `kind` gives f.

    ======================  ===========================================================
    number                  the value itself
    box_cox, yeo_johnson    that `power` of (value - curve_shift) * curve_scale
    table                   what `table` pairs with the value, else `other`
    indicator               1 where the column is missing, else 0; never missing itself
    ======================  ===========================================================
    """

    column: int
    kind: str = "number"
    shift: float = 0.0
    scale: float = 1.0
    low: float = -math.inf
    high: float = math.inf
    curve_shift: float = 0.0
    curve_scale: float = 1.0
    power: float = 1.0
    table: tuple[tuple[float, float], ...] = ()
    other: float = 0.0
    mean: float = math.nan  # over the training set, where a scaler recorded it
    variance: float = math.nan
    fill: float = math.nan  # what the source's own steps make of a hole, where that is a constant

    @property
    def is_clipped(self) -> bool:
        return self.low > -math.inf or self.high < math.inf

    @property
    def has_fill(self) -> bool:
        return self.kind == "indicator" or abs(self.fill) <= 1e100

    @property
    def is_affine(self) -> bool:
        return self.kind == "number" and not self.is_clipped

    def rescaled(self, shift: float, scale: float) -> Feature:
        """This feature followed by (feature - shift) * scale, for a positive scale."""
        return self._replace(
            shift=self.shift + shift / self.scale,
            scale=self.scale * scale,
            low=(self.low - shift) * scale,
            high=(self.high - shift) * scale,
            mean=(self.mean - shift) * scale,
            variance=self.variance * scale * scale,
            fill=(self.fill - shift) * scale,
        )

    def clipped(self, low: float, high: float) -> Feature:
        return self._replace(
            low=min(max(self.low, low), high),
            high=max(min(self.high, high), low),
            fill=float(np.clip(self.fill, low, high)),
        )


@dataclass(frozen=True, eq=False)
class Inputs:
    """Everything between a user's row and the model's features."""

    most_columns: ClassVar[int] = MAX_FEATURES
    columns: tuple[Column, ...]
    features: tuple[Feature, ...]
    width_hint: str = ""  # what to check when a row has the wrong width
    first_index: int | None = None  # of the first column in LIBSVM data, where the source tells
    # The last columns are not the user's, but the terms of these. A missing document leaves them all NaN.
    vectorisers: tuple[Vectoriser, ...] = ()
    # Each feature's mean square, for a model that sees only a row's direction and knows of no length.
    # A row is then stretched until its present features have theirs.
    squares: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        # The compiled code trusts what passes here, and it may have come from a damaged file.
        if len(self.columns) > self.most_columns or len(self.features) > MAX_FEATURES:
            raise ValueError(f"The model has more than the limit of {MAX_FEATURES:,} features.")
        self._check_features()
        if self.has_names and len({column.name for column in self.columns}) < len(self.columns):
            raise ValueError("The columns' names must differ from each other.")
        if self.squares and not (
            len(self.squares) == len(self.features) and 0 <= sum(map(abs, self.squares)) < 1e100
        ):
            raise ValueError("The features' mean squares do not fit the model.")
        documents = {i for i, column in enumerate(self.columns) if column.is_document}
        if documents != {v.column for v in self.vectorisers} or max(documents, default=-1) >= self.n_given:
            raise ValueError("The text vectorisers do not fit the columns.")

    def _check_features(self) -> None:
        """A field at a time, which is quick with a million features."""
        kinds, columns = (list(map(attrgetter(name), self.features)) for name in ("kind", "column"))
        is_inside = not columns or (min(columns) >= 0 and max(columns) < len(self.columns))
        if not is_inside or not set(kinds) <= set(FEATURE_KINDS):
            raise ValueError(f"A feature is not made from one of the {len(self.columns)} columns.")
        for name in ("shift", "scale"):
            if not (is_finite := np.isfinite(np.fromiter(map(attrgetter(name), self.features), float))).all():
                raise ValueError(
                    f"The scaling of {self.describe(columns[is_finite.argmin()])} is not finite."
                )
        for feature in self.features if any(map(attrgetter("learned"), self.columns)) else ():
            if self.columns[feature.column].learned and not feature.has_fill:
                raise ValueError(
                    f"The model has no value of its own for a hole in {self.describe(feature.column)}."
                )

    @classmethod
    def plain(cls, width: int, names: Iterable[str] | None = None) -> Inputs:
        """Columns that are the features as they stand."""
        columns = tuple(Column(str(name)) for name in names) if names is not None else (Column(),) * width
        return cls(columns, tuple(map(Feature, range(width))))

    @property
    def n_given(self) -> int:
        """How many columns a user's row has."""
        return len(self.columns) - sum(vectoriser.width for vectoriser in self.vectorisers)

    @cached_property
    def given(self) -> Inputs:
        """The user's own columns. A document is one feature here, which only tells whether it is there."""
        if self.n_given == len(self.columns):
            return self
        columns, documents = self.columns[: self.n_given], [v.column for v in self.vectorisers]
        features = [f for f in self.features if f.column < len(columns)] + list(map(Feature, documents))
        stubs = tuple(Vectoriser(column=column) for column in documents)
        return Inputs(columns, tuple(features), self.width_hint, vectorisers=stubs)

    @cached_property
    def given_columns(self) -> Indices:
        """For each column, the user's own that it is, or that it is a term of."""
        terms = (np.full(vectoriser.width, vectoriser.column) for vectoriser in self.vectorisers)
        return np.concatenate([np.arange(self.n_given), *terms])

    @cached_property
    def term_runs(self) -> list[tuple[int, int, int]]:
        """For each vectoriser: the column of its documents, and where its terms start and stop."""
        stops = self.n_given + np.cumsum([vectoriser.width for vectoriser in self.vectorisers], dtype=int)
        return [
            (v.column, stop - v.width, stop) for v, stop in zip(self.vectorisers, stops.tolist(), strict=True)
        ]

    @property
    def is_one_document(self) -> bool:
        return self.n_given == 1 and self.columns[0].is_document

    @cached_property
    def has_names(self) -> bool:
        return bool(self.columns) and all(column.name is not None for column in self.columns)

    @cached_property
    def has_text(self) -> bool:
        return any(column.is_text for column in self.columns)

    @cached_property
    def has_markers(self) -> bool:
        return any(column.markers for column in self.columns)

    @cached_property
    def tells_absent(self) -> Flags:
        return np.fromiter(map(attrgetter("tells_absent"), self.columns), bool)

    @cached_property
    def keys(self) -> list[Any]:
        """What users call each column: its name, else its index."""
        return [column.name if self.has_names else i for i, column in enumerate(self.columns)]

    @cached_property
    def _names(self) -> frozenset[Any]:
        return frozenset(self.keys)

    @cached_property
    def feature_columns(self) -> Indices:
        return np.array([feature.column for feature in self.features], np.intp)

    @cached_property
    def indicators(self) -> Flags:
        return np.array([feature.kind == "indicator" for feature in self.features], bool)

    @cached_property
    def learned(self) -> Flags:
        """Which features come from a column whose holes the source knows."""
        return np.array([self.columns[feature.column].learned for feature in self.features], bool)

    @cached_property
    def always_present(self) -> Flags:
        return self.indicators | self.learned

    @cached_property
    def used(self) -> Flags:
        """Which columns reach the model; a pipeline may drop some."""
        return np.bincount(self.feature_columns, minlength=len(self.columns)) > 0

    def present_features(self, present_columns: Flags) -> Flags:
        return present_columns[self.feature_columns] | self.always_present

    def position(self, key: object, context: str) -> int:
        """The index of a column given by name or index. `context` says who asked, for the error."""
        if isinstance(key, str) and (name := self.renamings([key]).get(key, key)) in self._names:
            return self.keys.index(name)
        if isinstance(key, int | np.integer) and not isinstance(key, bool) and 0 <= key < len(self.columns):
            return int(key)
        known = f"its names are {abridged(self.keys)}" if self.has_names else "it knows no names"
        raise ValueError(
            f"{context} names the column {key!r}, which does not exist: the model has "
            f"{len(self.columns)} columns, counted from 0, and {known}."
        )

    def with_markers(self, missing_values: object) -> Inputs:
        """These inputs, with one or several more markers of a missing value, for all columns or some."""
        if missing_values is None:
            return self
        columns, terms = list(self.given.columns), self.columns[self.n_given :]
        if isinstance(missing_values, Mapping):
            for key, marker in missing_values.items():
                position = self.given.position(key, "missing_values")
                columns[position] = columns[position].with_marker(marker)
        else:
            columns = [column.with_marker(missing_values) for column in columns]
        return replace(self, columns=(*columns, *terms))

    def with_learned(self, positions: Collection[int]) -> Inputs:
        """These inputs, with the holes of just these columns left to the source."""
        if not positions and not any(column.learned for column in self.columns):
            return self
        return replace(
            self, columns=tuple(c._replace(learned=i in positions) for i, c in enumerate(self.columns))
        )

    @cached_property
    def without_false_indicators(self) -> Inputs:
        """For a strategy that completes holes: a column that it has completed is no longer missing."""
        stale = self.indicators & ~self.learned
        if not stale.any():
            return self
        features = list(self.features)
        for i in np.flatnonzero(stale).tolist():
            off = min(max(-features[i].shift * features[i].scale, features[i].low), features[i].high)
            features[i] = features[i]._replace(low=off, high=off)
        return replace(self, features=tuple(features))

    @cached_property
    def feature_sources(self) -> Indices:
        """For each feature, the user's column whose hole takes it away."""
        return self.given_columns[self.feature_columns]

    def describe(self, column: int) -> str:
        return f"column {self.keys[column]!r}"

    def place(self, row: int, column: int) -> Place:
        return Place(row, column, self.describe(column))

    def complaint(self, value: object, row: int, column: int) -> ValueError:
        """Why a value cannot be used."""
        rules = self.columns[column]
        if isinstance(value, float) and math.isinf(value):
            problem = "is infinity. Use NaN for a missing value"
        elif rules.strict and value not in rules.categories:
            problem = (
                f"holds the unknown category {value!r}, which the model's encoder refuses. "
                f"It knows {abridged(rules.categories)}"
            )
        else:
            problem = f"holds {value!r}, which is outside the range of the model's power or log transform"
        return InputError(self.place(row, column), f" {problem}.")

    def width_error(self, width: int) -> ValueError:
        return ValueError(
            f"X has {width} features, but the model is expecting {len(self.columns)} features as input. "
            + (self.width_hint or "Keep a missing feature's place, with NaN in it.")
        )

    def with_absent(self, absent: object) -> Inputs:
        """These inputs under that choice of what a column that the rows lack means."""
        if absent not in ("error", "missing"):
            raise ValueError(f'absent must be "error" or "missing", not {absent!r}.')
        if absent == "missing" and not self.given.has_names:
            raise InputError(Argument("absent", "missing"), " goes by names, and the model knows none.")
        if all(column.optional == (absent == "missing") for column in self.given.columns):
            return self
        columns = (column._replace(optional=absent == "missing") for column in self.given.columns)
        return replace(self, columns=(*columns, *self.columns[self.n_given :]))

    def renamings(self, names: Iterable[object]) -> dict[Any, str]:
        """For those of a user's names that a converter changed, the model's own."""
        names, found = set(names), dict[str, str]()
        for name in sorted(name for name in names - self._names if isinstance(name, str)):
            spaced = name.replace(" ", "_")  # as LightGBM spells it
            key = spaced if spaced in self._names else as_identifier(name)
            if key in self._names and key not in names and found.setdefault(key, name) != name:
                raise ValueError(f"Both {found[key]!r} and {name!r} could be the column {key!r}. Rename one.")
        return {name: key for key, name in found.items()}

    @cached_property
    def are_optional(self) -> bool:
        return all(column.optional for column in self.columns)

    def is_plain_key(self, key: object) -> bool:
        """Whether it is a column's name, or could be taken for none."""
        return key in self._names or not (self.renamings([key]) or _plain(key) in map(_plain, self.keys))

    def check_names(self, names: Collection[object]) -> dict[Any, str]:
        """Refuse rows that lack a column which is not optional, or which they have in another letter case.

        Returns the `renamings` that the rows need.
        """
        absent = [i for i, key in enumerate(self.keys) if key not in names and self.used[i]]
        if not absent:
            return {}
        if renamings := self.renamings(names):
            return renamings | self.check_names({renamings.get(name, name) for name in names})
        others = {_plain(name) for name in set(names).difference(self.keys)}
        if any(not self.columns[i].optional or _plain(self.keys[i]) in others for i in absent):
            raise self.absence_error(names)
        return {}

    def absence_error(self, names: Collection[object]) -> ValueError:
        from difflib import get_close_matches

        absent = [key for key, used in zip(self.keys, self.used, strict=True) if used and key not in names]
        others = {_plain(name): name for name in set(names).difference(self.keys)}
        near = [
            others[match] for key in absent[:12] for match in get_close_matches(_plain(key), others, 1, 0.8)
        ]
        hint = f", but they have {abridged(near)}" if near else ""
        advice = (
            f"The rows have no column {abridged(absent)}{hint}. "
            "Check the spelling; if it really is missing, fill it with NaN"
        )
        if any(column.optional for column in self.columns):
            return ValueError(f"{advice}.")
        return InputError(f"{advice}, or pass ", Argument("absent", "missing"), ".")


def as_identifier(name: str) -> str:
    """How skl2onnx spells a column's name."""
    return re.sub(r"[^\w+]|^(?=[0-9])", "_", name)


def _plain(name: object) -> str:
    return "".join(str(name).split()).replace("_", "").casefold()


def abridged(values: Collection[object], limit: int = 12) -> str:
    shown = ", ".join(repr(value) for value in list(values)[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit} more"


def with_terms(
    given: Floats, documents: Mapping[int, Sequence[Any]], inputs: Inputs, first_row: int
) -> Floats:
    """Rows of the user's columns as numbers, followed by the terms of their documents."""
    numbers, terms = (
        np.zeros((len(given), len(inputs.columns))),
        terms_of(given, documents, inputs, first_row),
    )
    numbers[:, : inputs.n_given], numbers[terms.rows, terms.columns] = given, terms.values
    for column, start, stop in inputs.term_runs:
        numbers[np.isnan(given[:, column]), start:stop] = np.nan
    return numbers


def terms_of(
    given: Floats, documents: Mapping[int, Sequence[Any]], inputs: Inputs, first_row: int
) -> Entries:
    """Of the documents that are present."""
    found = [Entries.of(np.empty((0, 0)))]
    for vectoriser, (column, start, _) in zip(inputs.vectorisers, inputs.term_runs, strict=True):
        present, cells = np.flatnonzero(~np.isnan(given[:, column])), documents[column]
        for row in present.tolist():
            if not isinstance(cells[row], str):
                raise InputError(
                    inputs.place(first_row + row, column), f" should hold text, not {cells[row]!r:.40}."
                )
        if len(present):
            rows, columns, values = vectoriser.terms([cells[i] for i in present.tolist()])
            found.append(Entries(present[rows], start + columns, values))
    return Entries(*map(np.concatenate, zip(*found, strict=True)))


def dense(table: Any, inputs: Inputs) -> Array:
    """Of sparse rows."""
    values: Array = table.toarray()
    if not inputs.tells_absent.any() or values.shape[-1] != len(inputs.columns):
        return values
    stored = table.tocsr(copy=True)
    stored.data = np.ones(len(stored.data), bool)
    return np.where(~stored.toarray() & inputs.tells_absent, ABSENT, values.astype(float))


FOR_MANY_ROWS = "Use predict or answer for many rows."


def cells_by_position(row: Any, inputs: Inputs) -> tuple[object, ...]:
    """One row as a tuple in the columns' order, from a sequence, a mapping or a table with one row."""
    if type(row) is list:
        if len(row) != len(inputs.columns) and row and isinstance(row[0], list | tuple | Mapping):
            raise ValueError(f"Expected one row, but got a list of {len(row):,} rows. {FOR_MANY_ROWS}")
        return tuple(row)
    if inputs.is_one_document and (isinstance(row, str) or is_missing(row)):
        return (row,)
    if is_xarray(row) and row.ndim <= 2:
        row = row.to_pandas()
    if hasattr(row, "columns"):
        if len(row) != 1:
            raise ValueError(f"Expected one row, but got a frame of {len(row):,}. {FOR_MANY_ROWS}")
        named = {name: _cells(row[name])[0] for name in row.columns}
        row = named if inputs.has_names and any(isinstance(name, str) for name in named) else row.to_numpy()
    elif hasattr(row, "_asdict") and inputs.has_names and any(key in row._fields for key in inputs.keys):
        row = row._asdict()
    if hasattr(row, "keys"):
        keys = set(row.keys())
        if isinstance(row, Mapping) or (inputs.has_names and any(isinstance(key, str) for key in keys)):
            if not inputs.has_names and not any(key in keys for key in inputs.keys):
                raise ValueError("The model knows no column names: give the row as a sequence.")
            spelled = {key: name for name, key in inputs.check_names(keys).items()}
            names = (spelled.get(key, key) for key in inputs.keys)
            return tuple(row[name] if name in keys else None for name in names)
    if hasattr(row, "toarray"):
        row = dense(row, inputs)
    cells = _cells(row)
    if cells.ndim == 2 and len(cells) == 1:
        cells = cells[0]
    if cells.ndim != 1:
        raise ValueError(f"Expected one row, but got the shape {cells.shape}. {FOR_MANY_ROWS}")
    return tuple(cells) if cells.dtype.kind == "f" else tuple(cells.tolist())


def _cells(values: Any) -> Array:
    """Narrow floats keep their type, since markers are compared in it."""
    if isinstance(values, np.ma.MaskedArray):
        return values
    if hasattr(values, "dtype") and (array := np.asarray(values)).dtype.char in "ef":
        return array
    return np.asarray(values, object)
