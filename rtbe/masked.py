"""A model fixed to one mask, or to one linear transform of its rows."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np

from ._runtime.lazy import cached_property
from ._runtime.types import Array, Flags, Floats
from .inputs._encoder import Encoder
from .inputs.grids import Pixels, gridded
from .inputs.rows import Rows, names_of, places_among
from .inputs.schema import Inputs
from .predictor import Predictor
from .recipe import Recipe
from .scorers.machine import Machine

Widen = Callable[[Floats, int], Floats]  # narrow rows and the first one's number -> the model's rows


class MaskedModel:
    """A model for rows that have only what one mask or transform leaves.

    Get one from `AdaptedModel.for_mask` or `AdaptedModel.for_transform`.
    """

    def __init__(
        self,
        predictor: Predictor,
        present: Flags,
        narrow: Callable[[], Inputs],
        widen: Widen,
        origin: tuple[Any, Array],
    ) -> None:
        self._origin = origin  # the method that made this, and its argument
        self._predictor, self._present, self._make_inputs, self._widen = predictor, present, narrow, widen
        self._bias = predictor.adapt_to(present)

    @property
    def bias(self) -> Floats:
        """The bias of equation 9, in the signs and order of ``intercept_``; for LIBSVM, of ``-rho``."""
        self._predictor.require("bias")
        return np.array(self._bias)

    @property
    def loss(self) -> float:
        """Equation 7: the mean loss on the support vectors, or on `data`."""
        return float(self._harm[0])

    @property
    def mask_risk(self) -> float:
        """Equation 8: the share of the full model's performance that is lost."""
        return float(self._harm[1])

    @gridded()
    def predict(self, X: Any, *, return_std: bool = False, progress: bool = False) -> Any:
        """Return each row's label, or its value for regression.

        Parameters
        ----------
        X : array-like or frame
            Rows with only what the mask or transform leaves.
        return_std : bool, default False
            For regression, also return how far the holes may have moved each value from that of the
            complete row, as a standard deviation.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        predicted : ndarray of shape (n_rows,)
            Labels in the source's own type, or values.
        std : ndarray of shape (n_rows,)
            Only with `return_std`.
        """
        return self._predictor.predict(self._rows(X), return_std, progress)

    @gridded("score")
    def decision_function(self, X: Any, *, progress: bool = False) -> Floats:
        """Return each row's scores.

        Parameters
        ----------
        X : array-like or frame
            Rows with only what the mask or transform leaves.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        ndarray
            In the shape and signs of the source's own scores. A regressor's are its values.
        """
        return self._predictor.decision_function(self._rows(X), progress)

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.call, self._origin

    def __repr__(self) -> str:
        n_columns, strategy = len(self._reader[0].columns), self._predictor.options.strategy
        return f"<MaskedModel for {n_columns} columns, strategy {strategy!r}>"

    @cached_property
    def _harm(self) -> Floats:
        features = np.where(self._present, 0.0, np.nan)[np.newaxis]
        harm: Floats = self._predictor.assessor.harms(features, bytearray(1))[0]
        return harm

    @cached_property
    def _reader(self) -> tuple[Inputs, Encoder]:
        inputs = self._make_inputs()
        return inputs, Encoder(inputs)

    def _rows(self, X: Any) -> Rows:
        return _WidenedRows(X, *self._reader, self._widen)


class _WidenedRows(Rows):
    def __init__(self, X: Any, inputs: Inputs, encoder: Encoder, widen: Widen) -> None:
        super().__init__(X, inputs, encoder)
        self._widen = widen

    def numbers(self, start: int = 0, stop: int | None = None) -> Floats:
        return self._widen(super().numbers(start, stop), start)


def read_mask(mask: Any, inputs: Inputs) -> Flags:
    """A user's mask, in the order of the columns."""
    present = np.array(list(mask.values()) if isinstance(mask, Mapping) else mask)
    if present.dtype != bool or present.shape != (len(inputs.columns),):
        raise ValueError(
            f"present must be {len(inputs.columns)} booleans, one for each column, but it has the type "
            f"{present.dtype} and the shape {present.shape}."
        )
    has_names = hasattr(mask, "keys") and all(isinstance(key, str) for key in mask.keys())  # noqa: SIM118
    if isinstance(mask, Mapping) or (has_names and inputs.has_names):
        renamings = inputs.renamings(mask.keys())
        mask = {renamings.get(name, name): value for name, value in dict(mask).items()}
        if set(mask.keys()) != set(inputs.keys):
            raise inputs.absence_error(set(mask.keys()))
        present = np.array([mask[key] for key in inputs.keys])
    return present


def read_masks(masks: Any, inputs: Inputs) -> Flags:
    """Several, as a table. Those of a frame or a grid are matched by name."""
    if isinstance(masks, Pixels):  # there may be millions, and the first shows what is wrong with any
        table, places = masks[:], places_among(names_of(masks), inputs)
        if places is not None:
            table = table[:, places] & (places >= 0)
        read_masks(table[:1], inputs)
        return table
    if hasattr(masks, "columns"):
        masks = [dict(zip(masks.columns, row, strict=True)) for row in np.asarray(masks)]
    return np.array([read_mask(mask, inputs) for mask in masks], bool).reshape(-1, len(inputs.columns))


