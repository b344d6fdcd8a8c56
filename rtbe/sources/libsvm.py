"""LIBSVM model files, with svm-scale range files."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from .._runtime.errors import Argument, InputError
from .._runtime.types import Floats
from ..inputs.schema import MAX_FEATURES, Feature, Inputs, abridged
from ..scorers._kernel import KERNELS
from ..scorers.head import MAX_CLASSES, Link
from ..scorers.machine import Machine, check_size, pair_outputs

Number = TypeVar("Number", int, float)

SCHEMES = {
    "c_svc": "pairs",
    "nu_svc": "pairs",
    "one_class": "one_class",
    "epsilon_svr": "regression",
    "nu_svr": "regression",
}
HEADER_KEYS = {
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho", "label"),
    *("probA", "probB", "prob_density_marks", "nr_sv"),
}
WORKING_ROWS = 256  # about how many rows of features predicting holds besides the support vectors
SMALL_VALUES = 1 << 23
MAX_ZEROS_PER_ENTRY = 1000
WIDTH_HINT = (
    "A LIBSVM file stores neither its width nor whether its indices start at 0: "
    "check n_features and zero_based in read_libsvm."
)


class Line(NamedTuple):
    """The words of a line that is not blank, and where it stands."""

    path: Path
    number: int
    words: list[str]

    def error(self, problem: str) -> ValueError:
        return ValueError(f"{self.path}, line {self.number}: {problem}.")

    def parse(self, words: Iterable[str], kind: type[Number]) -> list[Number]:
        try:
            numbers = list(map(kind, words))
        except ValueError as error:
            raise self.error(
                f"expected {'a whole' if kind is int else 'a'} number ({str(error)[:90]})"
            ) from None
        if not all(abs(number) < (2**63 if kind is int else math.inf) for number in numbers):
            raise self.error("a number is not finite, or too large")
        return numbers

    def numbers(self, kind: type[Number], count: int, skip: int = 0) -> list[Number]:
        if len(self.words) - skip != count:
            raise self.error(f"expected {count} numbers, found {len(self.words) - skip}")
        return self.parse(self.words[skip:], kind)


class Header:
    """The lines up to "SV"."""

    def __init__(self, path: Path, lines: Iterator[Line]) -> None:
        self.lines: dict[str, Line] = {}
        self.end = Line(path, 1, [])
        for line in lines:
            self.end, key = line, line.words[0]
            if key == "SV":
                return
            if key not in HEADER_KEYS:
                raise line.error(f"{key[:40]!r} does not belong in the header of a LIBSVM model")
            if self.lines.setdefault(key, line) is not line:
                raise line.error(f"{key} appears twice")
        raise self.end.error("the file ends before the line 'SV': it is truncated, or not a LIBSVM model")

    def line(self, key: str) -> Line:
        if key not in self.lines:
            raise self.end.error(f"the header has no {key}")
        return self.lines[key]

    def numbers(self, key: str, kind: type[Number], count: int = 1) -> list[Number]:
        return self.line(key).numbers(kind, count, skip=1) if count or key in self.lines else []

    def choice(self, key: str, choices: Iterable[str]) -> str:
        word, choices = " ".join(self.line(key).words[1:]), list(choices)
        if word == "precomputed":
            raise self.line(key).error(
                "a precomputed kernel keeps no features, so there are none to select. "
                "Train with a linear, polynomial, rbf or sigmoid kernel"
            )
        if word not in choices:
            raise self.line(key).error(f"{key} is {word[:40]!r}, not one of {abridged(choices)}")
        return word

    def count(self, key: str, least: int, most: int, why: str) -> int:
        (count,) = self.numbers(key, int)
        if not least <= count <= most:
            raise self.line(key).error(f"{key} is {count}, outside {least} to {most}: {why}")
        return count


class Ranges(NamedTuple):
    """An svm-scale range file: the target interval, and each index's least and greatest value."""

    lower: float
    upper: float
    bounds: dict[int, tuple[float, float]]

    def feature(self, column: int, index: int) -> Feature:
        least, greatest = self.bounds.get(index, (0, 0))
        if least == greatest:
            return Feature(column, scale=0.0)  # svm-scale leaves a constant feature out, so it is 0
        scale = (self.upper - self.lower) / (greatest - least)
        return Feature(column, shift=least - self.lower / scale if scale else math.nan, scale=scale)


