"""`read_model`: tell a file's format from its content, and read it."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from ..._runtime.errors import Argument, InputError
from ...inputs.schema import MAX_FEATURES
from ...scorers.head import Source
from ..refusals import Unsupported
from ..trees.isolation import read_apart
from ..trees.reading import alone, reader_of
from . import liblinear, libsvm, onnx, opencv, svmlight
from .assembly import rescaled
from .content import Content, opened
from .layout import Layout
from .markup import is_markup
from .scales import read_scaling, read_target_scaling
from .signatures import refusal

TASKS = ("classification", "regression")
ONNX_START = re.compile(rb"\x08[\x01-\x7f][\x12\x1a\x22\x28\x32\x3a\x42]")  # its version, then another field


def read_model(
    path: str | os.PathLike[str],
    *,
    scale: Any = None,
    target_scale: Any = None,
    n_features: int | None = None,
    zero_based: bool | Literal["auto"] = "auto",
    feature_names: Iterable[str] | None = None,
    task: Literal["classification", "regression"] | None = None,
) -> Source:
    """Read another program's model file, to pass to `rtbe.adapt`. Nothing in the file is run.

    Parameters
    ----------
    path : path
        A model of LIBSVM (also from e1071, ThunderSVM or SVM.NET), SVMlight, LIBLINEAR, OpenCV, ONNX,
        XGBoost or LightGBM, gzipped or not. The format is told from the content.
    scale : path or fitted scikit-learn scaler, optional
        How the features were scaled for training; rows then arrive unscaled. A file holds svm-scale's
        ranges, a centre and a scale on each line, an SVM.NET transform, Orfeo ToolBox's statistics or
        OpenCV's matrix named range.
    target_scale : path or fitted scikit-learn scaler, optional
        The same for a regressor's target, such as e1071's yscale file or a range file with a ``y``
        section. Predictions are then in the target's own units.
    n_features : int, optional
        The width of a row, where the file does not store it. By default the number of `feature_names`,
        else the scaling's width, else the model's highest index. It must be given for a very wide model
        with hardly any values.
    zero_based : bool or "auto"
        Whether a LIBSVM model's indices start at 0. "auto" means that they do if index 0 appears, and that
        they do not if the highest index is the width. Otherwise it must be given.
    feature_names : sequence of str, optional
        Names by which to match the columns of frames and mappings.
    task : {"classification", "regression"}, optional
        What an SVMlight model does, which its file does not say. It must be given unless the support
        vectors lie on a classifier's margin.

    Returns
    -------
    source
        For `rtbe.adapt`. Printing it shows what was read.

    Raises
    ------
    ValueError
        If a file is damaged, truncated, too large or of another format.

    Warns
    -----
    UserWarning
        If a text file's last line has no end, or an ONNX graph gives the least likely class.
    """
    if zero_based not in (True, False, "auto"):
        raise ValueError(f'zero_based must be True, False or "auto", not {zero_based!r}.')
    if n_features is not None and not (
        isinstance(n_features, int | np.integer) and 0 <= n_features <= MAX_FEATURES
    ):
        raise ValueError(f"n_features must be an integer from 0 to {MAX_FEATURES:,}, not {n_features!r}.")
    if task not in (None, *TASKS):
        raise ValueError(f'task must be "classification" or "regression", not {task!r}.')

    with opened(path) as content, np.errstate(over="ignore", invalid="ignore"):  # a Source checks itself
        scaling = None if scale is None else read_scaling(scale, content.doubts)
        names = None if feature_names is None else list(map(str, feature_names))
        width = None if n_features is None else int(n_features)
        source = _read(content, Layout(scaling and scaling.rule, width, zero_based, names), task)
        if task not in (None, source.task):
            raise InputError(Argument("task", task), f" does not fit {path}, which says that it is not that.")
        if target_scale is not None:
            if source.task != "regression":
                raise InputError(Argument("target_scale"), f" is for regression, which {path} does not do.")
            target = read_target_scaling(target_scale, content.doubts)
            source = rescaled(source, 1 / target.scale, target.shift)
    for doubt in dict.fromkeys(content.doubts):
        warnings.warn(doubt, stacklevel=2)
    if scaling is None:
        return source
    return replace(source, found=scaling.found + source.found, bypassed=scaling.bypassed + source.bypassed)


def _read(content: Content, layout: Layout, task: str | None) -> Source:
    if words := refusal(content):
        raise ValueError(f"{content.path} is {words}.")
    if of_trees := reader_of(content.start):
        saved = content.data
        try:
            forest = read_apart(of_trees, saved)
            return alone(forest, layout.exactly(forest.n_columns))
        except Unsupported as lack:
            raise content.error(f"{lack.problem}. {lack.remedy}") from None
        except ValueError as error:
            raise content.error(str(error).rstrip(".")) from None
    if ONNX_START.match(content.start):
        return onnx.read(content, layout)
    if is_markup(content):
        return opencv.read(content, layout)
    if content.opening.startswith("SVM-light"):
        return svmlight.read(content, layout, task)
    for key, reader in (("svm_type", libsvm), ("solver_type", liblinear)):
        if re.search(rf"(?m)^[ \t]*{key}[ \t]", content.opening):
            return reader.read(content, layout)  # type: ignore[no-any-return]
    start = f"it starts with {content.opening[:30]!r}" if content.opening else "it is empty"
    raise ValueError(
        f"{content.path} is not a LIBSVM model, nor one of SVMlight, LIBLINEAR, OpenCV, ONNX, XGBoost or "
        f"LightGBM: {start}."
    )
