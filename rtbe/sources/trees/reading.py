"""Which reader takes an estimator, a Booster or a file."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np

from ...inputs.schema import Inputs
from ...scorers.trees import Trees
from ..refusals import Unsupported
from .assembly import as_trees
from .boosters import read_lightgbm, read_xgboost
from .forest import CALL_IT, Forest

XGBOOST_START = re.compile(rb'(?s)(\xef\xbb\xbf)?\s*\{(\s*"|[LlIiU].{1,8})learner["{]')
LIGHTGBM_START = re.compile(rb"(\xef\xbb\xbf)?\s*tree\s*\nversion=")


def reader_of(start: bytes) -> Callable[[bytes], Forest] | None:
    """For a file that starts so."""
    return (
        read_xgboost if XGBOOST_START.match(start) else read_lightgbm if LIGHTGBM_START.match(start) else None
    )


def read_booster(given: Any, stops_at_best: bool = False) -> Forest | None:
    """None if it is no Booster. Its own library has read it, so it is not damaged."""
    try:
        if derives_from(given, "xgboost.Booster"):
            return read_xgboost(bytes(given.save_raw("json")), stops_at_best)
        return (
            read_lightgbm(given.model_to_string().encode())
            if derives_from(given, "lightgbm.Booster")
            else None
        )
    except Exception as error:
        if not derives_from(error, "treelite.TreeliteError"):
            raise
        raise Unsupported(
            f"treelite cannot read this booster ({str(error).splitlines()[0]:.200})", CALL_IT
        ) from None


def read_forest(estimator: Any) -> Forest | None:
    """None if it is no tree model."""
    from .scikit import read_scikit  # which imports scikit-learn

    if derives_from(estimator, "rtbe.OneValue") or derives_from(estimator, "rtbe.OneLabel"):
        forest = read_forest(estimator.regressor if hasattr(estimator, "regressor") else estimator.classifier)
        return forest and forest.target(estimator.output, len(getattr(estimator, "classes_", ())))
    name = type(estimator).__name__
    if derives_from(estimator, "xgboost.XGBModel"):
        forest = read_booster(estimator.get_booster(), stops_at_best=True)
        return forest and replace(forest, name=name, marker=float(np.array(estimator.missing, float)))
    if derives_from(estimator, "lightgbm.LGBMModel"):
        forest = read_booster(estimator.booster_)
        return forest and replace(forest, name=name)
    return read_scikit(estimator)


def holed_columns(estimator: Any) -> tuple[Collection[int], int]:
    """Of a model that is only called: the columns that it tells had holes in training, and of how many."""
    if derives_from(estimator, "catboost.CatBoost"):
        ways: dict[int, str] = getattr(estimator, "_get_nan_treatments", dict)()
        return [i for i, way in ways.items() if way != "AsIs"], len(estimator.feature_names_)
    try:
        forest = read_forest(estimator)
    except Unsupported:
        forest = None
    return (forest.holed, forest.n_columns) if forest else ((), 0)


def alone(forest: Forest, inputs: Inputs) -> Trees:
    """The source of a Booster or a file, behind those inputs."""
    columns = list(inputs.columns)
    if forest.names and not inputs.has_names and len(forest.names) == len(columns):
        columns = [
            column._replace(name=str(name)) for column, name in zip(columns, forest.names, strict=True)
        ]
    if forest.n_targets == 1:
        return as_trees(forest, inputs.features, columns)
    outputs = tuple(
        as_trees(forest.target(i), inputs.features, columns.copy()) for i in range(forest.n_targets)
    )
    return replace(outputs[0], outputs=outputs)


def count_targets(estimator: Any) -> int:
    """Of a fitted tree model; 1 for any other."""
    if derives_from(estimator, "xgboost.XGBModel") and estimator.__sklearn_is_fitted__():
        settings = json.loads(estimator.get_booster().save_config())["learner"]["learner_model_param"]
        return int(settings.get("num_target", 1))
    is_trees = derives_from(estimator, "sklearn.BaseDecisionTree") or derives_from(
        estimator, "sklearn.BaseForest"
    )
    return int(getattr(estimator, "n_outputs_", 1)) if is_trees else 1


def derives_from(value: Any, name: str) -> bool:
    """By the package and the class, so that nothing need be imported."""
    return any(f"{kind.__module__.partition('.')[0]}.{kind.__name__}" == name for kind in type(value).__mro__)
