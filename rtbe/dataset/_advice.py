"""What to do about a training set, in plain words."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import combinations

from .._runtime.display import label_text
from ._classes import ClassDescription, Suspect
from ._forecast import MORE_ROWS

HARD = 0.8  # a class with a lower AP has room to improve
LITTLE = 0.005  # a gain that prints as 0.00
MOST_NAMED = 3
CLASSIFIERS = {
    "forest": "forest",
    "rbf_svm": "RBF SVM",
    "linear_svm": "linear SVM",
    "neighbours": "neighbours",
}


def advise(every_class: Iterable[ClassDescription], n_mislabelled: int, suspects: list[Suspect]) -> list[str]:
    classes = [described for described in every_class if described.doubt is not None]
    if not classes:
        return []
    return [
        _rows(classes),
        _columns(classes),
        *_classifiers(classes),
        _confusion(classes),
        _labels(n_mislabelled, suspects),
    ]


def name_classes(classes: list[ClassDescription]) -> str:
    return ("class " if len(classes) == 1 else "classes ") + ", ".join(label_text(c.label) for c in classes)


def _rows(classes: list[ClassDescription]) -> str:
    best = max(classes, key=lambda described: described.predicted_gain)
    if best.predicted_gain < LITTLE:
        return f"No class would gain as much as 0.01 in AP from {MORE_ROWS} more rows."
    low, high = best.gain_band
    return (
        f"More rows would help {name_classes([best])} most: {MORE_ROWS} of them should add about "
        f"{best.predicted_gain:.2f} to its AP ({low:z.2f} to {high:z.2f})."
    )


def _columns(classes: list[ClassDescription]) -> str:
    """A class is stuck if, at the present rate, five times as many new rows would leave it hard."""
    stuck = sorted((c for c in classes if _reach(c) + 5 * c.predicted_gain < HARD), key=_reach)[:MOST_NAMED]
    if not stuck:
        return "No class is held back by its columns."
    return (
        f"Better columns are needed for {name_classes(stuck)}: no classifier that was tried gets an AP much "
        f"above {_reach(stuck[-1]):.2f}, and more rows would change that only slowly."
    )


def _classifiers(classes: list[ClassDescription]) -> list[str]:
    """A mean hides that one classifier may do far better than another."""
    beaten = [c for c in classes if _reach(c) > c.ap_band[1] + 0.05]
    beaten.sort(key=lambda described: described.ap_band[1] - _reach(described))
    return [
        f"The classifier matters for {name_classes([c])}. The APs are: "
        + ", ".join(f"{CLASSIFIERS[name]} {ap:.2f}" for name, ap in (c.classifier_ap or {}).items())
        + "."
        for c in beaten[:MOST_NAMED]
    ]


def _reach(described: ClassDescription) -> float:
    return max(described.predicted_ap, *(described.classifier_ap or {}).values())


def _confusion(classes: list[ClassDescription]) -> str:
    def shares(pair: tuple[ClassDescription, ClassDescription]) -> list[float]:
        return [(one.taken_for or {}).get(other.label, 0.0) for one, other in (pair, pair[::-1])]

    def weight(pair: tuple[ClassDescription, ClassDescription]) -> float:
        """A share of few rows counts for less."""
        return sum(
            share * len(c.rows) / (len(c.rows) + 10) for share, c in zip(shares(pair), pair, strict=True)
        )

    pair = max(combinations(classes, 2), key=weight, default=None)
    if pair is None or max(shares(pair)) < 0.01:
        return "No two classes are confused."
    (first, second), (there, back) = (label_text(c.label) for c in pair), shares(pair)
    return (
        f"The classes most confused are {first} and {second}: {there:.0%} of the first are taken for the "
        f"second, and {back:.0%} of the second for the first."
    )


def _labels(count: int, suspects: list[Suspect]) -> str:
    if not count:
        return "No label looks wrong."
    named = ", ".join(f"{s.row} (probably {label_text(s.probable_label)})" for s in suspects)
    if count == 1:
        return f"One label looks wrong: that of row {named}, counted from 0."
    return f"About {count:,} labels look wrong. Counting from 0, check these rows first: {named}."
