"""The constants that the C code reads, for one model."""

from __future__ import annotations

from fractions import Fraction
from typing import cast

import numpy as np

from .._runtime.errors import Argument, InputError
from .._runtime.types import Floats
from ..inputs.schema import FEATURE_KINDS, Inputs
from ..predictor import Predictor
from ..risk.rates import RateLimit
from ..scorers._kernel import KERNELS, LEAST_VALUE, RELATIVE_ERROR
from ..scorers.head import LINKS, RULES
from ..scorers.machine import Machine
from ..strategies.reference import LOSSES, loss_unit
from .c_source import Source

CALIBRATIONS = ("sigmoid", "isotonic", "temperature")
FLOAT_ROUNDING = 2.5e-7  # of a score, as a share of the terms that sum to it


def declare(source: Source, predictor: Predictor) -> None:
    source.code(f"typedef {'float' if source.is_single else 'double'} model_real;")
    source.code(f"#define MODEL_MATH(function) function{'##f' if source.is_single else ''}")
    _inputs(source, predictor.inputs)
    _kernel(source, predictor.parts.machine)
    _decision(source, predictor)
    _reference(source, predictor)
    _rate_limit(source, predictor)
    _empty_row(source, predictor)


def labels_by_probability(machine: Machine) -> bool:
    return machine.rule.kind in ("likeliest", "probability_threshold")


def _choice(source: Source, group: str, chosen: str, choices: tuple[str, ...]) -> None:
    source.define(**{f"{group}_{choice.upper()}": choice == chosen for choice in choices})


def _inputs(source: Source, inputs: Inputs) -> None:
    columns, features = inputs.columns, inputs.features
    kinds = {feature.kind for feature in features}
    real = np.float32 if source.is_single else np.float64
    markers = [[] if column.is_text else sorted(column.numeric_markers(real)) for column in columns]
    codes = [column.codes for column in columns]
    allowed = [values if column.strict else [] for column, values in zip(columns, codes, strict=True)]
    has = {
        "HAS_MARKERS": any(markers),
        "HAS_ALLOWED": any(allowed),
        "HAS_CLIPS": any(feature.is_clipped for feature in features),
        "HAS_CURVES": bool(kinds & {"box_cox", "yeo_johnson"}),
        "HAS_TABLES": "table" in kinds,
        "HAS_TEXT": inputs.has_text,
        "HAS_NAMES": inputs.has_names,
    }
    source.code("\n/* From the caller's columns to the SVM's features. */")
    if inputs.learned.any():
        raise InputError(
            "The C export leaves no holes to the source. Pass ", Argument("learned_missing", False), "."
        )
    source.define(N_COLUMNS=len(columns), N_FEATURES=len(features), N_INDICATORS=inputs.indicators.sum())
    source.define(**has, **{f"KIND_{kind.upper()}": i for i, kind in enumerate(FEATURE_KINDS)})
    source.indices("feature_columns", inputs.feature_columns)
    source.indices("feature_kinds", [FEATURE_KINDS.index(feature.kind) for feature in features])
    fields = ["shift", "scale"]
    fields += ["low", "high"] if has["HAS_CLIPS"] else []
    fields += ["curve_shift", "curve_scale", "power"] if has["HAS_CURVES"] else []
    fields += ["other"] if has["HAS_TABLES"] else []
    for field in fields:
        source.reals(f"feature_{field}s", [getattr(feature, field) for feature in features])
    if has["HAS_MARKERS"]:
        source.reals("markers", source.starts("marker_starts", markers))
    if has["HAS_ALLOWED"]:
        source.reals("allowed", source.starts("allowed_starts", allowed))
    if has["HAS_TABLES"]:
        entries = source.starts("table_starts", (feature.table for feature in features))
        source.reals("table_keys", [key for key, _ in entries])
        source.reals("table_values", [value for _, value in entries])
    if has["HAS_TEXT"]:
        meanings = source.starts("text_starts", (list((c.meanings() or {}).items()) for c in columns))
        source.texts("texts", [text for text, _ in meanings])
        source.reals("text_codes", [code for _, code in meanings])
    if has["HAS_NAMES"]:
        source.texts("column_names", inputs.keys)
    for column, values in enumerate(codes):
        if source.is_single and len(set(np.array(values, np.float32))) < len(values):
            raise InputError(
                f"export_c cannot tell the categories of {inputs.describe(column)} apart in a float. Pass ",
                Argument("dtype", "float64"),
                ".",
            )


def _kernel(source: Source, machine: Machine) -> None:
    source.code("\n/* The SVM. */")
    _choice(source, "KERNEL", machine.kernel, KERNELS)
    dtype = "float32" if source.is_single else "float64"
    source.define(N_OUTPUTS=len(machine.biases))
    source.define(RELATIVE_ERROR=RELATIVE_ERROR[dtype], LEAST_VALUE=LEAST_VALUE[dtype])
    source.reals("biases", machine.biases)
    if machine.kernel == "linear":
        source.reals("normals", machine.linear_weights())
        return
    source.define(N_SEGMENTS=len(machine.segment_sizes), N_WEIGHTS=len(machine.weights))
    source.define(DEGREE=machine.degree, COEF0=float(machine.coef0))
    source.indices("segment_starts", [0, *np.cumsum(machine.segment_sizes)])
    source.indices("segment_outputs", machine.segment_outputs)
    source.reals("segment_gammas", machine.segment_gammas)
    source.reals("weights", machine.weights.T)
    source.reals("vectors", machine.support_vectors)


