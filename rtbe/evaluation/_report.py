"""One self-contained HTML page on what missing data does to a model."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .. import __version__, dataset
from .._runtime import pages
from .._runtime.display import label_text
from .._runtime.files import replacing
from .._runtime.types import Array, Floats
from ..model import AdaptedModel, predictor_of
from . import _coverage
from . import _plots as plots
from ._bias_curve import bias_curve
from ._criticality import ungrouped_columns
from ._curves import check_error_rate, risk_threshold
from ._data import NumberRows, read_labelled, read_training_set
from ._findings import Findings
from ._losses import Loss, cost_text, measure
from ._masks import AS_GIVEN, Seed, default_masks, group_masks, patch_masks, read_masks
from ._models import as_model, column_groups
from ._outages import outage_finding
from ._own import estimator_among
from ._results import Sweep
from ._sweep import sweep
from ._words import METRIC_TITLES, STRATEGY_WORDS, in_sentence, strategy_title

MAX_RANKED_COLUMNS = 300  # each costs a new mask
MAX_MASK_RISKS = 8  # under one mask: real holes make thousands of different ones
MAX_CLASSES_SHOWN = 30
MAX_RANKED_SHOWN = 15
ERROR_RATES = (0.001, 0.01, 0.02, 0.05, 0.1)


class Picture(NamedTuple):
    svg: str  # in base 64
    caption: str


class Section(NamedTuple):
    title: str
    text: str
    pictures: Sequence[Picture] = ()
    table: Sequence[Sequence[str]] = ()  # headings first
    n_text_columns: int = 1
    notes: Sequence[str] = ()


def report(
    model: Any,
    X: Any,
    y: Any,
    path: str | os.PathLike[str],
    *,
    train: tuple[Any, Any] | None = None,
    source: Any = None,
    groups: Mapping[Any, Any] | None = None,
    masks: Mapping[Any, Any] | None = None,
    strategies: Iterable[str] | None = None,
    outages: int | Iterable[int] | None = None,
    times: Any = None,
    n_masks: int | None = None,
    image_shape: Sequence[int] | None = None,
    error_rate: float = 0.01,
    pos_label: Any = None,
    title: str = "What missing data does to this model",
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Sweep:
    """Write one HTML page that needs no other file, with a summary in plain words first.

    It needs the "plot" extra. A failure leaves an existing file whole.

    Parameters
    ----------
    model : AdaptedModel or source
        An adapted model, or anything that `rtbe.adapt` takes.
    X, y : array-like
        The test rows, and their labels or values.
    path : str or path
        The file to write.
    train : (X, y), optional
        Adds the baselines "knn" and "refit", and for a classifier a section on the training set itself.
    groups : mapping from a name to columns, optional
        Each is lost in turn, and ranked. By default the model's groups.
    masks : mapping from a name to boolean masks, optional
        Failures to try besides random holes and the groups, as for `sweep`.
    strategies : iterable of str, optional
        What to compare the model's own strategy with. By default as for `sweep`.
    outages, times : optional
        The rows are a log in time order: adds a section on outages of these lengths, as for `sweep`.
    n_masks : int, optional
        Draws at each fraction missing. By default 5, or 3 with `train`, whose baselines are slow.
    image_shape : (height, width) or (height, width, 3), optional
        The rows are such images: adds a missing square, and shows training rows as pictures.
    error_rate : float, default 0.01
        The summary gives the risk threshold that leaves this share of the answers wrong.
    title : str, optional
        The page's heading.
    source, pos_label, random_state, n_jobs, progress
        As for `sweep`.

    Returns
    -------
    Sweep
        The figures behind the page.
    """
    template = pages.template("evaluation/report.html")
    check_error_rate(error_rate)
    source, model = estimator_among(source, model), as_model(model, train)
    numbers, targets = read_labelled(model, X, y, "test set")
    columns = column_groups(model, groups)
    if n_masks is None:
        n_masks = 5 if train is None else 3
    random = default_masks(model, n_masks, random_state)
    named: dict[Any, Any] = group_masks(model, columns) if columns else {}
    if image_shape is not None:
        named |= _square(model, image_shape, n_masks, random_state)
    for name, given in read_masks(masks, *numbers.shape).items() if masks is not None else ():
        if name in random or name in named:
            raise ValueError(f"The report has its own masks called {name!r}: give yours another name.")
        named[name] = given
    if strategies is not None:
        strategies = [model.strategy, *([strategies] if isinstance(strategies, str) else strategies)]

    run = partial(sweep, model, source=source, pos_label=pos_label, n_jobs=n_jobs, progress=progress)
    rows, labels = NumberRows(numbers), predictor_of(model).labels
    y = targets if labels is None else labels[targets]
    with replacing(path) as temporary:  # entered first, so that a bad path costs no wait
        over_time = None
        if outages is not None:
            over_time = run(rows, y, outages=outages, times=times, mask_risk=False, random_state=random_state)
        result = run(rows, y, random | named, strategies=strategies, train=train, mask_risk=MAX_MASK_RISKS)
        result.outages = over_time
        findings = Findings(result, list(random)[1:], list(named))
        alone = ungrouped_columns(model, columns)
        is_narrow = len(alone) <= MAX_RANKED_COLUMNS
        candidates, run_own = (
            columns | alone if is_narrow else columns,
            partial(run, strategies=model.strategy),
        )
        losses, n_tried = measure(run_own, numbers, y, candidates, findings.metric)
        kind = "column" if not columns else "group or column" if alone and is_narrow else "group"
        middle = list(random)[len(random) // 2]
        sections = [
            _random_holes(findings),
            _named_failures(findings),
            over_time and _outages(over_time, findings.metric),
            _classes(findings, middle),
            _critical(losses, findings.metric, kind, is_narrow, n_tried),
            _risk(findings, error_rate),
            _sets(model, numbers, targets, random),
            _bias(model, numbers, targets, np.atleast_2d(random[middle])[0]),
            None if train is None else _training_set(model, train, image_shape, progress),
        ]
        page = template.render(
            title=title,
            findings=[
                *findings.all(losses, columns, is_narrow, error_rate),
                *([outage_finding(over_time, findings.metric)] if over_time else []),
            ],
            sections=[section for section in sections if section],
            strategies={
                s: STRATEGY_WORDS[s] for s in (*result.strategies, *(over_time or result).strategies)
            },
            model=repr(model),
            version=__version__,
        )
        temporary.write_text(page, "utf-8", "backslashreplace")
    return result


def _square(
    model: AdaptedModel, image_shape: Sequence[int], n_masks: int, random_state: Seed
) -> dict[str, Any]:
    if np.shape(image_shape) not in ((2,), (3,)) or prod(image_shape) != model.n_features_in_:
        raise ValueError(
            f"image_shape must be a height and a width (and 3 for colour) that make the model's "
            f"{model.n_features_in_} columns, not {image_shape!r}."
        )
    size = max(min(image_shape[:2]) // 2, 1)
    masks = patch_masks(image_shape, size, n_masks=n_masks, random_state=random_state)
    return {f"{size} x {size} square missing": masks}


def _picture(
    caption: str, width: float, height: float, draw: Callable[..., object], *args: Any, **kwargs: Any
) -> Picture:
    return Picture(pages.svg(partial(draw, *args, **kwargs), width, height), caption)


def _table(result: Sweep, masks: Iterable[Any]) -> list[list[str]]:
    """The sweep's own, with the strategies in words, and without the mask risk."""
    headings, *lines = result._cells(masks)
    lines = [[name, strategy_title(strategy), *figures] for name, strategy, *figures in lines]
    return [line[:-2] + line[-1:] for line in (["Failure", *headings[1:]], *lines)]