def read_libsvm(
    path: str | os.PathLike[str],
    *,
    scale: str | os.PathLike[str] | None = None,
    n_features: int | None = None,
    zero_based: bool | Literal["auto"] = "auto",
    feature_names: Iterable[str] | None = None,
) -> Machine:
    """Read a LIBSVM model file, to pass to `rtbe.adapt`.

    Parameters
    ----------
    path : path
        A model of any of LIBSVM's five types, with any kernel but a precomputed one.
    scale : path, optional
        An svm-scale range file. Rows then arrive unscaled. Its ``y`` section is not applied:
        predictions are LIBSVM's own.
    n_features : int, optional
        The width of a row. By default the number of `feature_names`, else the range file's highest
        index, else the model's. It must be given for a very wide model with hardly any values.
    zero_based : bool or "auto"
        Whether indices start at 0. "auto" means that they do only if index 0 appears.
    feature_names : sequence of str, optional
        Names by which to match the columns of frames and mappings.

    Raises
    ------
    ValueError
        With the line's number, if a file is damaged or truncated.

    Warns
    -----
    UserWarning
        If a file's last line has no end, or the range file lacks an index 0 that the model uses.
    """
    if zero_based not in (True, False, "auto"):
        raise ValueError(f'zero_based must be True, False or "auto", not {zero_based!r}.')
    if n_features is not None and not (
        isinstance(n_features, int | np.integer) and 0 <= n_features <= MAX_FEATURES
    ):
        raise ValueError(f"n_features must be an integer from 0 to {MAX_FEATURES:,}, not {n_features!r}.")
    doubts: list[str] = []
    lines = _read_lines(Path(path), doubts)
    header = Header(Path(path), lines)
    svm_type, kernel = header.choice("svm_type", SCHEMES), header.choice("kernel_type", KERNELS[:4])
    is_classifier = SCHEMES[svm_type] == "pairs"
    n_classes = header.count("nr_class", 1, MAX_CLASSES, "that is the limit") if is_classifier else 0
    n_weights, n_outputs = (n_classes - 1, n_classes * (n_classes - 1) // 2) if is_classifier else (1, 1)
    weights, entries = _read_vectors(header, list(lines), n_weights)

    ranges = None if scale is None else _read_ranges(Path(scale), doubts)
    names = None if feature_names is None else list(feature_names)
    indices = {index for vector in entries for index in vector}
    if ranges is not None and 0 in indices and 0 not in ranges.bounds:
        ranges.bounds[0] = ranges.lower, ranges.upper
        doubts.append(
            f"{scale} has no range for the index 0, since svm-scale scales that column but never stores how. "
            "The first column must arrive scaled, unless you add the line '0 LEAST GREATEST' with its range "
            "in the training data."
        )
    first, width = _extent(
        indices, ranges, zero_based, len(names) if n_features is None and names else n_features
    )
    if names is not None and len(names) != width:
        raise ValueError(f"There are {len(names)} feature_names for {width} features. {WIDTH_HINT}")
    check_size(len(entries), width)
    if n_features is None and names is None:
        _check_proportion(header, entries, n_outputs if kernel == "linear" else 8 * n_classes, width)
    vectors = np.zeros((len(entries), width))
    for vector, values in zip(vectors, entries, strict=True):
        vector[[index - first for index in values]] = list(values.values())
    inputs = replace(Inputs.plain(width, names), width_hint=WIDTH_HINT, first_index=first)
    if ranges is not None:
        inputs = replace(inputs, features=tuple(ranges.feature(i, i + first) for i in range(width)))

    classes = header.numbers("label", int, n_classes) if is_classifier else []
    sizes = header.numbers("nr_sv", int, n_classes) if is_classifier else [len(entries)]
    if min(sizes) < 0 or sum(sizes) != len(entries):
        raise header.line("nr_sv").error(f"nr_sv does not add up to total_sv, which is {len(entries)}")
    if len(set(classes)) < len(classes):
        raise header.line("label").error("a label appears twice")
    link = Link()
    if is_classifier and {"probA", "probB"} & header.lines.keys():
        slopes, offsets = (tuple(header.numbers(key, float, n_outputs)) for key in ("probA", "probB"))
        link = Link("coupled_direct", slopes, offsets)
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=2)
    return Machine(
        inputs=inputs,
        scheme=SCHEMES[svm_type],
        kernel=kernel,
        degree=header.numbers("degree", int)[0] if kernel == "polynomial" else 0,
        coef0=header.numbers("coef0", float)[0] if kernel in ("polynomial", "sigmoid") else 0.0,
        support_vectors=vectors,
        weights=weights,
        biases=-np.array(header.numbers("rho", float, n_outputs), float),
        segment_sizes=np.array(sizes, np.intp),
        segment_outputs=pair_outputs(n_classes) if is_classifier else np.zeros((1, 1), np.intp),
        segment_gammas=np.full(len(sizes), 0.0 if kernel == "linear" else header.numbers("gamma", float)[0]),
        classes=np.array(classes, np.int64),
        support_classes=np.repeat(np.arange(len(sizes)), sizes),
        class_weights=np.ones(n_classes),
        cost=float(abs(weights).max(initial=0)),  # the file keeps no C
        link=link,
        found=(*(("svm-scale ranges",) if ranges else ()), f"LIBSVM {svm_type}"),
    )


