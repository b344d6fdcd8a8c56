"""The files, or the fitted scaler, that say how a model's features or its target were scaled."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ..._runtime.errors import Argument, InputError
from ...inputs.schema import MAX_FEATURES, Feature, Inputs
from . import markup
from .content import Content, opened
from .lines import Line, counted, read_lines
from .signatures import is_pickle

Pairs = Sequence[Sequence[float]]
MOST_LINES = MAX_FEATURES + 6
KNOWN = (
    "expected an svm-scale range file, a centre and a scale on each line, an SVM.NET transform, "
    "Orfeo ToolBox's statistics or OpenCV's matrix named range"
)


class Ranges(NamedTuple):
    """An svm-scale range file: the target interval, and each index's least and greatest value."""

    path: Path
    lower: float
    upper: float
    bounds: dict[int, tuple[float, float]]

    def feature(self, column: int, index: int) -> Feature:
        return _stretched(column, *self.bounds.get(index, (0, 0)), self.lower, self.upper)


class Scaling(NamedTuple):
    rule: Ranges | Inputs
    found: tuple[str, ...]
    bypassed: tuple[str, ...] = ()


def read_scaling(given: Any, doubts: list[str], is_target: bool = False) -> Scaling:
    if not isinstance(given, str | os.PathLike):
        return _fitted(given)
    with opened(given) as content:
        if is_pickle(content):
            raise InputError(
                f"{given} is a pickle, and loading one runs any code that it holds. If you trust it, load it "
                "and pass the scaler itself as ",
                Argument("target_scale" if is_target else "scale"),
                ".",
            )
        scaling = _tree(content) if markup.is_markup(content) else _table(content, is_target)
    doubts += content.doubts
    return scaling


def read_target_scaling(given: Any, doubts: list[str]) -> Feature:
    """How the true target became the one that the model was trained on."""
    rule = read_scaling(given, doubts, is_target=True).rule
    features = rule.features if isinstance(rule, Inputs) else ()
    if len(features) != 1 or features[0].kind != "number" or not features[0].scale:
        raise InputError(Argument("target_scale"), " must shift and scale one column, which is not constant.")
    return features[0]


def _table(content: Content, is_target: bool) -> Scaling:
    first_words = content.opening.partition("\n")[0].split()
    if not 1 <= len(first_words) <= 2 or first_words[0][0] not in "xy0123456789+-.":
        raise content.error(KNOWN, 1)
    first, *rest = lines = list(islice(read_lines(content), MOST_LINES + 1))
    if len(lines) > MOST_LINES:
        raise lines[-1].error(f"it has more than the limit of {MAX_FEATURES:,} features")
    if first.words in (["x"], ["y"]):
        return Scaling(_target_range(lines) if is_target else _ranges(lines), ("svm-scale ranges",))
    if len(first.words) == 2:  # e1071 and OpenMS
        return _centred(content, [line.numbers(float, 2) for line in lines])
    (width,) = first.numbers(int, 1)  # SVM.NET
    if len(rest) == 3 and (width != 3 or len(rest[0].words) == 3):
        starts, spans = (line.numbers(float, width) for line in rest[:2])
        lower, span = rest[2].numbers(float, 2)
        ends = [start + span for start, span in zip(starts, spans, strict=True)]
        return _ranged(content, starts, ends, lower, lower + span)
    pairs = counted(rest, first, width, "means", "its first line says")
    return _centred(content, [line.numbers(float, 2) for line in pairs])


def _ranges(lines: list[Line]) -> Ranges:
    section = lines[3:] if lines[0].words == ["y"] else lines
    if len(section) < 2 or section[0].words != ["x"]:
        raise (section or lines)[0].error(
            "expected an svm-scale range file: a line 'x', then the lower and upper limits"
        )
    lower, upper = section[1].numbers(float, 2)
    if not lower < upper:
        raise section[1].error("the lower limit must be below the upper one")
    bounds: dict[int, tuple[float, float]] = {}
    for line in section[2:]:
        _, least, greatest = line.numbers(float, 3)
        (index,) = line.parse(line.words[:1], int)
        if not 0 <= index <= MAX_FEATURES or index in bounds or least > greatest:
            raise line.error("expected a new index, then its least and its greatest value")
        bounds[index] = least, greatest
    return Ranges(lines[0].content.path, lower, upper, bounds)