def _random_holes(findings: Findings) -> Section:
    result, names = findings.sweep, [AS_GIVEN, *findings.random]
    others = [
        metric
        for metric in ("log_loss", "false_accept_rate", "false_reject_rate")
        if np.isfinite(result[AS_GIVEN, findings.strategy].get(metric, np.nan))
    ]
    size = (5, 3.6) if others else (7, 4)
    pictures = [
        _picture(
            result._titles[metric], *size, plots.AccuracyDisplay.from_sweep, result, names, metric=metric
        )
        for metric in (findings.metric, *others)
    ]
    text = (
        "Every test row loses the same columns, on top of any holes that it has. They are drawn at random "
        "several times, and a band or a ± is one standard deviation over the draws. "
        "Seconds are for the whole test set under one draw."
    )
    if "log_loss" in result.metrics:
        text += (
            " The ROC AUC and the log loss judge the probabilities: a higher AUC and a lower loss are better."
        )
    return Section("Random holes", text, pictures, _table(result, names), 2, result.notes)


def _named_failures(findings: Findings) -> Section | None:
    if not findings.named:
        return None
    text = "Each of these failures is put on the whole test set in turn."
    return Section("Named failures", text, (), _table(findings.sweep, findings.named), 2)


def _outages(result: Sweep, metric: str) -> Section:
    text = (
        "The test rows are taken as a log in time order. Again and again, three tenths of the columns go "
        "down together, and the rows of those outages are scored. Seconds are for the whole log."
    )
    picture = _picture(f"{METRIC_TITLES[metric]} during outages", 7, 3.5, _draw_outages, result, metric)
    return Section("Outages", text, [picture], _table(result, result.masks), 2)


