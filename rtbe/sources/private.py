"""The only place that reads scikit-learn's private attributes."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._runtime.types import Floats


def _read(owner: object, name: str) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        raise ValueError(
            f"This {type(owner).__name__} has no {name}: another version of scikit-learn may have pickled "
            "it. Adapt it under that version and save the result, or fit it again."
        ) from None


def gamma(svm: object) -> float:
    """The number behind gamma="scale"."""
    return float(_read(svm, "_gamma"))


def platt_parameters(svm: object) -> tuple[Floats, Floats]:
    return np.asarray(_read(svm, "_probA")), np.asarray(_read(svm, "_probB"))


def branch_columns(column_transformer: object, name: str) -> list[int]:
    """The input columns of one branch, however its user spelled them."""
    return [int(i) for i in _read(column_transformer, "_transformer_to_input_indices")[name]]


def imputer_saw_values(imputer: Any) -> Any:
    """Which columns of a KNNImputer or IterativeImputer were not empty in training."""
    if hasattr(imputer, "initial_imputer_"):
        return ~_read(imputer, "_is_empty_feature")
    return _read(imputer, "_valid_mask")


def power_scaler(power_transformer: object) -> Any:
    return _read(power_transformer, "_scaler")


def tuned_positive_label(tuned: object) -> Any:
    return _read(tuned, "_curve_scorer")._get_pos_label()


def encoder_widths(one_hot_encoder: object) -> list[int]:
    """How many features each input column becomes."""
    return list(_read(one_hot_encoder, "_n_features_outs"))


def boosting_start(boosting: Any) -> Floats:
    """The raw scores that gradient boosting starts from, where they are the same for every row."""
    return np.asarray(_read(boosting, "_raw_predict_init")(np.zeros((1, boosting.n_features_in_)))[0], float)


def histogram_parts(boosting: object) -> tuple[list[list[Any]], Floats, list[Any]]:
    """Of histogram boosting: each round's trees, the scores that it starts from, and its categories."""
    steps = _read(boosting, "_preprocessor")
    categories = [] if steps is None else steps.named_transformers_["encoder"].categories_
    return _read(boosting, "_predictors"), np.ravel(_read(boosting, "_baseline_prediction")), categories
