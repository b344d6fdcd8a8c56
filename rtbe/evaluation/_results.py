"""What `sweep` returns."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from .._runtime.display import label_text
from .._runtime.lazy import cached_property
from .._runtime.types import Array, Flags, Floats, Indices
from ..inputs.schema import abridged
from ._goal import Goal
from ._words import METRIC_TITLES, UNSCALED, mistake_titles


class Trial(NamedTuple):
    """One strategy under one mask. An array with one entry holds for every row."""

    predicted: Array  # positions among the labels, or values
    risk: Floats
    mask_risk: Floats
    fraction_missing: Floats
    seconds: float
    rows: Indices | slice = slice(None)  # the test rows that these are the answers to
    roc_auc: float = np.nan
    log_loss: float = np.nan


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One entry for each test row under each mask.

    Attributes
    ----------
    y, predicted : ndarray
        The true and the predicted label or value.
    risk, mask_risk : ndarray
        As the model's methods of those names give them; NaN where a strategy has none.
    fraction_missing : ndarray
        Of the columns that the model uses, the test set's own holes included.
    """

    y: Array
    predicted: Array
    risk: Floats
    mask_risk: Floats
    fraction_missing: Floats

    @property
    def wrong(self) -> Flags:
        """Whether each label is wrong."""
        return np.asarray(self.y != self.predicted)


class Sweep:
    """The result of `sweep`. It prints as a table, and ``result[masks, strategy]`` is one of its records.

    Attributes
    ----------
    masks, strategies : list
        The names of the sets of masks, and of the strategies.
    metrics : list of str
        What was measured; the first is "accuracy" or "rmse". "weighted_accuracy" counts the rows by the
        source's ``class_weight`` and by ``priors``, where those favour some classes. "roc_auc" (each class
        against the rest, averaged) and "log_loss" are NaN for a strategy with no probabilities. Of two
        classes, "false_accept_rate" is the share of the other's rows that get the label `pos_label`.
    classes : ndarray or None
        The model's labels; None for regression.
    notes : list of str
        What was left out.
    outages : Sweep or None
        From `report` with `outages`: the figures of that section.
    """

    _goal: Goal | None = None  # these three are for pickles from before they existed
    _is_classifier, _titles = False, METRIC_TITLES

    def __init__(
        self,
        trials: dict[tuple[Any, str], list[Trial]],
        targets: Array,
        classes: Array | None,
        positive: int | None,
        notes: Sequence[str],
        goal: Goal | None,
        is_classifier: bool,
    ) -> None:
        self._trials, self._targets, self._positive, self._goal = trials, targets, positive, goal
        self.masks = list(dict.fromkeys(name for name, _ in trials))
        self.strategies = list(dict.fromkeys(strategy for _, strategy in trials))
        self.classes, self.notes = None if classes is None else classes.copy(), list(notes)
        self.outages: Sweep | None = None
        self._is_classifier, self._titles = is_classifier, dict(METRIC_TITLES)
        self.metrics = list(self._scores(next(iter(trials.values()))[0]))
        if classes is not None and positive is not None:
            accepted, rejected = classes[[positive, 1 - positive]].tolist()
            self._titles |= mistake_titles(rejected, accepted, is_one_class=not is_classifier)

    def __getitem__(self, key: tuple[Any, str]) -> dict[str, Any]:
        if key not in self._trials:
            raise KeyError(
                f"Expected one of the masks {abridged(self.masks)} and one of the strategies "
                f"{abridged(self.strategies)}, not {key!r}."
            )
        draws = self._figures[key]
        record: dict[str, Any] = {"masks": key[0], "strategy": key[1], "n_masks": len(draws)}
        for name in draws[0]:
            values = [draw[name] for draw in draws]
            record[name] = float(np.mean(values))
            if name in self.metrics:
                record[f"{name}_std"] = float(np.std(values, ddof=1)) if len(values) > 1 else np.nan
        return record

    def records(self, *, per_mask: bool = False) -> list[dict[str, Any]]:
        """Return the figures as a table, ready for a data frame or a CSV file.

        Parameters
        ----------
        per_mask : bool, default False
            Whether to give a record for each mask. Otherwise there is one for each set of masks and strategy,
            with the means over the masks.

        Returns
        -------
        list of dict
            Each has ``masks``, ``strategy``, ``fraction_missing``, the `metrics`, ``mask_risk`` and
            ``seconds``. A record of means also has ``n_masks``, and each metric's sample standard deviation
            as ``accuracy_std`` and the like. The seconds are for labels and risks of the whole test set under
            one mask, adapting to it included. The mask risk is NaN for a baseline.
        """
        if not per_mask:
            return [self[key] for key in self._trials]
        return [
            {"masks": name, "strategy": strategy, "mask": i, **figures}
            for (name, strategy), draws in self._figures.items()
            for i, figures in enumerate(draws)
        ]

    def outcomes(self, strategy: str | None = None, masks: Any = None) -> Outcomes:
        """Return every row's outcome under one strategy.

        Parameters
        ----------
        strategy : str, optional
            By default the sweep's first.
        masks : name or list of names, optional
            Which of the sweep's sets of masks to use. By default all.

        Returns
        -------
        Outcomes
            The rows under all those masks, pooled.
        """
        trials = self._select(strategy, masks)
        predicted, risk, mask_risk, fraction_missing = (
            np.concatenate([np.broadcast_to(getattr(trial, field), len(trial.predicted)) for trial in trials])
            for field in Trial._fields[:4]
        )
        y = np.concatenate([self._targets[trial.rows] for trial in trials])
        if self.classes is not None:
            y, predicted = self.classes[y], self.classes[predicted]
        return Outcomes(y, predicted, risk, mask_risk, fraction_missing)

    def class_accuracy(self, strategy: str | None = None, masks: Any = None) -> Floats:
        """Return the share of each class's rows that get its label.

        Parameters
        ----------
        strategy : str, optional
            By default the sweep's first.
        masks : name or list of names, optional
            Which of the sweep's sets of masks to use. By default all.

        Returns
        -------
        ndarray of shape (n_classes,)
            In the order of ``classes``; NaN for a class with no test rows.
        """
        if self.classes is None:
            raise TypeError("class_accuracy is for classifiers.")
        recalls = [
            _recalls(trial.predicted, self._targets[trial.rows], len(self.classes))
            for trial in self._select(strategy, masks)
        ]
        return np.asarray(np.ma.masked_invalid(recalls).mean(axis=0).filled(np.nan))

    def __repr__(self) -> str:
        table = self._cells(self.masks)
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  ".join([*map(str.ljust, row[:2], widths), *map(str.rjust, row[2:], widths[2:])])
            for row in table
        ]
        return "\n".join(lines + self.notes)

    def _cells(self, masks: Iterable[Any]) -> list[list[str]]:
        """The table as text, headings first."""
        titles = [self._titles[metric] for metric in self.metrics]
        table = [["Masks", "Strategy", "Missing", *titles, "Mask risk", "Seconds"]]
        for record in (self[name, strategy] for name in masks for strategy in self.strategies):
            table.append(
                [
                    label_text(record["masks"]),
                    record["strategy"],
                    f"{record['fraction_missing']:.0%}",
                    *(
                        figure_text(metric, record[metric], record[f"{metric}_std"])
                        for metric in self.metrics
                    ),
                    "-" if np.isnan(record["mask_risk"]) else f"{record['mask_risk']:.3f}",
                    f"{record['seconds']:.4f}",
                ]
            )
        return table

    def _names(self, masks: Any) -> list[Any]:
        """The sets of masks that a caller means: all, one or a list."""
        names = self.masks if masks is None else masks if isinstance(masks, list) else [masks]
        if not names:
            raise ValueError(f"masks must name one or more of {abridged(self.masks)}.")
        return [_known(name, self.masks, "masks") for name in names]

    def _select(self, strategy: str | None, masks: Any) -> list[Trial]:
        strategy = self.strategies[0] if strategy is None else _known(strategy, self.strategies, "strategy")
        return [trial for name in self._names(masks) for trial in self._trials[name, strategy]]

    @cached_property
    def _figures(self) -> dict[tuple[Any, str], list[dict[str, float]]]:
        return {
            key: [
                {
                    "fraction_missing": float(trial.fraction_missing.mean()),
                    **self._scores(trial),
                    "mask_risk": float(trial.mask_risk.mean()),
                    "seconds": trial.seconds,
                }
                for trial in trials
            ]
            for key, trials in self._trials.items()
        }

    def _scores(self, trial: Trial) -> dict[str, float]:
        predicted, targets = trial.predicted, self._targets[trial.rows]
        if self.classes is None:
            return {"rmse": float(np.sqrt(np.mean((predicted - targets) ** 2)))}
        recalls = _recalls(predicted, targets, len(self.classes))
        scores = {
            "accuracy": float(np.mean(predicted == targets)),
            "balanced_accuracy": float(np.nanmean(recalls)),
        }
        if self._goal and self._goal.metric == "weighted_accuracy":
            weights = self._goal.weights * np.isfinite(recalls)
            scores["weighted_accuracy"] = float(np.nansum(weights * recalls) / (weights.sum() or np.nan))
        if self._positive is not None:
            scores["false_accept_rate"] = float(1 - recalls[1 - self._positive])
            scores["false_reject_rate"] = float(1 - recalls[self._positive])
        if self._is_classifier:
            scores |= {"roc_auc": trial.roc_auc, "log_loss": trial.log_loss}
        return scores


