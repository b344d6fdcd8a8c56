"""What plots and printed tables share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def label_text(label: Any) -> str:
    """A label on one line."""
    text = str(label)
    return text if text.isprintable() else repr(text)


def height_for(n_lines: int, per_line: float = 0.4) -> float:
    return min(1 + per_line * n_lines, 100)


def axes_or_new(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: install rtbe's 'plot' extra.") from error
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]