def _draw_outages(result: Sweep, metric: str, ax: Any) -> None:
    plots.AccuracyDisplay(
        np.arange(len(result.masks)) / 100,
        *(
            {s: [result[name, s][key] for name in result.masks] for s in result.strategies}
            for key in (metric, f"{metric}_std")
        ),
        metric=metric,
    ).plot(ax)
    ax.set(
        xlabel="",
        xticks=range(len(result.masks)),
        xticklabels=result.masks,
        xlim=(-0.3, len(result.masks) - 0.7),
    )


def _classes(findings: Findings, masks: str) -> Section | None:
    result = findings.sweep
    if result.classes is None:
        return None
    accuracies = {strategy: result.class_accuracy(strategy, masks) for strategy in result.strategies}
    own = accuracies[findings.strategy]
    shown = np.argsort(own, kind="stable")[: min(MAX_CLASSES_SHOWN, np.isfinite(own).sum())]
    display = plots.ClassAccuracyDisplay(
        result.classes[shown].tolist(), {strategy: values[shown] for strategy, values in accuracies.items()}
    )
    picture = _picture(f"Accuracy of each class, {masks}", 7, 1.6 + 0.3 * len(shown), display.plot)
    text = f"The share of each class's rows that get its label, the worst first, for {len(shown)} classes."
    return Section("Classes", text, [picture])


def _critical(losses: Sequence[Loss], metric: str, kind: str, has_all: bool, n_rows: int) -> Section:
    if not losses:
        return Section(
            "Most critical",
            f"The model has more than {MAX_RANKED_COLUMNS} columns, so they are not ranked here. Pass "
            "groups=, or call rtbe.evaluation.criticality.",
        )
    shown, has_log_loss = losses[:MAX_RANKED_SHOWN], np.isfinite(losses[0].log_loss)
    heading = "RMSE added" if metric == "rmse" else f"Points of {in_sentence(metric)} lost"

    def draw(ax: Any) -> None:
        ax.barh(range(len(shown)), [loss.cost * (1 if metric == "rmse" else 100) for loss in shown], 0.7)
        ax.axvline(0, color="0.3", linewidth=0.8)
        ax.set_xlabel(heading)
        plots.name_lines(ax, [loss.name for loss in shown])

    table = [[kind.capitalize(), heading, "Log loss added"]] + [
        [label_text(name), cost_text(metric, cost), f"{round(log_loss, 3) + 0.0:.3f}"]
        for name, cost, log_loss in shown
    ]
    return Section(
        "Most critical",
        f"What it cost to lose one {kind} in {n_rows:,} test rows. A small cost may be chance."
        + (" The log loss breaks ties." if has_log_loss else "")
        + ("" if has_all else f" More than {MAX_RANKED_COLUMNS} columns are in no group, and are not ranked.")
        + (f" These are the worst {len(shown)} of {len(losses)}." if len(shown) < len(losses) else ""),
        [_picture(f"The most critical {kind.replace(' or', 's and')}s", 7, 1 + 0.25 * len(shown), draw)],
        table if has_log_loss else [line[:2] for line in table],
    )


def _risk(findings: Findings, error_rate: float) -> Section | None:
    outcomes = findings.risky_outcomes()
    if outcomes is None or not 0 < outcomes.wrong.mean() < 1:
        return None
    result, masks = findings.sweep, findings.damaged
    table = [["Wanted error rate", "Abstain above a risk of", "Rows answered", "Error rate of those"]]
    for rate in sorted({*ERROR_RATES, error_rate}):
        threshold, coverage, reached = risk_threshold(outcomes.wrong, outcomes.risk, rate)
        cells = [f"{threshold:.3g}" if coverage < 1 else "no need", f"{coverage:.1%}", f"{reached:.2%}"]
        table.append([f"{100 * rate:.3g}%", *(cells if coverage else ["out of reach", "-", "-"])])
    compared = [
        strategy for strategy in result.strategies if strategy in (findings.strategy, "conditional", "rtbe")
    ]
    pictures = [
        _picture(
            "What abstaining catches, and each curve's area: lower left is better",
            4.6,
            4.6,
            plots.MRETDisplay.from_sweep,
            result,
            masks,
        ),
        _picture(
            "Reliability: above the diagonal, the risk is too low",
            4.6,
            4.6,
            plots.ReliabilityDisplay.from_sweep,
            result,
            masks,
            strategies=compared,
        ),
    ]
    text = (
        "A row's risk is the stated probability that its label is wrong. The dashed and dotted lines abstain "
        "by which columns are lost, whatever the row's values are. All the failures above are pooled here."
    )
    note = (
        "These thresholds fit this test set under these failures. Check yours on other rows, with real holes."
    )
    return Section("Risk", text, pictures, table, notes=[note])


