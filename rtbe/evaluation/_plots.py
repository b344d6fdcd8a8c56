"""Plots, made as scikit-learn's displays are. Matplotlib is imported on first use.

A constructor stores figures, `plot` draws them, and a `from_...` method does both. After `plot` a display
has `ax_` and `figure_`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._runtime.checks import check_count
from .._runtime.display import axes_or_new, height_for
from ..inputs.schema import abridged
from ._bias_curve import BiasCurve, bias_curve
from ._criticality import Harm, criticality
from ._curves import calibration_error, mret_curve, reliability_curve
from ._results import Sweep
from ._words import METRIC_TITLES, UNSCALED, shortened, strategy_title

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A strategy looks the same in every plot, and differs from the others without colour too.
STYLES: dict[Any, dict[str, Any]] = {
    "complete": {"color": "#000000", "marker": "*"},
    "conditional": {"color": "#0072b2", "marker": "o"},
    "rtbe": {"color": "#d55e00", "marker": "s"},
    "mean": {"color": "#009e73", "marker": "^"},
    "zero": {"color": "#777777", "marker": "v"},
    "project": {"color": "#56b4e9", "marker": "<"},
    "retrain": {"color": "#e69f00", "marker": ">"},
    "average": {"color": "#56b4e9", "marker": "h"},
    "own": {"color": "#e69f00", "marker": "p"},
    "knn": {"color": "#cc79a7", "marker": "D"},
    "stream": {"color": "#d55e00", "marker": "P"},
    "last": {"color": "#009e73", "marker": "X"},
    "refit": {"color": "#000000", "marker": "x"},
}
RISKS = {
    "risk": ("risk", "-"),
    "mask_risk": ("mask risk", "--"),
    "fraction_missing": ("fraction missing", ":"),
}
GUIDE: dict[str, Any] = {"color": "0.75", "linewidth": 1, "zorder": 0}


class _Display:
    def _finish(self, ax: Axes, **settings: Any) -> Self:
        ax.set(**settings)
        ax.grid(color="0.92")
        ax.set_axisbelow(True)
        if ax.get_legend_handles_labels()[0]:
            for text in ax.legend(fontsize="small").get_texts():
                text.set_parse_math(False)
        self.ax_, self.figure_ = ax, ax.figure
        return self


class AccuracyDisplay(_Display):
    """A metric against the fraction missing, with a band of one standard deviation over the masks.

    Parameters
    ----------
    fractions : array-like of shape (n,)
        The fractions missing.
    means, spreads : mapping from a strategy to array-like of shape (n,)
        The metric's mean and standard deviation at each.
    metric : str, default "accuracy"
        One of a sweep's ``metrics``.
    name : str, optional
        What the axis calls the metric.
    """

    def __init__(
        self,
        fractions: Any,
        means: Mapping[str, Any],
        spreads: Mapping[str, Any],
        *,
        metric: str = "accuracy",
        name: str | None = None,
    ) -> None:
        self.fractions, self.means, self.spreads = np.asarray(fractions, float), dict(means), dict(spreads)
        self.metric, self.name = metric, name or METRIC_TITLES[metric]

    @classmethod
    def from_sweep(
        cls, sweep: Sweep, masks: Any = None, *, metric: str | None = None, ax: Axes | None = None
    ) -> Self:
        """Plot a sweep's metric against the fraction missing.

        Parameters
        ----------
        sweep : Sweep
            The result of `rtbe.evaluation.sweep`.
        masks : name or list of names, optional
            Which of the sweep's sets of masks to use. By default all.
        metric : str, optional
            One of the sweep's ``metrics``. By default the accuracy, or the RMSE.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        AccuracyDisplay
            It has been drawn, on ``ax_`` in ``figure_``.
        """
        metric = sweep.metrics[0] if metric is None else metric
        if metric not in sweep.metrics:
            raise ValueError(f"metric must be one of {abridged(sweep.metrics)}, not {metric!r}.")
        names = sweep._names(masks)

        def column(key: str) -> dict[str, list[float]]:
            return {strategy: [sweep[name, strategy][key] for name in names] for strategy in sweep.strategies}

        fractions = column("fraction_missing")[sweep.strategies[0]]
        return cls(
            fractions, column(metric), column(f"{metric}_std"), metric=metric, name=sweep._titles[metric]
        ).plot(ax)

    def plot(self, ax: Axes | None = None, **line_kwargs: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default on a new figure.
        **line_kwargs
            Passed to ``Axes.plot``.

        Returns
        -------
        self
            With ``ax_``, ``figure_`` and ``lines_`` set.
        """
        ax, order = axes_or_new(ax, 6, 4), np.argsort(self.fractions)
        scale, unit = (1, "") if self.metric in UNSCALED else (100, " (%)")
        x, self.lines_ = 100 * self.fractions[order], []
        for name, means in self.means.items():
            y, spread = (scale * np.asarray(values, float)[order] for values in (means, self.spreads[name]))
            (line,) = ax.plot(x, y, **{"markersize": 4, **_look(name), **line_kwargs})
            low, high = y - np.nan_to_num(spread), y + np.nan_to_num(spread)
            band = np.clip([low, high], 0, 100 if unit else None)
            ax.fill_between(x, *band, color=line.get_color(), alpha=0.12, linewidth=0)
            self.lines_.append(line)
        ax.set_ylabel(self.name + unit, parse_math=False)
        return self._finish(ax, xlabel="Columns missing (%)")


