"""Which reader takes an estimator, a Booster or a file."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...inputs.schema import Inputs
from ...scorers.trees import Trees
from ..refusals import Unsupported
from .assembly import as_trees
from .boosters import read_lightgbm, read_xgboost
from .forest import Forest

XGBOOST_START = re.compile(rb'(?s)(\xef\xbb\xbf)?\s*\{(\s*"|[LlIiU].{1,8})learner["{]')
LIGHTGBM_START = re.compile(rb"(\xef\xbb\xbf)?\s*tree\s*\nversion=")


def reader_of(start: bytes) -> Callable[[bytes], Forest] | None:
    """For a file that starts so."""
    return read_xgboost if XGBOOST_START.match(start) else read_lightgbm if LIGHTGBM_START.match(start) else None


def read_booster(given: Any) -> Forest | None:
    """None if it is no Booster."""
    if derives_from(given, "xgboost.Booster"):
        return read_xgboost(bytes(given.save_raw("json")), stops_at_best=False)
    return read_lightgbm(given.model_to_string().encode()) if derives_from(given, "lightgbm.Booster") else None


def read_forest(estimator: Any) -> Forest | None:
    """None if it is no tree model."""
    from .scikit import read_scikit  # which imports scikit-learn

    if derives_from(estimator, "rtbe.OneValue") or derives_from(estimator, "rtbe.OneLabel"):
        forest = read_forest(estimator.regressor if hasattr(estimator, "regressor") else estimator.classifier)
        return forest and forest.target(estimator.output, len(getattr(estimator, "classes_", ())))
    if derives_from(estimator, "xgboost.XGBModel"):
        forest = read_xgboost(bytes(estimator.get_booster().save_raw("json")), stops_at_best=True)
        forest = replace(forest, marker=np.nan if estimator.missing is None else float(estimator.missing))
    elif derives_from(estimator, "lightgbm.LGBMModel"):
        forest = read_lightgbm(estimator.booster_.model_to_string().encode())
    else:
        return read_scikit(estimator)
    if callable(estimator.objective):
        raise Unsupported(f"This {type(estimator).__name__} has an objective of its own", "Use a built-in one")
    return replace(forest, name=type(estimator).__name__)


def alone(forest: Forest, inputs: Inputs) -> Trees:
    """The source of a Booster or a file, behind those inputs."""
    columns = list(inputs.columns)
    if forest.names and not inputs.has_names and len(forest.names) == len(columns):
        columns = [column._replace(name=str(name)) for column, name in zip(columns, forest.names, strict=True)]
    if forest.n_targets == 1:
        return as_trees(forest, inputs.features, columns)
    outputs = tuple(as_trees(forest.target(i), inputs.features, columns.copy()) for i in range(forest.n_targets))
    return replace(outputs[0], outputs=outputs)


def count_targets(estimator: Any) -> int:
    """Of a fitted tree model; 1 for any other."""
    if derives_from(estimator, "xgboost.XGBModel") and estimator.__sklearn_is_fitted__():
        settings = json.loads(estimator.get_booster().save_config())["learner"]["learner_model_param"]
        return int(settings.get("num_target", 1))
    is_trees = derives_from(estimator, "sklearn.BaseDecisionTree") or derives_from(estimator, "sklearn.BaseForest")
    return int(getattr(estimator, "n_outputs_", 1)) if is_trees else 1


def derives_from(value: Any, name: str) -> bool:
    """By the package and the class, so that nothing need be imported."""
    return any(f"{kind.__module__.partition('.')[0]}.{kind.__name__}" == name for kind in type(value).__mro__)