def _read_lines(path: Path, doubts: list[str]) -> Iterator[Line]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path} is not UTF-8 text, as LIBSVM writes it (byte {error.start}). A model saved by rtbe "
            "opens with rtbe.load."
        ) from None
    split = [line.split() for line in text.split("\n")]
    if split[-1]:  # a cut there leaves fewer entries or a shorter number, and nothing else shows it
        doubts.append(f"{path}, line {len(split)} has no end, so the file may have been cut short inside it.")
    return (Line(path, number, words) for number, words in enumerate(split, 1) if words)


def _read_vectors(header: Header, lines: list[Line], n_weights: int) -> tuple[Floats, list[dict[int, float]]]:
    """The weights, and each support vector as a mapping from index to value."""
    (total,) = header.numbers("total_sv", int)
    if len(lines) != total:
        problem = "it is truncated" if len(lines) < total else "it has lines to spare"
        last = lines[-1] if lines else header.end
        raise last.error(
            f"the file ends after {len(lines)} support vectors, but total_sv is {total}: {problem}"
        )
    weights, entries = [], []
    for line in lines:
        if len(line.words) < n_weights:
            raise line.error(f"expected {n_weights} weights: the line is truncated")
        weights.append(line.parse(line.words[:n_weights], float))
        pairs = [word.partition(":") for word in line.words[n_weights:]]
        if not all(colon and value for _, colon, value in pairs):
            raise line.error(
                f"expected index:value after {n_weights} weights: the line is truncated or damaged"
            )
        indices = line.parse((pair[0] for pair in pairs), int)
        if indices != sorted(set(indices)) or (
            indices and not 0 <= indices[0] <= indices[-1] <= MAX_FEATURES
        ):
            raise line.error(f"indices must ascend, from 0 or more to the limit of {MAX_FEATURES:,}")
        entries.append(dict(zip(indices, line.parse((pair[2] for pair in pairs), float), strict=True)))
    return np.array(weights, float).reshape(total, n_weights).T.copy(), entries


def _check_proportion(header: Header, entries: list[dict[int, float]], n_more_rows: int, width: int) -> None:
    """One wrong digit in an index must not make a small file fill the memory with zeros."""
    n_values = (len(entries) + n_more_rows + WORKING_ROWS) * width
    if n_values > SMALL_VALUES + MAX_ZEROS_PER_ENTRY * sum(map(len, entries)):
        raise InputError(
            f"{header.end.path} holds few values, yet its indices make it {width:,} features wide, which "
            f"takes about {8 * n_values >> 20:,} MB. If that is no mistake, pass ",
            Argument("n_features", width),
            ".",
        )


def _read_ranges(path: Path, doubts: list[str]) -> Ranges:
    lines = list(_read_lines(path, doubts))
    if lines and lines[0].words == ["y"]:
        lines = lines[3:]
    if len(lines) < 2 or lines[0].words != ["x"]:
        raise (lines[0] if lines else Line(path, 1, [])).error(
            "expected an svm-scale range file: a line 'x', then the lower and upper limits"
        )
    lower, upper = lines[1].numbers(float, 2)
    if not lower < upper:
        raise lines[1].error("the lower limit must be below the upper one")
    bounds: dict[int, tuple[float, float]] = {}
    for line in lines[2:]:
        _, least, greatest = line.numbers(float, 3)
        (index,) = line.parse(line.words[:1], int)
        if not 0 <= index <= MAX_FEATURES or index in bounds or least > greatest:
            raise line.error("expected a new index, then its least and its greatest value")
        bounds[index] = least, greatest
    return Ranges(lower, upper, bounds)


def _extent(
    indices: set[int], ranges: Ranges | None, zero_based: bool | str, width: int | None
) -> tuple[int, int]:
    """The index of the first column, and the number of columns."""
    if ranges is not None:
        if unscaled := sorted(indices - ranges.bounds.keys()):
            raise ValueError(
                f"The model uses the indices {abridged(unscaled)}, which the range file does not have. "
                "It is truncated, or belongs to another model."
            )
        indices = set(ranges.bounds)
    if not zero_based and 0 in indices:
        raise ValueError("zero_based is False, but the index 0 appears.")
    first = 0 if 0 in indices or (zero_based and zero_based != "auto") else 1
    needed = max(indices, default=first - 1) + 1 - first
    if width is not None and width < needed:
        raise ValueError(f"The files need {needed} features, but n_features is {width}. {WIDTH_HINT}")
    return first, needed if width is None else int(width)