def probability_scores(probabilities: Floats, targets: Array) -> tuple[float, float]:
    """The ROC AUC, over the classes that some but not all of the rows have; and the log loss."""
    rows = np.arange(len(targets))
    sizes = np.bincount(targets, minlength=probabilities.shape[1])
    # A class's area is the share of pairs, of one of its rows and another, that are in the right order.
    ranks = np.bincount(targets, rankdata(probabilities, axis=0)[rows, targets], len(sizes))
    ordered, pairs = ranks - sizes * (sizes + 1) / 2, sizes * (len(rows) - sizes)
    area = np.mean(ordered[pairs > 0] / pairs[pairs > 0]) if pairs.any() else np.nan
    return float(area), float(-np.log(probabilities[rows, targets].clip(np.finfo(float).eps)).mean())


def _recalls(predicted: Array, targets: Array, n_classes: int) -> Floats:
    sizes = np.bincount(targets, minlength=n_classes)
    return np.bincount(targets, predicted == targets, n_classes) / np.where(sizes, sizes, np.nan)


def figure_text(metric: str, value: float, spread: float = np.nan) -> str:
    """A metric for people to read. Error rates keep more digits, since a small one may matter."""
    if np.isnan(value):
        return "-"
    scale, digits, unit = (1, ".3f", "") if metric in UNSCALED else (100, ".1f", "%")
    if metric == "rmse":
        digits = ".4g"
    elif metric.endswith("_rate") and 0 < value < 0.01:
        digits = ".2f" if value >= 0.001 else ".3f"
    text = f"{scale * value:{digits}}{unit}"
    return text if np.isnan(spread) else f"{text} ± {scale * spread:{digits}}"


def _known(name: Any, names: Collection[Any], what: str) -> Any:
    if name not in names:
        raise ValueError(f"The sweep has no {what} {name!r}. It has {abridged(names)}.")
    return name
