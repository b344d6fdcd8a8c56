"""Refusing a float32 header whose answers would hang on digits that a float lacks.

Python keeps a row and its features in double, even under float32, so it can still tell apart the values of
a column with a large offset. The model itself is asked whether such rounding matters, whatever its method.
"""

from __future__ import annotations

import numpy as np

from .._runtime.errors import Argument, InputError
from .._runtime.types import Floats, Indices
from ..inputs.decoding import decode
from ..predictor import Predictor
from .trial import trial_rows

ROUNDINGS = 3  # of the row, of its scaling, and of the table that it is compared with
TOLERANCE = 0.01  # of a risk, or of the spread of the values
NEAR_TIES = 0.002  # the share of rows that may move by more


def require_float_to_do(whole: Predictor, exported: Predictor, given: Floats | None) -> None:
    rows = np.concatenate(trial_rows(whole, given, seed=0)[:2])
    rounded, expected = _rounded(rows, exported), _answers(rows, exported)
    unit = 1.0 if len(exported.classes) else np.std(expected[0]) or 1.0

    def share_moved(columns: Indices) -> float:
        tried = rows.copy()
        tried[:, columns] = rounded[:, columns]
        return float(np.mean(abs(_answers(tried, exported) - expected).max(axis=0) > TOLERANCE * unit))

    suspects = np.arange(rows.shape[1])
    if (share := share_moved(suspects)) <= NEAR_TIES:
        return
    while len(suspects) > 1:
        suspects = max(np.array_split(suspects, 2), key=share_moved)
    raise InputError(
        f"A float has too few digits for {whole.inputs.describe(int(suspects[0]))}: rounding would change "
        f"{share:.1%} of the header's answers. Subtract its offset, or pass ",
        Argument("dtype", "float64"),
        ".",
    )


def _answers(rows: Floats, model: Predictor) -> Floats:
    """The risks, the scores, or the values and their stds. A label changes with its risk, or in a tie."""
    answers = model.answer_chunk(rows, 0, bytearray(1))
    return np.array(answers if model.labels is None else answers[1:], float)


def _rounded(rows: Floats, model: Predictor) -> Floats:
    """The rows, moved as far as a header's rounding moves their features."""
    inputs, encode = model.inputs, model.open_encoder.features
    is_category = np.array([bool(column.categories) for column in inputs.columns])
    features = encode(np.where(is_category, rows, _single(rows)))
    moved = decode(features + ROUNDINGS * (_single(features) - features), inputs) - decode(
        encode(rows), inputs
    )
    return np.asarray(rows + np.nan_to_num(moved))


def _single(values: Floats) -> Floats:
    largest = np.finfo(np.float32).max
    return values.clip(-largest, largest).astype(np.float32).astype(float)
