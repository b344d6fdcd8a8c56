"""Pipeline steps that act on one column at a time, as changes to the features.

To handle another kind of step, write a function from the features before it to those after it, and
register it with `@handles`.
"""

from __future__ import annotations

import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import stats
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from ..inputs.schema import Column, Feature, is_missing
from . import private
from .refusals import Unsupported


@dataclass
class Trace:
    """What a walk through a source has learned so far."""

    columns: list[Column]
    found: list[str] = field(default_factory=list)
    bypassed: list[str] = field(default_factory=list)
    blanks: dict[int, Any] = field(default_factory=dict)  # what a column's imputer takes for a hole
    fills: dict[int, Any] = field(default_factory=dict)  # and what it puts there, if that is no number
    learned: set[int] = field(default_factory=set)  # the columns whose holes the model may tell from values
    follows_mixing: ClassVar[bool] = False  # graph.py has a trace that does

    def note_extents(self, features: Features, *extents: Any) -> None:
        """A scaler's word on each feature's lowest, middle and highest value and its spread; NaN for none."""


Features = list[Feature]
Handler = Callable[[Any, Features, Any], Features]
HANDLERS: dict[str, Handler] = {}  # by package and class, so that nothing need be imported to know it
BYPASSING: set[Handler] = set()
MIXING: set[Handler] = set()


def handles(*kinds: type | str, bypasses: bool = False) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update({kind if isinstance(kind, str) else _name(kind): handler for kind in kinds})
        BYPASSING.update([handler] * bypasses)
        return handler

    return register


def mixes(*names: str) -> Callable[[Handler], Handler]:
    """As `handles`, for those of scikit-learn's steps whose handler needs a Graph."""

    def register(handler: Handler) -> Handler:
        MIXING.add(handler)
        return handles(*(f"sklearn.{name}" for name in names))(handler)

    return register


def follow(step: Any, features: Features, trace: Trace) -> Features:
    """The features after a fitted step."""
    if step is None or isinstance(step, str):
        return [] if step == "drop" else features
    name, handler = type(step).__name__, _handler(step)
    if handler is None and is_sampler(step):
        trace.bypassed.append(name)
        return features
    if handler is None or (handler in MIXING and not trace.follows_mixing):
        raise Unsupported(
            f"The step {name} acts on features in a way that rtbe does not know",
            "Fit the model without it, or adapt the steps after it and transform the rows yourself",
        )
    if handler in BYPASSING:
        trace.bypassed.append(name)
    elif handler not in (_pipeline, _frozen, _function):
        trace.found.append(name)
    return handler(step, features, trace)


def gives_sparse(step: Any, takes_sparse: bool) -> bool:
    """Whether a fitted step's rows are sparse."""
    if isinstance(step, Pipeline):
        for _, inner in step.steps:
            takes_sparse = gives_sparse(inner, takes_sparse)
        return takes_sparse
    if isinstance(step, FeatureUnion):
        return any(gives_sparse(branch, takes_sparse) for _, branch in step.transformer_list)
    keeps = takes_sparse and not hasattr(step, "components_")
    return bool(getattr(step, "sparse_output_", getattr(step, "sparse_output", keeps)))


def is_sampler(step: Any) -> bool:
    """One of imbalanced-learn's, which acts only in training."""
    return hasattr(step, "fit_resample") and not hasattr(step, "transform")


def is_a(part: Any, *names: str) -> bool:
    """Whether it is one of scikit-learn's classes of these names, or derives from one."""
    return any(_name(kind) == f"sklearn.{name}" for kind in type(part).__mro__ for name in names)


def _name(kind: type) -> str:
    return f"{kind.__module__.partition('.')[0]}.{kind.__name__}"


def is_stock(part: Any) -> bool:
    """Whether its class is scikit-learn's own."""
    return type(part).__module__.startswith("sklearn.")


def objects_in(value: Any, seen: set[int] | None = None) -> Iterator[Any]:
    """An estimator, and every one inside it."""
    seen = set() if seen is None else seen
    if isinstance(value, list | tuple):
        for item in value:
            yield from objects_in(item, seen)
    elif (is_stock(value) or hasattr(value, "fit")) and hasattr(value, "__dict__") and id(value) not in seen:
        seen.add(id(value))
        yield value
        yield from objects_in(list(vars(value).values()), seen)


def _handler(step: Any) -> Handler | None:
    """A subclass that keeps its parent's transform acts as its parent does."""
    for kind in type(step).__mro__:
        if _name(kind) in HANDLERS:
            return HANDLERS[_name(kind)]
        if "transform" in vars(kind) and not kind.__module__.startswith("sklearn."):
            break
    return None


