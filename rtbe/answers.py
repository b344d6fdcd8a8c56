"""What `answer` returns, for each kind of model."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from ._runtime.types import Array, Floats


class LabelsAndRisks(NamedTuple):
    """A classifier's labels, and the probability that each is wrong."""

    label: Array
    risk: Floats


class ValuesAndStds(NamedTuple):
    """A regressor's values, and how far the holes may have moved each."""

    value: Floats
    std: Floats


class LabelsAndScores(NamedTuple):
    """A one-class model's labels, 1 for an inlier and -1 for an outlier, and its scores."""

    label: Array
    score: Floats


Answers: TypeAlias = LabelsAndRisks | ValuesAndStds | LabelsAndScores
ANSWERS: dict[str, type[Answers]] = {
    "classification": LabelsAndRisks,
    "regression": ValuesAndStds,
    "one_class": LabelsAndScores,
}
