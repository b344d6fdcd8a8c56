"""A monitor's status as text, as a notebook's table, and as a plot."""

from __future__ import annotations

import html
from typing import TYPE_CHECKING, Any

import numpy as np

from .._runtime.display import axes_or_new, height_for, label_text
from .._runtime.types import Floats
from .alerts import error_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ALERTS = 20
MOST_NAMED = 5  # columns with holes, in text
MOST_DRAWN = 30


def _facts(status: dict[str, Any], task: str) -> list[tuple[str, str]]:
    facts, alerts = [("rows", f"{status['rows']:,}")], status["alerts"]
    holed = sorted((pair for pair in status["missing"].items() if pair[1]), key=lambda pair: -pair[1])
    named = ", ".join(f"{key!r} {share:.1%}" for key, share in holed[:MOST_NAMED])
    more = f" and {len(holed) - MOST_NAMED:,} more" if len(holed) > MOST_NAMED else ""
    facts.append(("missing", named + more or "nothing"))
    for name in "expected_error", "observed_error":
        if status[name] is not None:
            facts.append((name.replace("_", " "), error_text(task, status[name])))
    facts += [("alert", alert["text"]) for alert in alerts[:MOST_ALERTS]]
    if len(alerts) > MOST_ALERTS:
        facts.append(("alerts", f"{len(alerts) - MOST_ALERTS:,} more"))
    return facts if alerts else [*facts, ("alerts", "none")]


def as_text(title: str, status: dict[str, Any], task: str) -> str:
    return "\n".join([title, *(f"  {name}: {value}" for name, value in _facts(status, task))])


def as_html(title: str, status: dict[str, Any], task: str) -> str:
    row = '<tr><th style="text-align: left">{}</th><td style="text-align: left">{}</td></tr>'.format
    rows = "".join(row(name, html.escape(value)) for name, value in _facts(status, task))
    # Those classes keep a notebook from reading dollar signs as mathematics.
    return f'<table class="tex2jax_ignore mathjax_ignore"><caption>{title}</caption>{rows}</table>'


def plot(ax: Axes | None, status: dict[str, Any], usual: Floats) -> Axes:
    """`usual` is each column's share of holes in the baseline."""
    keys, shares = list(status["missing"]), np.array(list(status["missing"].values()))
    kinds: dict[Any, list[str]] = {key: [] for key in keys}
    for alert in status["alerts"]:
        kinds.get(alert["column"], []).append(alert["kind"].replace("_", " "))
    shown = sorted(range(len(keys)), key=lambda i: (not kinds[keys[i]], -shares[i]))[:MOST_DRAWN]
    ax, places = axes_or_new(ax, 7, 1 + height_for(len(shown), 0.25)), np.arange(len(shown))
    found = [kinds[keys[i]] for i in shown]
    bars = ax.barh(places, shares[shown], color=["C3" if own else "C0" for own in found])
    ax.bar_label(bars, [", ".join(own) for own in found], padding=6, color="C3")
    ax.plot(usual[shown], places, "k|", markersize=12, label="baseline", clip_on=False)
    ax.set_yticks(places, [label_text(keys[i]) for i in shown], parse_math=False)
    ax.set_xlim(0, 1.4 * max(shares.max(initial=0.01), usual.max(initial=0)))
    ax.set(ylim=(len(shown), -1), xlabel=f"share missing in the last {status['rows']:,} rows")
    ax.legend(loc="lower right")
    return ax
