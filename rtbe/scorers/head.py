"""The head of a model: what its scores mean, and how they become labels and probabilities.

A model has *outputs*, each of which gives one score for a row. `Source` is a whole model, in the one form
that every reader in sources/ gives it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from .._runtime.lazy import cached_property
from .._runtime.types import Array, Floats, Indices
from ..inputs.schema import Inputs
from ._scorer import Scorer

if TYPE_CHECKING:
    from .machine import Machine

SCHEMES = (
    "pairs",  # an output for each pair of classes i < j, positive for i
    "rest",  # an output for each class
    "regression",
    "one_class",
)
RULES = (
    *("vote", "confident_vote", "largest", "likeliest", "score_threshold", "probability_threshold"),
    "last_largest",
)
LINKS = ("default", "coupled", "coupled_direct", "coupled_rest", "sigmoid", "isotonic", "temperature")
MAX_CLASSES = 1000
LARGEST = 1e100  # of any value or score, so that sums of their squares and products stay finite
ABOVE_ZERO = 5e-324  # as a threshold, it sends a score of 0 to the first class


class Rule(NamedTuple):
    """How scores or probabilities become a label. A threshold is reached by the class `positive`."""

    kind: str = "vote"
    positive: int = 1
    threshold: float = 0.0

    @property
    def is_threshold(self) -> bool:
        """Whether the user chose a threshold."""
        return self.kind.endswith("threshold") and self.threshold != ABOVE_ZERO


class Link(NamedTuple):
    """How the source turns scores into probabilities: 1 / (1 + exp(slope * score + offset)), or curves."""

    kind: str = "default"
    slopes: tuple[float, ...] = ()
    offsets: tuple[float, ...] = ()
    curves: tuple[tuple[tuple[float, ...], tuple[float, ...]], ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Head:
    scheme: str
    classes: Array  # empty for regression and one-class models
    class_weights: Floats
    rule: Rule = field(default_factory=Rule)
    link: Link = field(default_factory=Link)
    sign: int = 1  # the source shows sign * score
    shows_votes: bool = False  # decision_function is scikit-learn's one-against-rest shape
    predicts_column: bool = False  # predict has the shape (rows, 1)

    def __post_init__(self) -> None:
        # The compiled code trusts what passes here, and it may have come from a damaged file.
        require(self.scheme in SCHEMES and self.classes.ndim == 1, "its kind or its classes are unknown")
        require(self.n_classes <= MAX_CLASSES, f"it has more than the limit of {MAX_CLASSES} classes")
        require((self.n_classes > 0) == (self.scheme in ("pairs", "rest")), "its classes do not fit its kind")
        check_array("class_weights", self.class_weights, np.float64, (self.n_classes,))
        require((self.class_weights >= 0).all(), "a class weight is negative")
        self._check_rule()
        self._check_link()

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def n_outputs(self) -> int:
        return len(self.output_classes) if self.n_classes else 1

    @property
    def n_decisions(self) -> int:
        """The width of decision_function."""
        return self.n_classes if self.shows_votes and self.n_classes > 2 else self.n_outputs

    @property
    def task(self) -> str:
        return "classification" if self.n_classes else self.scheme

    @property
    def labels(self) -> Array | None:
        """What a class index stands for; None for regression."""
        if self.scheme == "one_class":
            return np.array([-1, 1], np.intp)
        return self.classes if self.n_classes else None

    @property
    def positive_class(self) -> int:
        """Of two, the one whose false positives count: that which a threshold names, else the larger."""
        if self.rule.is_threshold:
            return self.rule.positive
        return int(self.classes[1] > self.classes[0]) if self.n_classes else 1

    @cached_property
    def output_classes(self) -> Indices:
        """For each output of a classifier, the class that it is positive for and the other (-1: the rest)."""
        if self.scheme == "pairs":
            return np.column_stack(np.triu_indices(self.n_classes, 1))
        return np.column_stack([np.arange(self.n_classes), np.full(self.n_classes, -1)])

    def sides(self, classes: Indices) -> Array:
        """For rows of these classes, the sign that each output should have; 0 if it is not about them."""
        own, (positive, negative) = classes[:, np.newaxis], self.output_classes.T
        return np.where(own == positive, 1, np.where((own == negative) | (negative < 0), -1, 0))

    def _check_rule(self) -> None:
        rule, n, pairs, rest = self.rule, self.n_classes, self.scheme == "pairs", self.scheme == "rest"
        rules = {"vote": not rest, "confident_vote": pairs, "likeliest": n > 1}
        rules["largest"] = rules["last_largest"] = rest and n > 2
        rules["score_threshold"] = rules["probability_threshold"] = pairs and n == 2
        require(rules.get(rule.kind) and rule.positive in (0, 1), "its rule for labels does not fit it")
        require(self.sign in (1, -1) and (pairs or not self.shows_votes), "its scores have no such form")

    def _check_link(self) -> None:
        link, n, pairs, rest = self.link, self.n_classes, self.scheme == "pairs", self.scheme == "rest"
        n_columns = 1 if n == 2 else n
        calibrated = (pairs and n == 2) or (n > 2 and (rest or self.shows_votes))
        allowed, n_slopes, n_curves = {
            "default": (True, 0, 0),
            "coupled": (pairs, self.n_outputs, 0),
            "coupled_direct": (pairs, self.n_outputs, 0),
            "coupled_rest": (rest, n, 0),
            "sigmoid": (calibrated, n_columns, 0),
            "isotonic": (calibrated, 0, n_columns),
            "temperature": (calibrated, 1, 0),
        }.get(link.kind, (False, 0, 0))
        require(
            allowed
            and np.shape(link.slopes) == np.shape(link.offsets) == (n_slopes,)
            and is_moderate([link.slopes, link.offsets])
            and len(link.curves) == n_curves
            and all(np.shape(x) == np.shape(y) == (len(x),) and len(x) for x, y in link.curves)
            and all(is_moderate(x) and is_moderate(np.subtract(y, 0.5), 0.5 + 1e-9) for x, y in link.curves),
            "its probabilities do not fit its classes",
        )


class OwnMethods(NamedTuple):
    """A source's own methods, on rows of features. `predict` gives class indices. None: the scores tell."""

    predict: Callable[[Floats], Array] | None
    decision_function: Callable[[Floats], Array] | None
    predict_proba: Callable[[Floats], Array] | None


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Source(Head):
    """Inputs, a head, and in a subclass what lies between them."""

    scorer_kind: ClassVar[str]  # its name in capabilities.py and in saved files
    runs_python: ClassVar[bool] = False
    inputs: Inputs
    found: tuple[str, ...] = ()  # the source's steps, for printing
    bypassed: tuple[str, ...] = ()
    # Where it is no machine: rows of features that stand for the training set, with NaN for what is unknown,
    stand_ins: Floats | None = None
    stand_in_classes: Indices | None = None  # their classes, if they come from support vectors,
    slope: float = 0.0  # and a guess at `known_slope`, for want of labelled rows
    unfitted: Any = None  # a clone of the estimator, for the baseline that trains it again. It is not saved.

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= self.slope <= 1e6, "its slope is not a moderate number")
        if (classes := self.stand_in_classes) is not None:
            shape = () if self.stand_ins is None else self.stand_ins.shape
            check_array("stand_in_classes", classes, np.intp, shape[:1] or (-1,))
            require(np.isin(classes, range(self.n_classes)).all(), "a stand-in has no such class")
        if (rows := self.stand_ins) is not None:
            fits = rows.dtype == np.float64 and rows.shape[1:] == (len(self.inputs.features),) and len(rows)
            extremes = (reduce(rows, None, initial=0) for reduce in (np.fmin.reduce, np.fmax.reduce))
            require(
                fits and is_moderate(list(extremes)), "the rows that stand for its training set do not fit it"
            )

    def make_scorer(self, dtype: str) -> Scorer:
        raise NotImplementedError

    def check_scores(self, rows: Floats | None, dtype: str) -> None:
        """Refuse a model whose scores on these rows, or on its own, could overflow."""

    def score_bounds(self, rows: Floats | None = None) -> Floats:
        """For each output, the size of the terms that sum to a score on these rows, or on its own."""
        return np.zeros(self.n_outputs)

    def own_rows(self, count: int) -> Floats:
        """At most so many of the training rows that it keeps."""
        return np.empty((0, len(self.inputs.features)))

    def own_means(self, count: int) -> Floats | None:
        """For a sparse SVM, the means of so many equal groups of its support vectors."""
        return None

    def compacted(self) -> Machine | None:
        """A machine that scores its own support vectors as this does, perhaps in other features."""
        return self.machine

    @property
    def is_smooth(self) -> bool:
        """Whether it has `gradients`, so that one completion of a row tells how its scores would spread."""
        return False

    def gradients(self, rows: Floats, readouts: Floats) -> Floats:
        """At each row, the gradient of the sum of its scores times its own row of `readouts`."""
        raise NotImplementedError

    def falloff(self, rows: Floats) -> tuple[Floats, Floats]:
        """For each output under an RBF kernel, its gamma near these rows and its score far off; else 0."""
        return np.zeros(self.n_outputs), np.zeros(self.n_outputs)

    def densified(self) -> Source:
        """The same model as a machine, if it can be one."""
        return self

    @property
    def feature_weights(self) -> Floats:
        """For a sparse model, about how much of its scores' variance each feature makes."""
        return np.ones(len(self.inputs.features))

    @property
    def is_sparse(self) -> bool:
        """Whether its features are so many, and so rarely other than 0, that no mixture is fitted to them."""
        return bool(self.inputs.vectorisers) and not self.machine

    @property
    def machine(self) -> Machine | None:
        """The kernel machine that this is, if it is one."""
        return None

    @property
    def own_methods(self) -> OwnMethods | None:
        """What answers complete rows, where the scores and the head cannot."""
        return None

    @property
    def known_slope(self) -> float | None:
        """Of the softmax that turns margins into the source's own probabilities, if one does."""
        return self.slope or None

    @property
    def origin(self) -> Floats:
        """The features that the source's steps scale to 0."""
        return np.zeros(len(self.inputs.features))


def is_moderate(values: Any, limit: float = LARGEST) -> bool:
    """False for NaN too."""
    return bool(-limit <= np.min(values, initial=0) and np.max(values, initial=0) <= limit)


def check_array(name: str, array: Array, dtype: type, shape: tuple[int, ...]) -> None:
    require(array.dtype == dtype, f"{name} has the type {array.dtype}")
    require(array.shape == shape, f"{name} has the shape {array.shape}, not {shape}")
    require(is_moderate(array), f"{name} is not finite, or is past {LARGEST:g}")


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(f"The model is not valid: {problem}.")
