"""Opens a called model, as a pickle of the first release holds it. Nothing else imports it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from .inputs.containers import Cells, Container
from .inputs.schema import Inputs
from .inputs.sets import Data
from .options import Options
from .predictor import Predictor
from .recipe import Recipe
from .scorers import head
from .scorers.black_box import Slot
from .sources.opaque import black_box


def Wrapped(foreign: Any, options: Options, features: Any, classes: Any) -> Predictor:
    slots, columns = [], []
    for slot in foreign.slots:
        first, texts = slot or (-1, ())
        slots.append(
            Slot(first=first, categories=tuple(map(float, range(len(texts))))) if texts else Slot(first)
        )
        columns.append(Cells(texts, constant=None if slot else 0.0))
    is_plain = not any(cells.texts for cells in columns)
    kind = (
        Container.like(None, Inputs.plain(1, "x")).kind
        if foreign.names
        else "array"
        if is_plain
        else "objects"
    )
    source = black_box(
        _with_threshold(foreign.estimator, foreign.rule),
        foreign.inputs,
        tuple(slots),
        Container(kind, foreign.names, tuple(columns)),
        features,
        rule=foreign.rule if foreign.rule.is_threshold else None,
        found=foreign.found,
        bypassed=foreign.bypassed,
    )
    return Predictor(
        Recipe(source, replace(options, trusts_source=True), Data(features, classes.astype(float)))
    )


def _with_threshold(estimator: Any, rule: head.Rule) -> Any:
    """The first release took a threshold's wrapper off."""
    from sklearn.frozen import FrozenEstimator
    from sklearn.model_selection import FixedThresholdClassifier

    if not rule.is_threshold:
        return estimator
    wrapper = FixedThresholdClassifier(
        FrozenEstimator(estimator),
        threshold=rule.threshold,
        pos_label=estimator.classes_[rule.positive],
        response_method="decision_function" if rule.kind == "score_threshold" else "predict_proba",
    )
    wrapper.estimator_ = estimator
    return wrapper