@handles(Pipeline, "imblearn.Pipeline")
def _pipeline(step: Any, features: Features, trace: Trace) -> Features:
    for _, inner in step.steps:
        features = follow(inner, features, trace)
    return features


@handles(FrozenEstimator)
def _frozen(step: Any, features: Features, trace: Trace) -> Features:
    return follow(step.estimator, features, trace)


@handles(ColumnTransformer, FeatureUnion)
def _branches(step: Any, features: Features, trace: Trace) -> Features:
    after: Features = []
    is_union = isinstance(step, FeatureUnion)
    for name, branch, *_ in step.transformer_list if is_union else step.transformers_:
        chosen = features if is_union else [features[i] for i in private.branch_columns(step, name)]
        weight = (step.transformer_weights or {}).get(name, 1)
        if weight <= 0:
            raise Unsupported(f"The branch {name!r} has a weight that is not positive", "Drop it instead")
        if chosen:  # a branch with no columns is never fitted
            after += rescale(follow(branch, chosen, trace), 0, weight)
    return after


@handles(SelectorMixin)
def _selector(step: Any, features: Features, trace: Trace) -> Features:
    return [features[i] for i in step.get_support(indices=True)]


def _constant(feature: Feature, value: float) -> Feature:
    return Feature(feature.column, "table", other=value, fill=value if feature.has_fill else math.nan)


def _is_empty(feature: Feature) -> bool:
    return feature.kind == "table" and not feature.table and math.isnan(feature.other)


def rescale(features: Features, shift: Any, scale: Any) -> Features:
    shifts, scales = (np.broadcast_to(part, len(features)).astype(float).tolist() for part in (shift, scale))
    return [
        # A column that was empty in training has no scaling, so it comes out empty whatever it holds.
        feature.rescaled(shift, scale) if math.isfinite(shift * scale) else _constant(feature, math.nan)
        for feature, shift, scale in zip(features, shifts, scales, strict=True)
    ]


@handles(preprocessing.StandardScaler)
def _standard(step: Any, features: Features, trace: Trace) -> Features:
    for name, values in (("mean", step.mean_), ("variance", step.var_)):
        if values is not None:
            features = [
                f._replace(**{name: value}) for f, value in zip(features, values.tolist(), strict=True)
            ]
    return rescale(features, step.mean_ if step.with_mean else 0, 1 / step.scale_ if step.with_std else 1)


@handles(preprocessing.RobustScaler)
def _robust(step: Any, features: Features, trace: Trace) -> Features:
    low, high = stats.norm.ppf(np.divide(step.quantile_range, 100))
    spread = step.scale_ / (1 if step.unit_variance else high - low) if step.with_scaling else math.nan
    if step.with_centering:
        trace.note_extents(features, math.nan, step.center_, math.nan, spread)
    shift = step.center_ if step.with_centering else 0
    return rescale(features, shift, 1 / step.scale_.astype(float) if step.with_scaling else 1)


@handles(preprocessing.MinMaxScaler)
def _min_max(step: Any, features: Features, trace: Trace) -> Features:
    trace.note_extents(features, step.data_min_, math.nan, step.data_max_, math.nan)
    features = rescale(features, -step.min_.astype(float) / step.scale_, step.scale_)
    low, high = map(float, step.feature_range)
    return [feature.clipped(low, high) for feature in features] if step.clip else features


@handles(preprocessing.MaxAbsScaler)
def _max_abs(step: Any, features: Features, trace: Trace) -> Features:
    features = rescale(features, 0, 1 / step.scale_.astype(float))
    return [feature.clipped(-1.0, 1.0) for feature in features] if getattr(step, "clip", False) else features


def _bent(step: Any, feature: Feature, kind: str, power: float) -> Feature:
    if not feature.is_affine:
        raise Unsupported(
            f"The step {type(step).__name__} follows a step that clips, encodes or bends its column",
            "Put it first, or after plain scalers only",
        )
    bent = Feature(feature.column, kind, curve_shift=feature.shift, curve_scale=feature.scale, power=power)
    curve = stats.boxcox if kind == "box_cox" else stats.yeojohnson
    if math.isfinite(feature.fill) and (feature.fill > 0 or kind != "box_cox"):
        return bent._replace(fill=float(curve(np.array([feature.fill]), power)[0]))
    return bent


@handles(preprocessing.PowerTransformer)
def _power(step: Any, features: Features, trace: Trace) -> Features:
    kind = step.method.replace("-", "_")
    features = [
        _bent(step, f, kind, power) for f, power in zip(features, step.lambdas_.tolist(), strict=True)
    ]
    return _standard(private.power_scaler(step), features, trace) if step.standardize else features


