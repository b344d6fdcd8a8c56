"""Every strategy under every mask, through joblib."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from .._runtime.progress import progress_bar
from .._runtime.types import Array, Flags, Floats
from ..inputs.rows import NumberRows
from ..inputs.schema import abridged
from ..model import AdaptedModel, predictor_of
from ..options import STRATEGIES
from ._baselines import UNKNOWN, Baseline, Neighbours, answer, refitting
from ._data import read_labelled, read_training_set
from ._goal import goal_of
from ._masks import Seed, default_masks, group_masks, read_masks
from ._models import as_model, positive_position
from ._outages import FOR_LOGS, log_baseline, named_outages
from ._own import estimator_among, own_imputer
from ._results import Sweep, Trial, probability_scores

# scikit-learn fails if it finds pandas half imported, as it can on a fresh Dask worker with several
# threads. A worker imports this module before its first trial, so finish that import here.
with suppress(ImportError):
    import_module("pandas")

DEFAULT_STRATEGIES = ("conditional", "rtbe", "mean", "zero", "own")
BASELINES = ("knn", "refit")  # these need the training set
MAX_FITS = 100  # for one mask, when the rows' holes differ

Contender = AdaptedModel | Baseline


def sweep(
    model: Any,
    X: Any,
    y: Any,
    masks: Mapping[Any, Any] | None = None,
    *,
    strategies: Iterable[str] | None = None,
    train: tuple[Any, Any] | None = None,
    source: Any = None,
    outages: int | Iterable[int] | None = None,
    times: Any = None,
    pos_label: Any = None,
    mask_risk: bool | int = True,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Sweep:
    """Score strategies on a test set under masks. Holes that `X` already has stay.

    Parameters
    ----------
    model : AdaptedModel or source
        An adapted model, which keeps its other options under every strategy, or anything that `rtbe.adapt`
        takes.
    X, y : array-like
        The test rows, and their labels or values.
    masks : mapping from a name to boolean masks, optional
        Each is one mask, (n_masks, n_columns), or (n_masks, n_rows, n_columns); true means present.
        By default: no added holes, 10, 30, 50 and 70% missing at random, and each of the model's groups.
    strategies : iterable of str, optional
        Any of `rtbe.adapt`'s; "own" (the source with its own imputer); and with `train` also "knn"
        (`KNNImputer`) and "refit" (training again for each mask). By default the model's own strategy, then
        whichever of "conditional", "rtbe", "mean", "zero", "own", "knn" and "refit" apply.
    train : (X, y), optional
        The training set. Only "knn" and "refit" see it, unless `model` is a source that cannot be adapted
        without ``data``: then it is that too.
    source : estimator, optional
        What `model` was adapted from. "own" needs it if its imputer fills in no constant, as `KNNImputer`.
        It also gives the ``class_weight`` of a source that is no plain SVM.
    outages : int or iterable of int, optional
        The rows are a log in time order. Three tenths of the columns go down for this many rows at a time
        (see `outage_masks`), and only those rows are scored. These replace the default masks, and by default
        the model meets "stream" (`rtbe.Stream`), "last" (the last reading in each hole) and
        "complete" (the rows as given). `strategies` can name those three under any masks.
    times : array-like, optional
        Of the rows, for "stream".
    pos_label : optional
        Of two classes, the one that is accepted. By default the larger, or the one that a threshold names.
    mask_risk : bool or int
        Whether to work out the mask risk, which is slow when every row has other holes. A number is
        the most sets of holes to work it out for under one mask; other rows get that of the nearest set.
    random_state : int, RandomState or None
        Seeds the default masks.
    n_jobs : int, optional
        As in joblib, whose `parallel_config` chooses the backend.
    progress : bool, default False
        Whether to show a progress bar.

    Returns
    -------
    Sweep
        It prints as a table, and keeps 12 to 28 bytes for each row, mask and strategy.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from rtbe.evaluation import sweep
    >>> X, y = load_iris(return_X_y=True)
    >>> masks = {"no petal length": [True, True, False, True]}
    >>> result = sweep(SVC().fit(X[::2], y[::2]), X[1::2], y[1::2], masks)
    >>> result["no petal length", "conditional"]["accuracy"] > result["no petal length", "mean"]["accuracy"]
    True
    """
    source, model = estimator_among(source, model), as_model(model, train)
    numbers, targets = read_labelled(model, X, y, "test set")
    positive = positive_position(model, pos_label)
    if masks is None and outages is None:
        masks = default_masks(model, 5, random_state) | (group_masks(model) if model.groups else {})
    named = {} if masks is None else read_masks(masks, *numbers.shape)
    down = {} if outages is None else named_outages(model, len(numbers), outages, 5, random_state)
    if twice := named.keys() & down.keys():
        raise ValueError(f"The outages have masks called {abridged(twice)}: give yours another name.")
    named |= down
    if down and strategies is None:
        strategies = [model.strategy, *FOR_LOGS]
    training = None if train is None else read_training_set(model, train)
    contenders, notes = _line_up(model, strategies, training, numbers, named, times, source)
    if down:
        notes.append("Under an outage's masks, only the rows in an outage are scored.")

    jobs = [(name, strategy, mask) for name in named for strategy in contenders for mask in named[name]]
    results = Parallel(n_jobs, return_as="generator")(
        delayed(_trial)(
            contenders[strategy],
            numbers,
            targets,
            mask,
            predictor_of(model).inputs.used,
            mask_risk,
            name in down,
        )
        for name, strategy, mask in jobs
    )
    trials: dict[tuple[Any, str], list[Trial]] = {}
    with progress_bar(progress, len(jobs), "mask") as advance:
        for (name, strategy, _), trial in zip(jobs, results, strict=True):
            trials.setdefault((name, strategy), []).append(trial)
            advance(1)
    labels, goal = predictor_of(model).labels, goal_of(model, source, targets)
    return Sweep(trials, targets, labels, positive, notes, goal, hasattr(model, "classes_"))


def _line_up(
    model: AdaptedModel,
    strategies: Iterable[str] | None,
    training: tuple[Floats, Array] | None,
    numbers: Floats,
    masks: dict[Any, Flags],
    times: Any,
    source: Any,
) -> tuple[dict[str, Contender], list[str]]:
    """The strategies to run, and a note for each default baseline that cannot be."""

    def contender(name: str) -> Contender:
        if name not in (known := (*STRATEGIES, "own", *BASELINES, *FOR_LOGS)):
            raise ValueError(f"strategies must be among {abridged(known, len(known))}, not {name!r}.")
        if name in FOR_LOGS:
            return log_baseline(name, model, numbers, times)
        if name == "own":
            return own_imputer(model, numbers, source)
        if name in ("retrain", "refit") and name != model.strategy:
            _check_fits(name, numbers, masks)
        if name in STRATEGIES:
            return model if name == model.strategy else AdaptedModel(predictor_of(model).with_strategy(name))
        if training is None:
            raise ValueError(f'"{name}" needs the training set: pass train=(X, y).')
        return refitting(model, *training) if name == "refit" else Neighbours(model, training[0])

    if strategies is not None:
        names = [strategies] if isinstance(strategies, str) else list(strategies)
        if not names:
            raise ValueError("strategies is empty: name at least one, or leave it out.")
        return {name: contender(name) for name in names}, []
    contenders: dict[str, Contender] = {model.strategy: model}
    notes = []
    for name in DEFAULT_STRATEGIES:
        try:
            contenders[name] = contender(name)
        except ValueError as refusal:  # not every source allows every strategy
            if name == "own" and any("Imputer" in step for step in predictor_of(model).source.bypassed):
                notes.append(f'"own" was left out. {refusal}')
    for name in BASELINES if training else ():
        try:
            contenders[name] = contender(name)
        except ValueError as refusal:
            notes.append(f'"{name}" was left out. {refusal}')
    return contenders, notes


def _check_fits(strategy: str, numbers: Floats, masks: dict[Any, Flags]) -> None:
    given = ~np.isnan(numbers)
    for name, draws in masks.items():
        for present in draws:
            if (count := len(np.unique(np.packbits(given & present, axis=1), axis=0))) > MAX_FITS:
                raise ValueError(
                    f"Under the masks {name!r} the rows have {count:,} different sets of holes, and "
                    f'"{strategy}" trains a model for each. Its limit is {MAX_FITS}.'
                )


def _trial(
    contender: Contender,
    numbers: Floats,
    targets: Array,
    present: Flags,
    used: Flags,
    with_mask_risk: int,
    only_down: bool,
) -> Trial:
    masked = np.where(present, numbers, np.nan)
    start = time.perf_counter()
    predicted, risk, probabilities = (
        answer(contender, masked) if isinstance(contender, AdaptedModel) else contender(masked)
    )
    seconds = time.perf_counter() - start
    rows = np.flatnonzero(~present.all(axis=1)) if only_down else slice(None)
    masked, predicted, risk = masked[rows], predicted[rows], risk[rows] if len(risk) > 1 else risk
    mask_risk = UNKNOWN
    if with_mask_risk and isinstance(contender, AdaptedModel):
        mask_risk = _mask_risks(contender, masked, with_mask_risk)
    missing = _compact(np.isnan(masked[:, used]).mean(axis=1))
    scores = probability_scores(probabilities()[rows], targets[rows]) if probabilities else (np.nan, np.nan)
    return Trial(predicted, risk, _compact(mask_risk), missing, seconds, rows, *scores)


def _mask_risks(model: AdaptedModel, numbers: Floats, limit: int) -> Floats:
    holes = np.isnan(numbers)
    if limit is True or len(np.unique(np.packbits(holes, axis=1), axis=0)) <= limit:
        return model.mask_risk(NumberRows(numbers))
    # Rows at even steps from the fewest holes to the most.
    chosen = np.argsort(holes.sum(axis=1), kind="stable")[
        (2 * np.arange(limit) + 1) * len(holes) // (2 * limit)
    ]
    nearest = np.argmin([(holes != holes[row]).sum(axis=1) for row in chosen], axis=0)
    return np.asarray(model.mask_risk(NumberRows(numbers[chosen]))[nearest])


def _compact(values: Floats) -> Floats:
    return values[:1].copy() if (values == values[0]).all() else values
