"""What `answer` returns, for each kind of model."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._runtime.types import Array, Floats


class LabelsAndRisks(NamedTuple):
    """A classifier's answers.

    Attributes
    ----------
    label, risk : ndarray
        The labels, and the probability that each is wrong.
    """

    label: Array
    risk: Floats


class ValuesAndStds(NamedTuple):
    """A regressor's answers.

    Attributes
    ----------
    value, std : ndarray
        The values, and how far the holes may have moved each.
    """

    value: Floats
    std: Floats


class LabelsAndScores(NamedTuple):
    """A one-class model's answers.

    Attributes
    ----------
    label, score : ndarray
        The labels, 1 for an inlier and -1 for an outlier, and the scores.
    """

    label: Array
    score: Floats


Answers: TypeAlias = LabelsAndRisks | ValuesAndStds | LabelsAndScores
ANSWERS: dict[str, type[Answers]] = {
    "classification": LabelsAndRisks,
    "regression": ValuesAndStds,
    "one_class": LabelsAndScores,
}


def one_answer(task: str, first: Any, second: Any) -> dict[str, Any]:
    """What `answer_one` returns."""
    first_name, second_name = ANSWERS[task]._fields
    return {first_name: first if type(first) is float else _for_json(first), second_name: float(second)}


@lru_cache(1024, typed=True)  # it would take longer than a small model's row
def _for_json(label: Any) -> Any:
    """A label for which JSON has no type, such as a date, becomes text."""
    if isinstance(label, np.floating):
        return float(label)
    if isinstance(label, np.generic) and label.dtype.kind in "biuU":
        return label.item()
    return label if isinstance(label, int | float | str) else str(label)
