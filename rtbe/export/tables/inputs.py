"""What inputs.h.in reads: from the caller's columns to the model's features."""

from __future__ import annotations

import numpy as np

from ..._runtime.errors import Argument, InputError
from ...inputs.schema import FEATURE_KINDS, Feature, Inputs
from ..c_source import CSource

FAR_OFF = 64  # a shift of this many of its feature's units takes six of a float's 24 bits


def declare(c: CSource, inputs: Inputs) -> None:
    columns, features = inputs.columns, inputs.features
    c.code("\n/* From the caller's columns to the model's features. */")
    c.define(N_COLUMNS=len(columns), N_FEATURES=len(features), N_INDICATORS=inputs.always_present.sum())
    c.work(features=len(features))
    c.work("int", n_missing=())
    c.work("unsigned char", missing=len(features), is_empty=())
    _columns(c, inputs)
    _features(c, inputs)
    _scaling(c, features)
    c.define(HAS_SQUARES=bool(inputs.squares))
    if inputs.squares:
        c.reals("feature_squares", inputs.squares)


def _columns(c: CSource, inputs: Inputs) -> None:
    columns = inputs.columns
    markers = [[] if column.is_text else sorted(column.numeric_markers(c.dtype)) for column in columns]
    allowed = [column.codes if column.strict else [] for column in columns]
    c.define(HAS_MARKERS=any(markers), HAS_ALLOWED=any(allowed))
    c.define(HAS_TEXT=inputs.has_text, HAS_NAMES=inputs.has_names)
    if any(markers):
        c.reals("markers", c.starts("marker_starts", markers))
    if any(allowed):
        c.reals("allowed", c.starts("allowed_starts", allowed))
    if inputs.has_text:
        meanings = c.starts("text_starts", (list((column.meanings() or {}).items()) for column in columns))
        c.texts("texts", [text for text, _ in meanings])
        c.reals("text_codes", [code for _, code in meanings])
    if inputs.has_names:
        c.texts("column_names", inputs.keys)
    for i, column in enumerate(columns):
        if c.is_single and len(set(np.array(column.codes, np.float32))) < len(column.codes):
            raise InputError(
                f"export_c cannot tell the categories of {inputs.describe(i)} apart in a float. Pass ",
                Argument("dtype", "float64"),
                ".",
            )


def _features(c: CSource, inputs: Inputs) -> None:
    features, has_fills = inputs.features, inputs.learned.any()
    is_plain = all(feature.kind == "number" and feature.column == i for i, feature in enumerate(features))
    has_tables = any(feature.kind == "table" for feature in features)
    c.define(IS_PLAIN=is_plain, HAS_TABLES=has_tables, HAS_FILLS=has_fills)
    c.define(**{f"KIND_{kind.upper()}": i for i, kind in enumerate(FEATURE_KINDS)})
    if not is_plain:
        c.indices("feature_columns", inputs.feature_columns)
        c.indices("feature_kinds", [FEATURE_KINDS.index(feature.kind) for feature in features])
    if has_tables:
        entries = c.starts("table_starts", (feature.table for feature in features))
        c.reals("table_keys", [key for key, _ in entries])
        c.reals("table_values", [value for _, value in entries])
        c.reals("feature_others", [feature.other for feature in features])
    if has_fills:
        c.reals("feature_fills", np.where(inputs.learned, [feature.fill for feature in features], np.nan))


def _scaling(c: CSource, features: tuple[Feature, ...]) -> None:
    has_curves = any(feature.kind in ("box_cox", "yeo_johnson") for feature in features)
    has_scaling = has_curves or any((feature.shift, feature.scale) != (0, 1) for feature in features)
    has_clips = any(feature.is_clipped for feature in features)
    has_remainders = c.is_single and any(abs(f.shift * f.scale) > FAR_OFF for f in features)
    c.define(
        HAS_SCALING=has_scaling, HAS_CURVES=has_curves, HAS_CLIPS=has_clips, HAS_REMAINDERS=has_remainders
    )
    fields = ["shift", "scale"] * has_scaling + ["low", "high"] * has_clips
    for field in fields + ["curve_shift", "curve_scale", "power"] * has_curves:
        c.reals(f"feature_{field}s", [getattr(feature, field) for feature in features])
    if has_curves:
        c.reals("feature_limits", list(map(_limit, features)))
    if has_remainders:
        shifts = np.array([feature.shift for feature in features])
        with np.errstate(over="ignore"):  # such a shift is refused when it is spelled
            c.reals("feature_remainders", shifts - shifts.astype(np.float32))


def _limit(feature: Feature) -> float:
    """The value at which a power transform levels off, less the shift. 0 where no row comes near one."""
    power = feature.power - 2 if feature.kind == "yeo_johnson" and feature.power > 1 else feature.power
    return -1 / power - feature.shift if abs(power) > 1e-6 else 0.0
