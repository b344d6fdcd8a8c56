"""The head of a model: what its scores mean, and how they become labels and probabilities.

A model has *outputs*, each of which gives one score for a row. `Source` is a whole model, in the one form
that every reader in sources/ gives it.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from .._runtime.checks import exactly
from .._runtime.lazy import cached_property
from .._runtime.types import Array, Floats, Indices
from ..inputs.schema import Inputs
from ._scorer import Scorer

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
MAX_SCORES = 1 << 22  # held at once
LARGEST = 1e100  # of any value or score, so that sums of their squares and products stay finite
Adjustment = Callable[[Any, Floats], Floats]  # from a machine and the rows that it reads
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
    """How the source turns scores into probabilities: 1 / (1 + exp(slope * score + offset)), or curves.

    Under "temperature" they are softmax(slope * scores), less an offset that each had under its log.
    """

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
    hides_balance: bool = False  # weights that it did not keep made its classes equal, so rows must tell them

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

    def margins(self, scores: Floats) -> Floats:
        """Each class's worst pairwise score, or its one-against-rest score. Without classes, the score."""
        if self.scheme != "pairs":
            return scores
        worst = np.full((self.n_classes, len(scores)), np.inf if self.n_classes > 1 else 0.0)
        stop = 0
        for first in range(self.n_classes - 1):
            start, stop = stop, stop + self.n_classes - 1 - first
            worst[first] = np.minimum(worst[first], scores[:, start:stop].min(axis=1))
            worst[first + 1 :] = np.minimum(worst[first + 1 :], -scores[:, start:stop].T)
        return worst.T

    @property
    def offsets(self) -> Floats:
        """What takes the class weights out of its logits, so that its risk counts every error alike."""
        return -np.log(np.where(self.class_weights > 0, self.class_weights, 1))

    def chunks(self, n_rows: int) -> list[Indices]:
        """The rows' indices, in runs whose scores can be held at once."""
        return np.array_split(np.arange(n_rows), n_rows * self.n_outputs // MAX_SCORES + 1)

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


class Records(NamedTuple):
    """Rows of features that a source holds, or has made from what its maps recorded. NaN is unknown."""

    rows: Floats
    classes: Indices | None = None
    n_training_rows: int = 0  # of which they are the support vectors; 0 if they are like any other rows
    are_from_counts: bool = False  # if so, a value only stands for all between two thresholds


class Stored(NamedTuple):
    """A scorer as a file holds it."""

    settings: dict[str, Any]  # as JSON
    arrays: dict[str, Array]
    objects: dict[str, Any] | None = None  # beside the file, in a pickle
    parts: tuple[Source, ...] = ()  # each is saved with its head and its width


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Source(Head):
    """Inputs, a head, and in a subclass what lies between them."""

    scorer_kind: ClassVar[str]  # its name in capabilities.py and in saved files
    # The fields of its scorer that a file holds. `__post_init__` must check their shapes and values.
    saved_settings: ClassVar[tuple[tuple[str, type], ...]] = ()
    saved_floats: ClassVar[tuple[str, ...]] = ()
    saved_indices: ClassVar[tuple[str, ...]] = ()
    runs_python: ClassVar[bool] = False
    inputs: Inputs
    found: tuple[str, ...] = ()  # the source's steps, for printing
    bypassed: tuple[str, ...] = ()
    kept: Records | None = None  # besides the support vectors of a machine
    slope: float = 0.0  # of the log odds in its margins, where the loss that it was trained by tells
    unfitted: Any = None  # a clone of the estimator, for the baseline that trains it again. It is not saved.

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= self.slope <= 1e6, "its slope is not a moderate number")
        if self.kept is not None:
            self._check_records(*self.kept[:3])

    def _check_records(self, rows: Floats, classes: Indices | None, n_training_rows: int) -> None:
        fits = rows.dtype == np.float64 and rows.shape[1:] == (len(self.inputs.features),) and len(rows)
        extremes = (reduce(rows, None, initial=0) for reduce in (np.fmin.reduce, np.fmax.reduce))
        require(fits and is_moderate(list(extremes)), "the rows that it keeps do not fit it")
        require(0 <= n_training_rows < 1 << 53, "its number of training rows is not a count")
        if classes is not None:
            check_array("classes of its rows", classes, np.intp, (len(rows),))
            require(np.isin(classes, range(max(self.n_classes, 1))).all(), "a row of it has no such class")

    def stored(self) -> Stored:
        settings = {name: getattr(self, name) for name, _ in self.saved_settings}
        return Stored(
            settings, {name: getattr(self, name) for name in self.saved_floats + self.saved_indices}
        )

    @classmethod
    def restored(cls, stored: Stored, **fields: Any) -> Self:
        """From what `stored` gave, and the other fields."""
        fields |= {name: exactly(kind, stored.settings[name]) for name, kind in cls.saved_settings}
        fields |= {name: native(stored.arrays[name], np.float64) for name in cls.saved_floats}
        fields |= {name: native(stored.arrays[name], np.intp) for name in cls.saved_indices}
        return cls(**fields)

    def make_scorer(self, dtype: str) -> Scorer:
        raise NotImplementedError

    def adjusted_scores(self, rows: Floats, adjustment: Adjustment) -> Floats:
        """The rows' scores, had each machine in it given scores that were higher by so much."""
        scores = self.make_scorer("float64").scores(rows)
        return scores + adjustment(self.machine, rows) if self.machine else scores

    def check_scores(self, rows: Floats | None, dtype: str) -> None:
        """Refuse a model whose scores on these rows, or on its own, could overflow."""

    def score_bounds(self, rows: Floats | None = None) -> Floats:
        """For each output, the size of the terms that sum to a score on these rows, or on its own."""
        return np.zeros(self.n_outputs)

    def records(self) -> Records | None:
        """What it holds of its training rows."""
        return self.kept

    def own_means(self, count: int) -> Floats | None:
        """For a sparse SVM, the means of so many equal groups of its support vectors."""
        return None

    @property
    def knows_rows_by_heart(self) -> bool:
        """Whether it may be right on every training row, and nothing tells those from other rows."""
        return self.runs_python

    @property
    def is_quick(self) -> bool:
        """Whether it is chosen for speed, so that a row gets half the draws where the trial shows no loss."""
        return False

    def feature_thresholds(self) -> dict[int, Floats]:
        """For each feature that it only compares with thresholds: those, ascending."""
        return {}

    def with_own_holes(self, columns: Collection[int]) -> Self:
        """The same model, with a value of its own for a hole in those of these columns that take one."""
        return self

    @property
    def n_machines(self) -> int:
        return 1

    def compacted(self) -> Source | None:
        """For a sparse SVM, a machine that scores its support vectors as this does, in fewer features."""
        return None

    @property
    def is_smooth(self) -> bool:
        """Whether it has `gradients`, so that one completion of a row tells how its scores would spread."""
        return False

    def gradients(self, rows: Floats, readouts: Floats) -> Floats:
        """At each row, the gradient of the sum of its scores times its own row of `readouts`."""
        raise NotImplementedError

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
    def machine(self) -> Any:
        """The `machine.Machine` that this is, or None."""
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


def native(array: Array, dtype: type) -> Array:
    """A file's array in this machine's byte order, and with this machine's width for an index."""
    return array.astype(dtype, casting="same_kind" if dtype is np.intp else "equiv", copy=False)


def check_array(name: str, array: Array, dtype: type, shape: tuple[int, ...]) -> None:
    require(array.dtype == dtype, f"{name} has the type {array.dtype}")
    require(array.shape == shape, f"{name} has the shape {array.shape}, not {shape}")
    require(is_moderate(array), f"{name} is not finite, or is past {LARGEST:g}")


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(f"The model is not valid: {problem}.")
