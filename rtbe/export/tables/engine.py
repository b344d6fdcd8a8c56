"""What engine.h.in, bias.h.in and calibration.h.in read: what each mask is judged by."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from ..._runtime.types import Floats, Indices
from ...bias.sample import LOSSES, loss_unit
from ...predictor import Predictor
from ...risk import anchors, calibration
from ...risk.held_out import labels_and_probabilities, leaders
from ...risk.rates import Indicator, RateLimit, indicators
from ...risk.stored import StoredMasks
from ...scorers.sparse import SparseRows
from ..c_source import CSource

FLOAT_ROUNDING = 2.5e-7  # of a score, as a share of the terms that sum to it
NEGATIVE_BITS = 16  # at least, for the rows that set a threshold
SMALL_GAP = 1e-6  # as in _core.pyx


def declare(c: CSource, predictor: Predictor) -> None:
    c.code("\n/* The rows that a mask's harm is measured on. */")
    c.work(std=(), threshold=(), mask_risk=(), mask_std=(), trial=len(predictor.inputs.features))
    c.work("int", n_lacking=())
    c.work("unsigned char", is_adapted=(), is_assessed=())
    _reference(c, predictor, predictor.assessed_rows())
    c.define(N_NEGATIVES=len(predictor.rate_limit.negatives) if predictor.rate_limit else 0)
    if predictor.rate_limit:
        _negatives(c, predictor, predictor.rate_limit)
    c.define(N_STORED=len(stored.masks) if (stored := predictor.recipe.stored) else 0)
    if stored:
        _stored(c, predictor, stored)
    _caution(c, predictor)
    _empty_row(c, predictor)
    c.define(N_ANCHORS=len(predictor.recipe.calibrated.get("anchors", ())))
    if c.defined["N_ANCHORS"]:
        _calibration(c, predictor)


def declare_bias(c: CSource, predictor: Predictor) -> list[str]:
    """Returns the templates that read it."""
    terms, n_outputs = predictor.parts.terms, predictor.source.n_outputs
    c.work(biases=n_outputs, sharpness=n_outputs, blunted=n_outputs)
    c.work("unsigned char", is_sharpened=())
    if predictor.recipe.stored:
        return ["bias"]
    starts = np.searchsorted(terms.outputs, np.arange(n_outputs + 1))
    c.code("\n/* The terms of each output's loss, which its bias is estimated on. */")
    c.indices("term_starts", starts)
    c.indices("term_rows", terms.rows)
    c.reals("term_totals", np.bincount(terms.outputs, terms.weights, n_outputs))
    c.reals("complete_losses", _complete_losses(predictor))
    c.reals("roundings", _roundings(c, predictor))
    c.work("model_item", items=int(np.diff(starts).max()))
    return ["bias"]


def _reference(c: CSource, predictor: Predictor, rows: Indices) -> None:
    parts, source, loss = predictor.parts, predictor.source, predictor.options.loss
    reference, terms, machine = parts.sample, parts.terms, source.machine
    c.define(**{f"LOSS_{name.upper()}": name == loss for name in LOSSES})
    c.define(N_ROWS=len(rows), SAME_LOSS=1e-5 if c.is_single else 1e-12)
    c.define(LOSS_UNIT=loss_unit(terms, loss), FULL_LOSS=predictor.assessor.full_loss)
    if machine and reference.is_support and machine.kernel != "linear":
        c.code("#define model_rows model_svm_vectors")
        c.indices("row_places", rows)
    else:
        own = SparseRows.of(reference.rows[rows]) if source.is_sparse else reference.rows[rows]
        c.table("rows", own, NEGATIVE_BITS if predictor.rate_limit else 0)
        c.indices("row_places", np.arange(len(rows)))
    c.reals("row_weights", reference.weights[rows])

    std_is_of_mask = source.task == "regression" and not predictor.engine.strategy.gives_std
    c.define(STD_IS_OF_MASK=std_is_of_mask)
    if std_is_of_mask:
        c.reals("row_values", parts.complete_values[rows])
    if not source.n_classes:
        c.reals("row_targets", terms.targets[rows])
        return
    c.indices("output_classes", source.output_classes[:, 0])
    c.indices("row_classes", reference.classes[rows])
    if loss != "zero_one":
        order = np.argsort(terms.rows, kind="stable")
        by_row = np.split(terms.outputs[order], terms.rows[order].searchsorted(range(1, len(reference.rows))))
        c.indices("judged_outputs", c.starts("judged_starts", (by_row[row].tolist() for row in rows)))


def _negatives(c: CSource, predictor: Predictor, limit: RateLimit) -> None:
    rate = Fraction(limit.rate).limit_denominator(10**9)  # a float could move a threshold by a row
    gap, rows = max(float(_roundings(c, predictor)[0]), 1e-12), limit.rows[limit.negatives]
    c.code("\n/* The rows that hold the false-positive rate. */")
    c.define(RATE_NUMERATOR=rate.numerator, RATE_DENOMINATOR=rate.denominator)
    c.define(TOWARDS_POSITIVE=-1 if limit.positive else 1, ROUNDING=FLOAT_ROUNDING if c.is_single else 1e-12)
    c.define(THRESHOLD_GAP=gap, GAP_IS_LOOSE=gap > SMALL_GAP and predictor.source.machine is not None)
    c.define(N_UNSEEN=limit.n_unseen, FEWEST_NEGATIVES=limit.fewest)
    c.define(NEGATIVES_HAVE_HOLES=limit.holes.any())
    c.work("model_item", items=len(rows))
    if np.array_equal(predictor.assessed_rows(), np.arange(len(limit.rows))):
        c.code("#define model_negatives model_rows")
        c.indices("negative_places", limit.negatives)
    else:
        c.table("negatives", SparseRows.of(rows) if predictor.source.is_sparse else rows, NEGATIVE_BITS)
        c.indices("negative_places", np.arange(len(rows)))
    if limit.holes.any():
        holes = c.starts("hole_starts", (np.flatnonzero(row).tolist() for row in limit.holes))
        c.indices("negatives_holes", holes)
    _watchers(c, limit.indicators)


def _stored(c: CSource, predictor: Predictor, stored: StoredMasks) -> None:
    c.code("\n/* The masks that rows are answered under, and what was set on the data under each. */")
    c.define(MASK_BYTES=stored.masks.shape[1])
    c.indices("stored_masks", stored.masks, 1)
    c.reals("stored_thresholds", stored.thresholds)
    if stored.states.size:
        c.reals("stored_states", stored.states)
    c.work("unsigned char", lacks=stored.masks.shape[1])
    c.work("int", place=())
    _watchers(c, indicators(predictor.encoded(predictor.inputs)))


def _watchers(c: CSource, watchers: list[Indicator]) -> None:
    c.define(N_WATCHERS=len(watchers))
    if watchers:
        c.indices("watchers", [indicator.feature for indicator in watchers])
        c.indices("watched", [indicator.watched for indicator in watchers])
        c.reals("watcher_values", [indicator[2:] for indicator in watchers])


def _caution(c: CSource, predictor: Predictor) -> None:
    parts, n_classes = predictor.parts, predictor.source.n_classes
    extent = parts.extent if n_classes else None
    c.code("\n/* What a risk covers beyond the strategy's own doubt. */")
    c.define(N_READINGS=predictor.n_readings, HAS_EXTENT=extent is not None)
    if n_classes:
        c.reals("shares", parts.shares)
    if extent is not None:
        c.reals("extent", [extent[0], c.capped(extent[1])])


def _empty_row(c: CSource, predictor: Predictor) -> None:
    numbers, stop = np.full((1, len(predictor.inputs.columns)), np.nan), bytearray(1)
    features = predictor.encoder.features(numbers)
    labels, decisions, _, _ = predictor.engine.answer(numbers, 0, stop, decisions=True)
    c.code("\n/* The answer to a row with nothing present. */")
    c.reals("empty_decisions", decisions[0])
    c.define(EMPTY_CLASS=labels[0], EMPTY_DOUBT=float(predictor.answer_chunk(numbers, 0, stop)[1][0]))
    c.define(EMPTY_MASK_RISK=float(predictor.assessor.harms(features, stop)[0, 1]))
    has_features = predictor.source.task == "one_class" and predictor.inputs.always_present.any()
    c.define(HAS_EMPTY_FEATURES=has_features)
    if has_features:
        c.reals("empty_features", features[0])


def _calibration(c: CSource, predictor: Predictor) -> None:
    arrays, n_classes = predictor.recipe.calibrated, predictor.source.n_classes
    columns, n = leaders(predictor.inputs), calibration.N_SHARED + n_classes
    c.code("\n/* The risk's correction under each of a few masks, the anchors. */")
    c.define(N_SHARED=calibration.N_SHARED, N_PARAMETERS=n, FLOOR=calibration.FLOOR)
    c.define(N_USED=len(columns), MISMATCH=anchors.MISMATCH, NEAREST=anchors.NEAREST)
    c.indices("used_columns", columns)
    if predictor.recipe.stored:
        c.indices(
            "covers", np.packbits(predictor.recipe.stored.holes(columns, predictor.inputs), 1, "little")
        )
    c.reals("column_worth", arrays["worth"])
    c.indices("anchors", np.packbits(arrays["anchors"], axis=1, bitorder="little"))
    c.reals("anchor_parameters", arrays["parameters"])
    nothing = np.full((1, len(predictor.inputs.columns)), np.nan)
    c.reals("empty_probabilities", labels_and_probabilities(predictor.engine, nothing)[1][0])
    c.work(logs=n_classes + 1, corrected=n_classes, parameters=n)
    c.work("unsigned char", hidden=len(columns), is_corrected=())


def _complete_losses(predictor: Predictor) -> Floats:
    """Each output's summed loss on its terms, with every feature present."""
    terms, biases, loss = predictor.parts.terms, predictor.parts.machine.biases, predictor.options.loss
    scores = predictor.complete_scores + biases[terms.outputs]
    if loss == "zero_one":
        errors = (scores > 0) != (terms.targets > 0)
    else:
        errors = abs(scores - terms.targets) ** (2 if loss == "squared" else 1)
    return np.bincount(terms.outputs, terms.weights * errors, len(biases)).astype(float)


def _roundings(c: CSource, predictor: Predictor) -> Floats:
    """Per output, the gap below which two scores are the same. Python keeps linear models in double."""
    least = FLOAT_ROUNDING * predictor.source.score_bounds() if c.is_single else 0
    return np.maximum(predictor.parts.scorer.rounding, least)