def _sets(model: AdaptedModel, numbers: Floats, targets: Array, masks: Mapping[Any, Any]) -> Section | None:
    if (found := _coverage.measure(model, numbers, targets, masks)) is None:
        return None
    kind, size = ("set", "Classes in a set") if hasattr(model, "classes_") else ("interval", "Width")
    text = (
        f"A calibrated model gives each row a prediction {kind}, which should hold the truth at least "
        f"{_coverage.COVERAGE:.0%} of the time under any failure. It grows as columns go missing."
    )
    table = [["Missing", "Coverage", size]]
    table += [
        [str(name), f"{share:.1%}", f"{mean:.3g}"] for name, share, mean in zip(*found[:3], strict=True)
    ]
    note = f"These figures are from {found.n_tested:,} test rows, so chance moves them by a few points."
    if found.n_set_aside:
        note += f" The model was calibrated on {found.n_set_aside:,} others."
    return Section(f"Prediction {kind}s", text, (), table, notes=[note])


def _bias(model: AdaptedModel, numbers: Floats, targets: Array, present: Array) -> Section | None:
    predictor, classes = predictor_of(model), predictor_of(model).classes
    usable = ~np.isnan(numbers[targets < 2][:, present]).any(axis=1)
    if not predictor.can("bias_curve") or len(classes) < 2 or 2 * usable.sum() <= usable.size:
        return None
    curve = bias_curve(model, NumberRows(numbers), classes[targets], present)
    first, second = predictor.parts.machine.output_classes[0]
    other = "the rest" if second < 0 else f"“{classes[second]}”"
    text = (
        "Bias correction moves each of an SVM's biases to where its estimate of the harm, the mask risk, is "
        f"lowest. That works if the accuracy peaks there too. This is “{classes[first]}” against {other}."
    )
    caption = f"Risk and accuracy against the bias, {np.count_nonzero(~present)} columns missing"
    return Section("Bias", text, [_picture(caption, 7, 3.5, plots.BiasDisplay(curve).plot)])


def _training_set(
    model: AdaptedModel, train: Any, image_shape: Sequence[int] | None, progress: bool
) -> Section | None:
    if not hasattr(model, "classes_"):
        return None
    numbers, targets = read_training_set(model, train)
    if not np.ptp(targets):
        return None
    features = predictor_of(model).encoder.features(numbers)
    description = dataset.describe(features, model.classes_[targets], progress=progress)
    hardest = sorted(description.values(), key=lambda c: np.nan_to_num(c.predicted_ap, nan=2))
    shown = hardest[:MAX_CLASSES_SHOWN]
    height = 1.7 + 0.25 * len(shown)
    prediction = dataset.PredictedAPDisplay(
        [c.predicted_ap for c in shown], bands=[c.ap_band for c in shown], labels=[c.label for c in shown]
    )
    images = None if image_shape is None else numbers.reshape(-1, *image_shape)
    pictures = [
        _picture("Predicted average precision (AP)", 7, height, prediction.plot),
        _picture(
            "The least and most connected rows",
            7,
            1.4 * height,
            dataset.ConnectivityDisplay(shown, images).plot,
        ),
    ]
    table = [
        ["Class", "Rows", "Local", "Semi-global", "Path cost", "Path length", "Predicted AP", "90% band"]
    ]
    for c in shown:
        figures = [
            *(f"{v:.3f}" for v in c.moments),
            f"{c.predicted_ap:.2f}",
            "{:.2f} to {:.2f}".format(*c.ap_band),
        ]
        table.append([label_text(c.label), f"{len(c.rows):,}", *(figures if c.n_positives else "-" * 6)])
    suspects = ", ".join(map(str, description.likely_mislabelled()))
    text = (
        "How well each class hangs together, the hardest first, after Aghazadeh and Carlsson. A row with low "
        "connectivity resembles no other row of its class: it is rare, or mislabelled."
    )
    notes = (
        [f"The labels most worth a second look are in the rows {suspects}, counted from 0."]
        if suspects
        else []
    )
    return Section("The training set", text, pictures, table, notes=notes + description.notes)
