"""feature-engine's imputers. They are known by name, so that rtbe need not import it."""

from __future__ import annotations

from typing import Any

from ..inputs.schema import Feature
from .steps import Features, Trace, filled, follow, handles

IMPUTERS = "MeanMedianImputer", "ArbitraryNumberImputer", "EndTailImputer", "CategoricalImputer"


@handles(
    *(f"feature_engine.{name}" for name in (*IMPUTERS, "RandomSampleImputer", "DropMissingData")),
    bypasses=True,
)
def _imputer(step: Any, features: Features, trace: Trace) -> Features:
    fills = getattr(step, "imputer_dict_", {})
    # The others put a value that no measurement has, so the model can tell it for a hole.
    is_telling = getattr(step, "imputation_method", "") not in ("mean", "median", "frequent")
    return [
        filled(feature, _plain(fills[name]), is_telling, trace) if name in fills else feature
        for name, feature in zip(step.feature_names_in_, features, strict=True)
    ]


@handles("feature_engine.AddMissingIndicator")
def _indicator(step: Any, features: Features, trace: Trace) -> Features:
    return features + [Feature(features[i].column, "indicator") for i in _chosen(step)]


@handles("feature_engine.SklearnTransformerWrapper")
def _wrapper(step: Any, features: Features, trace: Trace) -> Features:
    chosen, inner = _chosen(step), step.transformer_
    if hasattr(step, "features_to_drop_"):
        names = step.feature_names_in_
        return [f for name, f in zip(names, features, strict=True) if name not in step.features_to_drop_]
    made = follow(inner, [features[i] for i in chosen], trace)
    if type(inner).__name__ == "OneHotEncoder":
        return [feature for i, feature in enumerate(features) if i not in chosen] + made
    changed = dict(zip(chosen, made, strict=True))
    return [changed.get(i, feature) for i, feature in enumerate(features)]


def _chosen(step: Any) -> list[int]:
    return [step.feature_names_in_.index(name) for name in step.variables_]


def _plain(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else value