def _decision(source: Source, predictor: Predictor) -> None:
    machine = predictor.parts.machine
    rule, link, n = machine.rule, machine.link, machine.n_classes
    source.code("\n/* From scores to a label. */")
    source.define(N_CLASSES=n, IS_REGRESSION=predictor.labels is None)
    source.define(N_DECISIONS=n if machine.shows_votes and n > 2 else len(machine.biases))
    source.define(SHOWS_VOTES=machine.shows_votes, SIGN=machine.sign)
    source.define(POSITIVE=rule.positive, THRESHOLD=float(rule.threshold))
    _choice(source, "RULE", rule.kind, RULES)
    _choice(source, "LINK", link.kind if labels_by_probability(machine) else "default", LINKS)
    if predictor.labels is not None:
        source.texts("labels", map(str, predictor.labels.tolist()))
    if labels_by_probability(machine) and link.curves:
        source.reals("curve_x", source.starts("curve_starts", (x for x, _ in link.curves)))
        source.reals("curve_y", np.concatenate([y for _, y in link.curves]))
    elif labels_by_probability(machine):
        source.reals("link_slopes", link.slopes)
        source.reals("link_offsets", link.offsets)


def _reference(source: Source, predictor: Predictor) -> None:
    machine, reference, terms = predictor.parts.machine, predictor.parts.reference, predictor.parts.terms
    loss, n_outputs = predictor.options.loss, len(machine.biases)
    starts = np.searchsorted(terms.outputs, np.arange(n_outputs + 1))
    n_negatives = len(predictor.rate_limit.negatives) if predictor.rate_limit else 0
    source.code("\n/* The rows that biases and risks are estimated on, as terms of each output's loss. */")
    _choice(source, "LOSS", loss, LOSSES)
    source.define(N_ROWS=len(reference.rows), N_ITEMS=max(np.diff(starts).max(), n_negatives, 1))
    source.define(SAME_LOSS=1e-5 if source.is_single else 1e-12)
    source.define(LOSS_UNIT=loss_unit(terms, loss), FULL_LOSS=predictor.assessor.full_loss)
    source.indices("term_starts", starts)
    source.indices("term_rows", terms.rows)
    source.reals("term_totals", np.bincount(terms.outputs, terms.weights, n_outputs))
    source.reals("complete_losses", _complete_losses(predictor))
    source.reals("roundings", _roundings(source, predictor))
    source.reals("row_weights", reference.weights)
    if machine.n_classes:
        source.indices("output_classes", machine.output_classes[:, 0])
        source.indices("row_classes", reference.classes)
    else:
        source.reals("row_targets", terms.targets)
    if reference.is_support and machine.kernel != "linear":
        source.code("#define model_rows model_vectors")
    else:
        source.reals("rows", reference.rows)


def _rate_limit(source: Source, predictor: Predictor) -> None:
    rate_limit = predictor.rate_limit
    source.define(N_NEGATIVES=len(rate_limit.negatives) if rate_limit else 0)
    source.define(N_WATCHERS=len(rate_limit.indicators) if rate_limit else 0)
    if rate_limit:
        source.define(TOWARDS_POSITIVE=-1 if rate_limit.positive else 1)
        source.define(THRESHOLD_GAP=max(float(_roundings(source, predictor)[0]), 1e-12))
        source.define(ROUNDING=FLOAT_ROUNDING if source.is_single else 1e-12)
        source.indices("negatives", rate_limit.negatives)
        _negatives(source, rate_limit)


def _negatives(source: Source, limit: RateLimit) -> None:
    """The rate as a fraction, since a float could move a threshold by a row."""
    rate = Fraction(limit.rate).limit_denominator(10**9)
    source.define(RATE_NUMERATOR=rate.numerator, RATE_DENOMINATOR=rate.denominator)
    source.define(FEWEST_NEGATIVES=limit.fewest, NEGATIVES_HAVE_HOLES=bool(limit.holes.any()))
    if limit.holes.any():
        holes = source.starts("hole_starts", (np.flatnonzero(row).tolist() for row in limit.holes))
        source.indices("negatives_holes", holes)
    if limit.indicators:
        source.indices("watchers", [indicator.feature for indicator in limit.indicators])
        source.indices("watched", [indicator.watched for indicator in limit.indicators])
        source.reals("watcher_values", np.array([indicator[2:] for indicator in limit.indicators]))


def _empty_row(source: Source, predictor: Predictor) -> None:
    numbers = np.full((1, len(predictor.inputs.columns)), np.nan)
    features = predictor.encoder.features(numbers)
    present, parts = ~np.isnan(features[0]), predictor.parts
    biases = predictor.source.sign * cast("Floats", predictor.adapt_to(present))
    source.code("\n/* The answer to a row with nothing present. */")
    scores = parts.kernel.masked_sums(features[0], present) + biases
    source.reals("empty_scores", -abs(scores) if predictor.source.task == "one_class" else scores)
    source.define(EMPTY_CLASS=predictor.engine.answer(numbers, 0, bytearray(1))[0][0])
    source.define(EMPTY_RISK=float(predictor.assessor.harms(features, bytearray(1))[0, 1]))


def _complete_losses(predictor: Predictor) -> Floats:
    """Each output's summed loss on its terms, with every feature present."""
    terms, biases, loss = predictor.parts.terms, predictor.parts.machine.biases, predictor.options.loss
    scores = predictor.complete_scores + biases[terms.outputs]
    if loss == "zero_one":
        errors = (scores > 0) != (terms.targets > 0)
    else:
        errors = abs(scores - terms.targets) ** (2 if loss == "squared" else 1)
    return np.bincount(terms.outputs, terms.weights * errors, len(biases)).astype(float)


def _roundings(source: Source, predictor: Predictor) -> Floats:
    """Per output, the gap below which two scores are the same. Python keeps a linear kernel in double."""
    least = FLOAT_ROUNDING * predictor.parts.machine.score_bounds() if source.is_single else 0
    return np.maximum(predictor.parts.kernel.rounding, least)