@handles(preprocessing.FunctionTransformer)
def _function(step: Any, features: Features, trace: Trace) -> Features:
    if step.func is None:  # "passthrough", once fitted
        return features
    if step.func is np.ravel and len(features) == 1 and not step.kw_args:  # as a vectoriser takes its column
        return features
    name = getattr(step.func, "__name__", "function")
    if step.func not in (np.log, np.log1p) or step.kw_args:
        raise Unsupported(
            f"The step FunctionTransformer({name}) runs code that rtbe cannot look into",
            "Apply the function to the rows yourself, and adapt the steps after it",
        )
    trace.found.append(name)
    features = rescale(features, -1, 1) if step.func is np.log1p else features
    return [_bent(step, feature, "box_cox", 0.0) for feature in features]


def is_untouched(feature: Feature) -> bool:
    return feature.is_affine and feature.shift == 0 and feature.scale == 1


def _honour_marker(step: Any, features: Features, trace: Trace) -> Features:
    """Make the step's own `missing_values` a hole."""
    marker, marked = step.missing_values, []
    if is_missing(marker):
        return features
    for feature in features:
        if is_untouched(feature):
            trace.columns[feature.column] = trace.columns[feature.column].with_marker(marker)
            trace.blanks[feature.column] = marker
        elif feature.kind == "table" and (feature.shift, feature.scale) == (0, 1):
            table = tuple((key, math.nan if value == marker else value) for key, value in feature.table)
            feature = feature._replace(
                table=table, other=math.nan if feature.other == marker else feature.other
            )
        else:
            raise Unsupported(
                f"The step {type(step).__name__} looks for missing_values={marker!r} after scaling",
                "Put it before the scaler",
            )
        marked.append(feature)
    return marked


def _indicators(indicator: Any, features: Features) -> Features:
    chosen = [features[i] for i in indicator.features_]
    return [_constant(f, 1.0) if _is_empty(f) else Feature(f.column, "indicator") for f in chosen]


@handles(MissingIndicator)
def _indicator(step: Any, features: Features, trace: Trace) -> Features:
    marker = step.missing_values
    if is_missing(marker) or isinstance(marker, str) or not all(map(is_untouched, features)):
        return _indicators(step, _honour_marker(step, features, trace))
    # Another branch may take the same number as a value, so only an imputer makes it a hole.
    return [Feature(features[i].column, "table", table=((float(marker), 1.0),)) for i in step.features_]


def with_indicators(features: Features, trace: Trace) -> Features:
    """A feature that flags a number is an indicator, once it is known that the number marks a hole."""

    if not trace.blanks:
        return features

    def flags_a_hole(f: Feature) -> bool:
        return f.kind == "table" and not f.other and f.table == ((trace.blanks.get(f.column), 1.0),)

    return [f._replace(kind="indicator", table=()) if flags_a_hole(f) else f for f in features]


@handles(SimpleImputer, KNNImputer, "sklearn.IterativeImputer", bypasses=True)
def _imputer(step: Any, features: Features, trace: Trace) -> Features:
    """Bypassed, so that the holes reach the model. It still drops the columns that were empty in training."""
    features = _honour_marker(step, features, trace)
    if isinstance(step, SimpleImputer):
        kept = [value == value for value in step.statistics_]
        features = [
            filled(f, v, step.strategy == "constant", trace)
            for f, v in zip(features, step.statistics_.tolist(), strict=True)
        ]
    else:
        kept = private.imputer_saw_values(step)
    if not step.keep_empty_features:
        after = [feature for feature, keep in zip(features, kept, strict=True) if keep]
    elif isinstance(step, KNNImputer):  # which writes 0 over such a column, whatever it holds
        after = [f if keep else _constant(f, 0.0) for f, keep in zip(features, kept, strict=True)]
    else:
        fills = getattr(step, "initial_imputer_", step).statistics_.tolist()
        after = [_constant(f, float(v)) if _is_empty(f) else f for f, v in zip(features, fills, strict=True)]
    return after + (_indicators(step.indicator_, features) if step.add_indicator else [])


def filled(feature: Feature, value: Any, is_telling: bool, trace: Trace) -> Feature:
    """The first imputer that a hole meets fills it. `is_telling`: with a value that gives the hole away."""
    if feature.has_fill or is_missing(value):
        return feature
    if is_telling:
        trace.learned.add(feature.column)
    if isinstance(value, int | float):
        return feature._replace(fill=float(value))
    trace.fills.setdefault(feature.column, value)
    return feature


