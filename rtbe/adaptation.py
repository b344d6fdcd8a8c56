"""`adapt`: from a user's source and options to an adapted model."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ._runtime.types import Array, Floats
from .inputs._encoder import Encoder
from .inputs.rows import Rows
from .inputs.schema import Inputs, abridged
from .model import AdaptedModel
from .options import DEFAULT_CACHE_BYTES, Options, settle_groups, settle_priors
from .predictor import BEST_STRATEGY, Predictor
from .recipe import Recipe
from .scorers.machine import Machine
from .strategies.reference import Data, feature_means, make_reference, mean_filled

if TYPE_CHECKING:
    from .sources.foreign import Foreign


def adapt(
    source: Any,
    *,
    strategy: str = "auto",
    loss: str = "auto",
    missing_values: Any = None,
    groups: Mapping[Any, Any] | None = None,
    data: tuple[Any, Any] | None = None,
    priors: Any = None,
    false_positive_rate: float | None = None,
    dtype: Any = "float64",
    n_jobs: int = 1,
    cache_bytes: int = DEFAULT_CACHE_BYTES,
) -> AdaptedModel:
    """Make a trained model answer rows with missing features. The source is left untouched.

    Parameters
    ----------
    source : estimator, path or the result of `read_libsvm`
        A fitted scikit-learn SVM, alone or inside pipelines and wrappers; a LIBSVM model; or, with
        `data`, any other fitted classifier.
    strategy : {"auto", "conditional", "rtbe", "project", "zero", "mean", "retrain"}
        How to answer a row with holes. "auto" is the most accurate one that the source allows.
    loss : {"auto", "zero_one", "absolute", "squared"}
        The loss of equation 7. "auto" is "zero_one" for classifiers and "squared" otherwise.
    missing_values : number, str or mapping from column to one, optional
        What means missing besides NaN. It is compared before any scaling.
    groups : mapping from a name to columns, optional
        Columns that fail or are fetched together.
    data : (X, y), optional
        Rows to estimate biases, completions and risks on, in place of the support vectors. Their holes
        are mean-filled. The model keeps them, and so does a file saved from it.
    priors : sequence or mapping from label to share, optional
        The classes' real shares.
    false_positive_rate : float, optional
        A rate to hold under every mask, by moving the threshold. Needs two classes and `data`.
    dtype : {"float64", "float32"}
        The precision of the kernel.
    n_jobs : int
        Threads for a batch; -1 means one for each core.
    cache_bytes : int
        The most memory to spend on remembering masks.

    Returns
    -------
    AdaptedModel
    """
    if data is not None and not (isinstance(data, tuple | list) and len(data) == 2):
        raise TypeError(f"data must be a pair (X, y), not {type(data).__name__}.")
    parsed = _read_source(source, missing_values, data)
    inputs, classes = parsed.inputs, parsed.classes
    options = Options(
        strategy=BEST_STRATEGY if strategy == "auto" else strategy,
        loss=loss if loss != "auto" else "zero_one" if len(classes) else "squared",
        groups=settle_groups(groups, inputs),
        priors=settle_priors(priors, classes),
        false_positive_rate=false_positive_rate,
        dtype=np.dtype(dtype).name if dtype in (float, np.float32, np.float64) else dtype,
        n_jobs=1 if n_jobs is None else n_jobs,
        cache_bytes=cache_bytes,
    )
    if isinstance(parsed, Machine):
        # The command line hands a saved model's own Data back, when it changes that model's options.
        read = data if data is None or isinstance(data, Data) else _read_data(*data, parsed)
        return AdaptedModel(Predictor(Recipe(parsed, options, read)))
    from .wrapped import Wrapped

    assert data is not None
    features = _read_features(data[0], inputs)
    targets = _read_targets(data[1], len(features), classes).astype(np.intp)
    return AdaptedModel(Wrapped(parsed, options, features, targets))


def _read_source(source: Any, missing_values: Any, data: tuple[Any, Any] | None) -> Machine | Foreign:
    if isinstance(source, str | os.PathLike):
        from .sources.libsvm import read_libsvm

        source = read_libsvm(source)
    elif not isinstance(source, Machine):
        from .sources.foreign import read_any  # scikit-learn is slow to import

        source = read_any(source, None if data is None else data[0], missing_values)
    if isinstance(source, Machine):
        return replace(source, inputs=source.inputs.with_markers(missing_values))
    return cast("Foreign", source)


def _read_data(X: Any, y: Any, machine: Machine) -> Data:
    fallback = feature_means(machine.inputs, make_reference(machine, None, None))
    rows = mean_filled(_read_features(X, machine.inputs), fallback)
    if machine.scheme == "one_class":
        return Data(rows, np.zeros(len(rows)))
    return Data(rows, _read_targets(y, len(rows), machine.classes))


def _read_features(X: Any, inputs: Inputs) -> Floats:
    encoder = Encoder(inputs)
    features = encoder.features(Rows(X, inputs, encoder).numbers())
    if not len(features):
        raise ValueError("data has no rows.")
    if (abs(features) > 1e100).any():
        raise ValueError(
            "data holds a huge value. If such values mark missing data, pass them as missing_values."
        )
    return features


def _read_targets(y: Any, n_rows: int, classes: Array) -> Floats:
    """Class indices, or values where there are no classes."""
    targets = np.asarray(y)
    if targets.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"data has {n_rows} rows, but its y has the shape {targets.shape}.")
    if not len(classes):
        if targets.dtype.kind not in "fiub" or not np.isfinite(targets).all():
            raise ValueError("The y of data must be finite numbers for a regression model.")
        return targets.ravel().astype(float)
    labels = targets.ravel().tolist()
    index = {label: i for i, label in enumerate(classes.tolist())}
    seen = dict.fromkeys(labels)
    if unknown := [label for label in seen if label not in index]:
        raise ValueError(f"data has the labels {abridged(unknown)}, but the model knows {abridged(index)}.")
    if absent := [label for label in index if label not in seen]:
        raise ValueError(f"data has no row of the class {abridged(absent)}. It needs every class.")
    return np.array([index[label] for label in labels], float)