def _target_range(lines: list[Line]) -> Ranges | Inputs:
    if lines[0].words != ["y"] or len(lines) < 3:
        raise lines[0].error("expected a line 'y' and two lines of limits, as svm-scale -y writes them")
    least, greatest = lines[2].numbers(float, 2)
    return _ranged(lines[0].content, [least], [greatest], *lines[1].numbers(float, 2)).rule


def _tree(content: Content) -> Scaling:
    root = markup.read_markup(content)
    if "range" in root:  # as the BRISQUE of OpenCV's quality module keeps it
        table = root["range"].matrix()
        if len(table) != 2:
            raise root["range"].error("must have two rows: the least values, and the greatest")
        return _ranged(content, table[0].tolist(), table[1].tolist(), -1, 1)
    if root.name != "FeatureStatistics":
        raise content.error(KNOWN)
    lists = {part.attributes.get("name"): part for part in root.children}
    if not {"mean", "stddev"} <= lists.keys():
        raise root.error("lacks the statistic mean or stddev")
    means, spreads = (
        [item.attribute("value").number() for item in lists[name].children] for name in ("mean", "stddev")
    )
    if len(means) != len(spreads):
        raise root.error(f"has {len(means)} means and {len(spreads)} standard deviations")
    pairs = [(mean, 0 if 0 < spread < 1e-10 else spread) for mean, spread in zip(means, spreads, strict=True)]
    return _centred(content, pairs)


def _centred(content: Content, pairs: Pairs) -> Scaling:
    """Every writer turns a feature with no spread into 0."""
    if any(spread < 0 for _, spread in pairs):
        raise content.error("a scale is negative")
    features = [
        Feature(
            column, shift=centre, scale=1 / spread if spread else 0.0, mean=0.0, variance=float(spread > 0)
        )
        if (centre, spread) != (0, 1)
        else Feature(column)  # it was not scaled, so nothing is known of it
        for column, (centre, spread) in enumerate(pairs)
    ]
    return Scaling(_inputs(features), ("centres and scales",))


def _ranged(content: Content, least: list[float], greatest: list[float], *limits: float) -> Scaling:
    bounds = list(zip(least, greatest, strict=True))
    if limits[0] >= limits[1] or any(low > high for low, high in bounds):
        raise content.error("a range ends before it starts")
    return Scaling(_inputs([_stretched(i, *pair, *limits) for i, pair in enumerate(bounds)]), ("ranges",))


def _stretched(column: int, least: float, greatest: float, lower: float, upper: float) -> Feature:
    if least == greatest:
        return Feature(column, scale=0.0)  # svm-scale leaves a constant feature out, so it is 0
    scale = (upper - lower) / (greatest - least)
    return Feature(column, shift=least - lower / scale if scale else math.nan, scale=scale)


def _inputs(features: list[Feature]) -> Inputs:
    return replace(Inputs.plain(len(features)), features=tuple(features))


def _fitted(scaler: Any) -> Scaling:
    if not hasattr(scaler, "transform"):
        raise ValueError(
            f"A scaling must be a path or a fitted scikit-learn scaler, not {type(scaler).__name__}."
        )
    # These import scikit-learn, which is slow.
    from ..estimators import start_trace
    from ..refusals import Unsupported
    from ..steps import follow, with_indicators

    trace, features = start_trace(scaler)
    try:
        features = with_indicators(follow(scaler, features, trace), trace)
    except Unsupported as refusal:
        raise ValueError(f"{refusal.problem}. A scaling must act on one column at a time.") from None
    return Scaling(Inputs(tuple(trace.columns), tuple(features)), tuple(trace.found), tuple(trace.bypassed))