@handles(preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder, preprocessing.TargetEncoder)
def _encoder(step: Any, features: Features, trace: Trace) -> Features:
    """Ask the encoder itself what each category and an unknown one become: that covers all its options."""
    if isinstance(step, preprocessing.OneHotEncoder):
        widths = private.encoder_widths(step)
    else:
        widths = [len(step.get_feature_names_out()) // len(features)] * len(features)
    after: Features = []
    for i, feature in enumerate(features):
        categories = [value for value in step.categories_[i].tolist() if not is_missing(value)]
        probe = partial(_probe, step, i, slice(sum(widths[:i]), sum(widths[: i + 1])))
        if not categories:  # the column was empty in training
            is_strict = getattr(step, "handle_unknown", None) == "error"
            values = [math.nan] * widths[i] if is_strict else probe([0.0])[0].tolist()
            after += [_constant(feature, value) for value in values]
        elif feature.kind == "indicator" and len(categories) == 2:
            after += [_flag(feature.column, *values) for values in probe(categories).T.tolist()]
        else:
            tables = _tables(
                _categorical(step, feature, categories, trace), feature.column, categories, probe
            )
            fills = _encoded_hole(feature, step.categories_[i].tolist(), probe, trace) or [math.nan] * len(
                tables
            )
            after += [table._replace(fill=fill) for table, fill in zip(tables, fills, strict=True)]
    return after


def _encoded_hole(
    feature: Feature, categories: list[Any], probe: Callable[[list[Any]], Any], trace: Trace
) -> list[float] | None:
    """What the encoder makes of a hole, if it met any in training: of an imputer's fill, or of NaN itself."""
    fill = feature.fill if feature.has_fill else trace.fills.get(feature.column, math.nan)
    met = [value for value in categories if value == fill or (is_missing(fill) and is_missing(value))]
    if not met:
        trace.learned.discard(feature.column)
        return None
    fills: list[float] = probe(met[-1:])[0].tolist()
    if is_missing(fill) and not np.isnan(fills).any():
        trace.learned.add(feature.column)
    return fills


def _flag(position: int, if_present: float, if_missing: float) -> Feature:
    if if_present == if_missing:
        return Feature(position, "indicator", low=if_present, high=if_present)
    step = if_missing - if_present
    return Feature(position, "indicator", shift=-if_present / step, scale=step)


def _tables(
    column: Column, position: int, categories: list[Any], probe: Callable[[list[Any]], Any]
) -> Features:
    """The features of one encoded column, each as a usual value and a table of exceptions."""
    keys = range(len(categories)) if column.is_text else categories
    unknown = "?" + max(categories, key=len) if column.is_text else 2 * max(map(abs, [1, *categories])) + 1
    features = []
    for values in probe(categories if column.strict else [*categories, unknown]).T.tolist():
        other = Counter(values).most_common(1)[0][0] if column.strict else values[-1]
        table = tuple((float(key), value) for key, value in zip(keys, values, strict=False) if value != other)
        features.append(Feature(position, "table", table=table, other=other))
    return features


def _categorical(step: Any, feature: Feature, categories: list[Any], trace: Trace) -> Column:
    """Give the feature's column these categories, and return it."""
    name, column = type(step).__name__, trace.columns[feature.column]
    if not is_untouched(feature):
        raise Unsupported(
            f"The step {name} encodes a feature that an earlier step made or changed",
            "Give the encoder the user's own columns",
        )
    if all(isinstance(value, str) for value in categories):
        values: tuple[Any, ...] = tuple(map(str, categories))
    elif all(isinstance(value, int | float | np.integer | np.floating | np.bool_) for value in categories):
        values = tuple(map(float, categories))
        if any(abs(value) >= 2**53 and isinstance(value, int | np.integer) for value in categories):
            raise Unsupported(
                f"The step {name} has categories past 2^53, which float64 cannot tell apart",
                "Convert them to text",
            )
    else:
        raise Unsupported(f"The step {name} has categories that are neither text nor numbers", "Convert them")
    if column.categories not in ((), values):
        raise Unsupported("Two encoders give one column different categories", "Give both the same ones")
    strict = column.strict or getattr(step, "handle_unknown", None) == "error"
    trace.columns[feature.column] = column._replace(categories=values, strict=strict)
    return trace.columns[feature.column]


def _probe(encoder: Any, position: int, outputs: slice, values: list[Any]) -> Any:
    """The encoder's `outputs` when its column `position` takes each of the values."""
    table = np.empty((len(values), len(encoder.categories_)), object)
    table[:] = [categories[0] for categories in encoder.categories_]
    table[:, position] = values
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about feature names and unknown categories
        encoded = encoder.transform(table)
    if hasattr(encoded, "tocsr"):
        return encoded.tocsr()[:, outputs].toarray().astype(float)
    return np.asarray(encoded, float)[:, outputs]