class ClassAccuracyDisplay(_Display):
    """The accuracy of each class, under each strategy.

    Parameters
    ----------
    classes : sequence of length n
        The labels.
    accuracies : mapping from a strategy to array-like of shape (n,)
        The share of each class's rows that get its label.
    """

    def __init__(self, classes: Iterable[Any], accuracies: Mapping[str, Any]) -> None:
        self.classes, self.accuracies = list(classes), dict(accuracies)

    @classmethod
    def from_sweep(cls, sweep: Sweep, masks: Any = None, *, ax: Axes | None = None) -> Self:
        """Plot `Sweep.class_accuracy` for each strategy.

        Parameters
        ----------
        sweep : Sweep
            The result of `rtbe.evaluation.sweep`.
        masks : name or list of names, optional
            Which of the sweep's sets of masks to use. By default all.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        ClassAccuracyDisplay
            It has been drawn, on ``ax_`` in ``figure_``.
        """
        accuracies = {strategy: sweep.class_accuracy(strategy, masks) for strategy in sweep.strategies}
        return cls(np.asarray(sweep.classes).tolist(), accuracies).plot(ax)

    def plot(self, ax: Axes | None = None, **line_kwargs: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default on a new figure.
        **line_kwargs
            Passed to ``Axes.plot``.

        Returns
        -------
        self
            With ``ax_``, ``figure_`` and ``lines_`` set.
        """
        n = len(self.classes)
        ax, self.lines_ = axes_or_new(ax, 7, height_for(max(n, 4), 0.35)), []
        for i, (name, values) in enumerate(self.accuracies.items()):
            heights = np.arange(n) + 0.6 * ((i + 0.5) / len(self.accuracies) - 0.5)
            style = {"linestyle": "", "marker": "*", "markersize": 5, **_look(name)}
            self.lines_ += ax.plot(100 * np.asarray(values, float), heights, **style | line_kwargs)
        for line in range(0, n, 2):
            ax.axhspan(line - 0.5, line + 0.5, color="0.96", zorder=0)
        name_lines(ax, self.classes)
        self._finish(ax, xlabel="Accuracy (%)", ylabel="Class")
        ax.grid(False, axis="y")
        if legend := ax.get_legend():
            legend.set_loc("upper left")
            legend.set_bbox_to_anchor((1, 1))
        return self


class BiasDisplay(_Display):
    """The mask risk and the test accuracy against the bias.

    Parameters
    ----------
    curve : BiasCurve
        The result of `bias_curve`.
    """

    def __init__(self, curve: BiasCurve) -> None:
        self.curve = curve

    @classmethod
    def from_estimator(
        cls, model: Any, X: Any, y: Any, present: Any, *, output: int = 0, ax: Axes | None = None
    ) -> Self:
        """Work out `bias_curve`, and plot it.

        Parameters
        ----------
        model, X, y, present, output
            As for `bias_curve`.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        BiasDisplay
            It has been drawn, on ``ax_`` in ``figure_``.
        """
        return cls(bias_curve(model, X, y, present, output=output)).plot(ax)

    def plot(self, ax: Axes | None = None, **line_kwargs: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default on a new figure.
        **line_kwargs
            Passed to ``Axes.plot``.

        Returns
        -------
        self
            With ``ax_``, ``figure_`` and ``lines_`` set.
        """
        ax, curve = axes_or_new(ax, 6, 4), self.curve
        self.lines_ = [
            *ax.plot(
                curve.biases, curve.accuracy, **{"label": "test accuracy", "color": "C0", **line_kwargs}
            ),
            *ax.plot(curve.biases, curve.mask_risk, **{"label": "mask risk", "color": "C3", **line_kwargs}),
        ]
        ax.axvline(curve.original_bias, color="0.4", linestyle=":", label="original bias")
        ax.axvline(curve.adapted_bias, color="0.1", linestyle="--", linewidth=1, label="corrected bias")
        return self._finish(ax, xlabel="Bias", ylabel="Accuracy and risk", ylim=(-0.02, 1.02))


class MRETDisplay(_Display):
    """MRET curves, each with its area. Nearer the lower left is better.

    Parameters
    ----------
    curves : mapping from a name to (mrfar, mrmdr)
        As from `mret_curve`.
    styles : mapping from a name to a dict, optional
        Arguments of ``Axes.plot`` for each curve.
    """

    def __init__(
        self, curves: Mapping[str, Sequence[Any]], *, styles: Mapping[str, Mapping[str, Any]] | None = None
    ) -> None:
        self.curves, self.styles = dict(curves), dict(styles or {})

    @classmethod
    def from_predictions(cls, wrong: Any, risk: Any, *, name: str = "risk", ax: Axes | None = None) -> Self:
        """Work out `mret_curve`, and plot it.

        Parameters
        ----------
        wrong : array-like of bool, of shape (n,)
            Whether each answer was wrong.
        risk : array-like of shape (n,)
            Any number that should be higher for the wrong ones.
        name : str, default "risk"
            The curve's name in the legend.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        MRETDisplay
            It has been drawn, on ``ax_`` in ``figure_``.
        """
        return cls({name: mret_curve(wrong, risk)[:2]}).plot(ax)

    @classmethod
    def from_sweep(
        cls,
        sweep: Sweep,
        masks: Any = None,
        *,
        strategies: Iterable[str] | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Plot a curve each for the risk, the mask risk and the fraction missing.

        Parameters
        ----------
        sweep : Sweep
            The result of `rtbe.evaluation.sweep`.
        masks : name or list of names, optional
            Which of the sweep's sets of masks to use. By default all.
        strategies : iterable of str, optional
            By default the sweep's first.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        MRETDisplay
            It has been drawn, on ``ax_`` in ``figure_``.
        """
        curves, styles = {}, {}
        for strategy in _classifying(sweep, strategies):
            outcomes = sweep.outcomes(strategy, masks)
            for field, (title, dashes) in RISKS.items():
                if not np.isnan(risk := getattr(outcomes, field)).any():
                    name = f"{strategy_title(strategy)}, {title}"
                    curves[name] = mret_curve(outcomes.wrong, risk)[:2]
                    styles[name] = {"color": STYLES[strategy]["color"], "linestyle": dashes}
        return cls(curves, styles=styles).plot(ax)

    def plot(self, ax: Axes | None = None, **line_kwargs: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default on a new figure.
        **line_kwargs
            Passed to ``Axes.plot``.

        Returns
        -------
        self
            With ``ax_``, ``figure_`` and ``lines_`` set.
        """
        ax, self.lines_ = axes_or_new(ax, 5, 5), []
        ax.plot([0, 1], [1, 0], **GUIDE)
        for name, (mrfar, mrmdr) in self.curves.items():
            label = f"{name} ({np.trapezoid(mrmdr, mrfar):.2f})"
            self.lines_ += ax.plot(
                mrmdr, mrfar, **{"label": label, **self.styles.get(name, {}), **line_kwargs}
            )
        return self._finish(
            ax,
            xlabel="Right answers held back",
            ylabel="Wrong answers let through",
            xlim=(-0.01, 1.01),
            ylim=(-0.01, 1.01),
            aspect="equal",
        )


class ReliabilityDisplay(_Display):
    """The observed error rate against the stated risk. Above the diagonal, the risk is too low.

    Parameters
    ----------
    curves : mapping from a name to (stated, observed, counts)
        As from `reliability_curve`.
    """

    def __init__(self, curves: Mapping[str, Sequence[Any]]) -> None:
        self.curves = dict(curves)

    @classmethod
    def from_predictions(
        cls, wrong: Any, risk: Any, *, n_bins: int = 10, name: str = "risk", ax: Axes | None = None
    ) -> Self:
        """Work out `reliability_curve`, and plot it.

        Parameters
        ----------
        wrong : array-like of bool, of shape (n,)
            Whether each answer was wrong.
        risk : array-like of shape (n,)
            The stated probability that each was wrong.
        n_bins : int, default 10
            How many equally full bins to make. Equal risks share a bin, so there may be fewer.
        name : str, default "risk"
            The curve's name in the legend.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        ReliabilityDisplay
            It has been drawn, on ``ax_`` in ``figure_``.
        """
        return cls({name: reliability_curve(wrong, risk, n_bins=n_bins)}).plot(ax)

    @classmethod
    def from_sweep(
        cls,
        sweep: Sweep,
        masks: Any = None,
        *,
        strategies: Iterable[str] | None = None,
        n_bins: int = 10,
        ax: Axes | None = None,
    ) -> Self:
        """Plot how well the risks of a sweep's rows came true.

        Parameters
        ----------
        sweep : Sweep
            The result of `rtbe.evaluation.sweep`.
        masks : name or list of names, optional
            Which of the sweep's sets of masks to use. By default all.
        strategies : iterable of str, optional
            By default the sweep's first.
        n_bins : int, default 10
            How many equally full bins to make. Equal risks share a bin, so there may be fewer.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        ReliabilityDisplay
            It has been drawn, on ``ax_`` in ``figure_``.
        """
        outcomes = {strategy: sweep.outcomes(strategy, masks) for strategy in _classifying(sweep, strategies)}
        curves = {name: reliability_curve(o.wrong, o.risk, n_bins=n_bins) for name, o in outcomes.items()}
        return cls(curves).plot(ax)

    def plot(self, ax: Axes | None = None, **line_kwargs: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default on a new figure.
        **line_kwargs
            Passed to ``Axes.plot``.

        Returns
        -------
        self
            With ``ax_``, ``figure_`` and ``lines_`` set.
        """
        ax, self.lines_ = axes_or_new(ax, 5, 5), []
        for name, (stated, observed, counts) in self.curves.items():
            label = f"{strategy_title(name)} (mean gap {calibration_error(stated, observed, counts):.3f})"
            style = {"label": label, "marker": "o", "markersize": 4, **STYLES.get(name, {})}
            self.lines_ += ax.plot(stated, observed, **style | line_kwargs)
        top = 1.05 * max(0.01, *ax.dataLim.max)
        ax.plot([0, 1], [0, 1], **GUIDE)
        limits = (-0.02 * top, top)
        return self._finish(
            ax, xlabel="Stated risk", ylabel="Observed error rate", xlim=limits, ylim=limits, aspect="equal"
        )


class CriticalityDisplay(_Display):
    """The columns or groups whose loss harms a model most.

    Parameters
    ----------
    harms : iterable of Harm
        The result of `criticality`.
    count : int, default 15
        How many to show.
    """

    def __init__(self, harms: Iterable[Harm], *, count: int = 15) -> None:
        check_count("count", count, 1)
        self.harms, self.count = list(harms), count

    @classmethod
    def from_estimator(
        cls, model: Any, groups: Mapping[Any, Any] | None = None, *, count: int = 15, ax: Axes | None = None
    ) -> Self:
        """Work out `criticality`, and plot it.

        Parameters
        ----------
        model, groups
            As for `criticality`.
        count : int, default 15
            How many to show.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        CriticalityDisplay
            It has been drawn, on ``ax_`` in ``figure_``.
        """
        return cls(criticality(model, groups), count=count).plot(ax)

    def plot(self, ax: Axes | None = None, **bar_kwargs: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default on a new figure.
        **bar_kwargs
            Passed to ``Axes.barh``.

        Returns
        -------
        self
            With ``ax_``, ``figure_`` and ``bars_`` set. The change of the scores has its own scale, on
            ``twin_ax_``.
        """
        shown = self.harms[: self.count]
        ax, heights = axes_or_new(ax, 7, 0.4 + height_for(len(shown), 0.28)), np.arange(len(shown))
        risks, changes = [harm.mask_risk for harm in shown], [harm.score_change for harm in shown]
        self.bars_ = ax.barh(heights, risks, **{"color": "#8fc1e3", **bar_kwargs})
        self.twin_ax_ = ax.twiny()
        self.twin_ax_.plot(changes, heights, "D", color="0.15", markersize=4, clip_on=False)
        self.twin_ax_.set(
            xlabel="Mean squared change of the scores (diamonds)", xlim=(0, 1.05 * max(changes) or 1)
        )
        name_lines(ax, [harm.name for harm in shown])
        return self._finish(ax, xlabel="Mask risk when lost (bars)", xlim=(0, 1.05 * max(risks) or 1))


def _look(strategy: Any) -> dict[str, Any]:
    return {"label": strategy_title(strategy), **STYLES.get(strategy, {})}


def _classifying(sweep: Sweep, strategies: Iterable[str] | None) -> list[str]:
    if sweep.classes is None:
        raise TypeError("This plot is for classifiers: a regression has no wrong labels.")
    if strategies is None:
        return sweep.strategies[:1]
    return [strategies] if isinstance(strategies, str) else list(strategies)


def name_lines(ax: Axes, names: Sequence[Any]) -> None:
    """Users' names down the side, as plain text."""
    texts = list(map(shortened, names))
    ax.set_yticks(range(len(texts)), texts, parse_math=False, usetex=False)
    ax.set_ylim(len(texts) - 0.5, -0.5)
