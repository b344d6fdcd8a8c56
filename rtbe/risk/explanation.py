"""One row's answer, and what its holes have to do with it, for a person to read."""

from __future__ import annotations

import html
import textwrap
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._runtime.display import axes_or_new, label_text
from .._runtime.types import Floats, Indices
from ..inputs.schema import Column, Inputs
from .fetching import Choice, Fetching, rank

RANGE = 0.9
FOR, AGAINST = "#0072b2", "#d55e00"
MAX_SHOWN = 12
LEAST_WORTH = 0.05  # of a hole that is worth drawing


class Guess(NamedTuple):
    """What a missing column probably held. All fields are None where the model cannot tell.

    Attributes
    ----------
    value : object
        A number's median, or the likeliest category.
    low, high : float or None
        A number's 90% range.
    shares : dict or None
        The chance of each category that is likely at all.
    """

    value: Any = None
    low: float | None = None
    high: float | None = None
    shares: dict[Any, float] | None = None


@dataclass(frozen=True, repr=False)
class Explanation:
    """The result of `rtbe.AdaptedModel.explain`. Print it, show it in a notebook, or call `plot`.

    Attributes
    ----------
    answer : dict
        As from `rtbe.AdaptedModel.answer_one`.
    guesses : dict
        A `Guess` for each missing column, in your units and category names.
    risk_from_holes : float or None
        How much of a classifier's risk would be gone, on average, if the row were complete.
    change : float or None
        The chance that the complete row would get another label. None for regression.
    worth : dict
        For each missing column or group, the share of the doubt about the answer that fetching it
        would settle, the best for its price first. For regression it is a share of the variance that the
        holes add. Only the 24 most promising are tried.
    prices : dict
        Their prices, where the model has `costs`.
    novelty : float
        As from `rtbe.AdaptedModel.novelty`.
    evidence : dict
        Where no hole is worth fetching: for present columns, the most telling first, a pair of the column's
        value and what it says alone. That is the chance of the label, or else the value or score. Only the 64
        most unusual are tried.
    baseline : float or None
        What the model says with nothing present, to compare those with.
    """

    answer: dict[str, Any]
    guesses: dict[Any, Guess]
    risk_from_holes: float | None
    change: float | None
    worth: dict[Any, float]
    prices: dict[Any, float]
    novelty: float
    evidence: dict[Any, tuple[Any, float]] = field(default_factory=dict)
    baseline: float | None = None

    def __repr__(self) -> str:
        parts = [" ".join(self._sentences())]
        for table in self._tables():
            widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
            parts.append("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table))
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        def line(cells: list[str], tag: str) -> str:
            return "".join(f'<{tag} style="text-align: left">{html.escape(c)}</{tag}>' for c in cells)

        tables = (
            "".join(f"<tr>{line(row, 'td' if i else 'th')}</tr>" for i, row in enumerate(table))
            for table in self._tables()
        )
        text = html.escape(" ".join(self._sentences()))
        # Those classes keep a notebook from reading dollar signs as mathematics.
        opening = '<div class="tex2jax_ignore mathjax_ignore">'
        return f"{opening}<p>{text}</p>{''.join(f'<table>{table}</table>' for table in tables)}</div>"

    def plot(self, ax: Any = None) -> Any:
        """Draw what each hole is worth or, if none is worth fetching, which values the answer rests on.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            Those that were drawn on.
        """
        ax = self._plot_worth(ax) if self.baseline is None else self._plot_evidence(ax, self.baseline)
        title = textwrap.fill(" ".join(self._sentences()), 56)
        ax.set_title(title, loc="left", fontsize="medium", parse_math=False)
        ax.yaxis.set_inverted(True)
        ax.spines[["top", "right"]].set_visible(False)
        return ax

    def _plot_worth(self, ax: Any) -> Any:
        names = list(self.worth)[:MAX_SHOWN]
        ax = axes_or_new(ax, 8.5, 1.8 + 0.3 * len(names))
        bars = ax.barh(range(len(names)), [100 * self.worth[name] for name in names], 0.6, color=FOR)
        ax.bar_label(bars, fmt="{:.0f}", padding=3)
        ax.set_yticks(range(len(names)), [self._with_guess(name) for name in names], parse_math=False)
        ax.set(xlim=(0, 100), xlabel="Doubt that fetching it would settle (%)")
        return ax

    def _plot_evidence(self, ax: Any, baseline: float) -> Any:
        """A bar for each present column, from the baseline to what it says. The holes are listed below."""
        holes = sorted(self.guesses, key=lambda name: -self.worth.get(name, -1))[: MAX_SHOWN // 3]
        shown = list(self.evidence.items())[: MAX_SHOWN - len(holes)]
        scale = 100 if "risk" in self.answer else 1
        moves = [scale * (said - baseline) for _, (_, said) in shown]
        ax = axes_or_new(ax, 8.5, 1.8 + 0.3 * (len(shown) + len(holes)))
        colours = [FOR if move > 0 else AGAINST for move in moves]
        ax.barh(range(len(shown)), moves, 0.6, scale * baseline, color=colours)
        ax.vlines(scale * baseline, -0.5, len(shown) - 0.5, color="0.2", linewidth=1)
        names = [f"{_text(name)} = {_text(value)}" for name, (value, _) in shown] + list(map(_text, holes))
        ax.set_yticks(range(len(names)), names, parse_math=False)
        for line, name in enumerate(holes, len(shown)):
            text, place = f"missing, probably {self._guess_text(name)}", ax.get_yaxis_transform()
            ax.text(0.01, line, text, transform=place, va="center", color="0.4", parse_math=False)
        said = "Value" if "std" in self.answer else "Score"
        if "risk" in self.answer:
            said = f"Chance of {_text(self.answer['label'])} (%)"
            ax.set_xlim(0, 100)
        ax.set_xlabel(f"{said} from that column alone.\nThe line is that from no column.", parse_math=False)
        ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
        return ax

    def _with_guess(self, name: Any) -> str:
        return f"{_text(name)}: {self._guess_text(name)}" if name in self.guesses else _text(name)

    def _guess_text(self, name: Any) -> str:
        value, others = _in_words(self.guesses[name])
        return value if self.guesses[name].low is None else f"{value} ({others})"

    def _sentences(self) -> list[str]:
        answer, count = self.answer, len(self.guesses)
        if "risk" in answer:
            said = [f"The label is {_text(answer['label'])}, with a risk of {answer['risk']:.1%}."]
        elif "std" in answer:
            said = [f"The value is {_text(answer['value'])}."]
        else:
            kind = "an inlier" if answer["label"] > 0 else "an outlier"
            said = [f"The row is {kind}, with a score of {answer['score']:.3g}."]
        holes = "The missing column" if count == 1 else f"The {count} missing columns"
        if not count:
            said.append("Nothing is missing.")
        elif self.risk_from_holes is not None:
            said.append(f"{holes} cause{'s' * (count == 1)} {100 * self.risk_from_holes:.1f} points of that.")
        elif "std" in answer:
            said.append(f"{holes} may have moved it by about {answer['std']:.3g}.")
        if count and self.change:
            said.append(f"A complete row would get another label {self.change:.0%} of the time.")
        elif count and self.change is not None:
            said.append("No likely completion changes the label.")
        if self.novelty > 0.99:
            said.append("Beware: the row is unlike those that the model knows.")
        return said

    def _tables(self) -> list[list[list[str]]]:
        ordered = sorted(self.guesses, key=lambda name: -self.worth.get(name, -1))
        guesses = [[_text(name), *_in_words(self.guesses[name])] for name in ordered]
        worth = [
            [_text(name), f"{share:.0%}", *([f"{self.prices[name]:g}"] if self.prices else [])]
            for name, share in self.worth.items()
        ]
        kinds = {"or else" if guess.shares else "90% range" for guess in self.guesses.values()}
        tables = (
            (["missing", "probably", ", ".join(sorted(kinds))], guesses),
            (["fetch", "settles", *["price"] * bool(self.prices)], worth),
        )
        return [[header, *_cut(rows)] for header, rows in tables if rows]


def explain(
    fetching: Fetching,
    choices: list[Choice],
    inputs: Inputs,
    answer: dict[str, Any],
    complete_risks: Floats | None,
    novelty: float,
    ignored: Indices,
) -> Explanation:
    """`complete_risks` are a classifier's risks for the row's completions. `ignored` columns get no guess."""
    missing = np.flatnonzero(fetching.holes).tolist()
    tried = [(choice, gain.share) for choice, gain in fetching.tried(choices) if gain]
    tried.sort(key=lambda pair: rank(pair[1], pair[0].price))  # by the figures that are shown
    from_holes = None
    if complete_risks is not None:
        from_holes = max(answer["risk"] - float(complete_risks.mean()), 0.0) if missing else 0.0
    evidence, baseline = {}, None
    change = None if "std" in answer else fetching.change if missing else 0.0
    if change == 0 or all(share < LEAST_WORTH for _, share in tried):
        said, baseline = fetching.said_alone()
        for i in sorted(said, key=lambda i: -abs(said[i] - baseline)):
            evidence[inputs.keys[i]] = _named(float(fetching.numbers[0, i]), inputs.columns[i]), said[i]
    return Explanation(
        answer,
        {
            inputs.keys[i]: Guess() if i in ignored else _guess(fetching.draws[:, i], inputs.columns[i])
            for i in missing
        },
        from_holes,
        change,
        {choice.name: share for choice, share in tried},
        {choice.name: choice.price for choice, _ in tried} if any(c.price for c in choices) else {},
        novelty,
        evidence,
        baseline,
    )


def _named(code: float, column: Column) -> Any:
    names = dict(zip(column.codes, column.categories, strict=True))
    return names.get(code, "(unknown)" if column.is_text else code)


def _guess(draws: Floats, column: Column) -> Guess:
    draws = draws[~np.isnan(draws)]
    if not len(draws):
        return Guess()
    if column.categories:
        shares = {_named(code, column): n / len(draws) for code, n in Counter(draws.tolist()).most_common()}
        return Guess(next(iter(shares)), shares=shares)
    # The draws are spread evenly, so each stands for the middle of its share.
    low, middle, high = np.quantile(draws, [(1 - RANGE) / 2, 0.5, (1 + RANGE) / 2], method="hazen").tolist()
    return Guess(middle, low, high)


def _in_words(guess: Guess) -> tuple[str, str]:
    if guess.shares:
        first, *others = (f"{_text(name)} ({share:.0%})" for name, share in guess.shares.items())
        return first, ", ".join(others[:3])
    if guess.low is None or guess.high is None:
        return "unknown", ""
    # Two digits of the range, so that a large offset does not hide it.
    digits = 1 - int(np.floor(np.log10(guess.high - guess.low or abs(guess.high) / 100 or 1)))
    value, low, high = (f"{round(x, digits) + 0.0:.12g}" for x in (guess.value, guess.low, guess.high))
    return value, f"{low} to {high}"


def _text(value: Any) -> str:
    return f"{value:.5g}" if isinstance(value, float) else label_text(value)


def _cut(rows: list[list[str]]) -> list[list[str]]:
    if len(rows) <= MAX_SHOWN + 1:
        return rows
    return [*rows[:MAX_SHOWN], [f"and {len(rows) - MAX_SHOWN} more", *[""] * (len(rows[0]) - 1)]]
