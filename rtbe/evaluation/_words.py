"""What a page or a plot calls each strategy and metric, for a reader who has not read the manual."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._runtime.display import label_text

LONGEST_NAME = 40

# A name that fits in a sentence, and what it means.
STRATEGY_WORDS = {
    "conditional": ("rtbe's inference", "Infers what is missing from what is present, class by class."),
    "average": ("rtbe's averaging", "Averages the model over what the holes could have been."),
    "rtbe": (
        "bias correction",
        "Drops the missing features and estimates the bias again (Bendale and Boult).",
    ),
    "project": ("dropping", "Drops the missing features and keeps the bias."),
    "mean": ("mean fill", "Fills each hole with the feature's mean."),
    "zero": ("zero fill", "Fills each hole with zero, after any scaling."),
    "retrain": ("retraining", "Trains again for each set of holes, on the rows that the model holds."),
    "own": ("its own imputer", "The model as it is, without rtbe."),
    "knn": ("KNNImputer", "Fills holes from the nearest training rows, which it needs at run time."),
    "refit": ("training from scratch", "Trains again on the training set for each set of holes."),
    "stream": ("a stream", "The model with a memory, from model.stream(): it learns from the rows before."),
    "last": ("the last reading", "Fills each hole with its column's last reading."),
    "complete": ("no outage", "The model on the rows as given, with no holes added."),
}
METRIC_TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "weighted_accuracy": "Weighted accuracy",
    "false_accept_rate": "False accept rate",
    "false_reject_rate": "False reject rate",
    "roc_auc": "ROC AUC",
    "log_loss": "Log loss",
    "rmse": "RMSE",
}
UNSCALED = ("roc_auc", "log_loss", "rmse")  # the others are shown in percent


def strategy_title(strategy: Any) -> str:
    """Any other name is the user's own."""
    return STRATEGY_WORDS[strategy][0] if strategy in STRATEGY_WORDS else str(strategy)


def in_sentence(metric: str) -> str:
    return METRIC_TITLES[metric] if metric == "rmse" else METRIC_TITLES[metric].lower()


def shortened(name: Any) -> str:
    text, half = label_text(name), LONGEST_NAME // 2
    return text if len(text) <= LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"


def mistake_titles(rejected: Any, accepted: Any, is_one_class: bool) -> dict[str, str]:
    """The two error rates of a model with two labels."""
    no, yes = (
        ("Inliers" if label == 1 else "Outliers")
        if is_one_class
        else (f"“{shortened(label)}”" if isinstance(label, str) else f"Class {shortened(label)}")
        for label in (rejected, accepted)
    )
    return {
        "false_accept_rate": f"{no} taken for {yes[0].lower()}{yes[1:]}",
        "false_reject_rate": f"{yes} taken for {no[0].lower()}{no[1:]}",
    }


def joined(parts: Sequence[str], limit: int = 5) -> str:
    if len(parts) > limit:
        parts = [*parts[: limit - 1], f"{len(parts) - limit + 1} more"]
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]