def mask_view(predictor: Predictor, mask: Any, method: Any) -> MaskedModel:
    """`method` is the one that was called, for a pickle to call again."""
    inputs = predictor.inputs
    present = read_mask(mask, inputs)

    def narrow() -> Inputs:
        position = np.cumsum(present) - 1
        return Inputs(
            tuple(column for column, keep in zip(inputs.columns, present, strict=True) if keep),
            tuple(f._replace(column=int(position[f.column])) for f in inputs.features if present[f.column]),
            "Give only the columns that the mask has present.",
        )

    def widen(numbers: Floats, first_row: int) -> Floats:
        wide = np.full((len(numbers), len(present)), np.nan)
        wide[:, present] = numbers
        return wide

    return MaskedModel(predictor, inputs.present_features(present), narrow, widen, (method, present))


def transform_view(predictor: Predictor, M: Any, method: Any) -> MaskedModel:
    """Rotate the SVM's space so that M reveals its first coordinates; the others are then simply missing."""
    predictor.require("for_transform")
    if (kernel := predictor.parts.machine.kernel) in ("chi_square", "intersection"):
        raise ValueError(
            f"for_transform rotates the features, which the {kernel} kernel forbids. Use for_mask."
        )
    matrix = np.array(M.toarray() if hasattr(M, "toarray") else M, float)
    basis, readout, offset = _revealed_subspace(matrix, predictor.inputs)
    rank = basis.shape[1]
    width = rank + (rank < len(basis))  # one feature that is always missing stands for all the hidden ones

    def rotate(rows: Floats) -> Floats:
        return np.pad(rows @ basis, ((0, 0), (0, width - rank)))

    def widen(numbers: Floats, first_row: int) -> Floats:
        if not np.isfinite(numbers).all():
            row, column = np.argwhere(~np.isfinite(numbers))[0]
            raise ValueError(
                f"Row {first_row + row}, column {column} is {numbers[row, column]}. Transformed rows must be "
                "complete: leave the missing value's row out of M."
            )
        return np.pad(numbers @ readout - offset, ((0, 0), (0, width - rank)), constant_values=np.nan)

    machine, data = cast("Machine", predictor.recipe.source), predictor.recipe.data
    recipe = Recipe(
        replace(machine, inputs=Inputs.plain(width), support_vectors=rotate(machine.support_vectors)),
        replace(predictor.options, groups=(), costs=()),
        None if data is None else data._replace(rows=rotate(predictor.parts.sample.rows)),
        history=predictor.recipe.history,
    )
    narrow = replace(Inputs.plain(len(matrix)), width_hint="Give one value for each row of M.")
    rotated = Predictor(recipe, predictor)
    return MaskedModel(rotated, np.arange(width) < rank, lambda: narrow, widen, (method, matrix))


def _revealed_subspace(matrix: Floats, inputs: Inputs) -> tuple[Floats, Floats, Floats]:
    """An orthonormal basis of what z = M x tells of the features u, with basis' u = z @ readout - offset."""
    if matrix.ndim != 2 or matrix.shape[1] != len(inputs.columns) or not np.isfinite(matrix).all():
        raise ValueError(
            f"M must be a finite matrix with {len(inputs.columns)} columns, but its shape is {matrix.shape}."
        )
    for feature in inputs.features:
        if not feature.is_affine:
            raise ValueError(
                f"for_transform needs linear scaling, but {inputs.describe(feature.column)} is "
                f"{'clipped (clip=True)' if feature.kind == 'number' else 'encoded or bent'}. Use for_mask."
            )
    shifts, scales = np.array([(f.shift, f.scale) for f in inputs.features]).reshape(-1, 2).T
    live = scales != 0
    columns = inputs.feature_columns[live]
    if len(set(columns)) < len(columns):
        raise ValueError("for_transform needs each column to make one feature, but a column is used twice.")

    # Only combinations of M's rows that leave out the columns the SVM ignores say anything certain.
    ignored = np.delete(matrix, columns, axis=1)
    mixing = np.diag(1 / _lengths(matrix))
    if ignored.size:
        left, singular, _ = np.linalg.svd(mixing @ ignored)
        mixing = left[:, _rank(singular, matrix) :].T @ mixing
    on_features = np.zeros((len(mixing), len(scales)))
    on_features[:, live] = mixing @ matrix[:, columns] / scales[live]
    # Equal lengths, so that the scaler's units do not decide what counts as rank.
    is_real = np.linalg.norm(mixing @ matrix[:, columns], axis=1) > 1e-12
    lengths = _lengths(on_features[is_real])[:, np.newaxis]
    left, singular, right = np.linalg.svd(on_features[is_real] / lengths, full_matrices=False)
    rank = _rank(singular, matrix)
    readout = (mixing[is_real] / lengths).T @ left[:, :rank] / singular[:rank]
    return right[:rank].T, readout, matrix[:, columns] @ shifts[live] @ readout


def _lengths(rows: Floats) -> Array:
    lengths = np.linalg.norm(rows, axis=1)
    return np.where(lengths > 0, lengths, 1)


def _rank(singular: Floats, matrix: Floats) -> int:
    return int((singular > 10 * max(matrix.shape) * np.finfo(float).eps).sum())
