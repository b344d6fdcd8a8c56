"""What rules.h.in reads, with mixture.h.in or donors.h.in: the strategies that complete a row."""

from __future__ import annotations

import numpy as np

from ..._runtime.types import Floats
from ...completion import measures, mixture, warp
from ...completion.method import Fitted
from ...predictor import Predictor
from ...scorers.calculus import FOR_HISTOGRAMS
from ...scorers.sparse import SparseRows
from ..c_source import CSource
from ..factors import has_plain_axes, rank_of, turned

DRAW_KINDS = ("NUMBER", "DISCRETE", "ONE_HOT", "AT_MOST_ONE_HOT", "IN_BLOCK")


def declare(c: CSource, predictor: Predictor) -> list[str]:
    """Returns the templates that read it."""
    parts, source, machine = predictor.parts, predictor.source, predictor.source.machine
    fitted, n_features, n_classes = parts.fitted, len(source.inputs.features), source.n_classes
    n_draws, is_one_class = int(fitted["n_draws"]), source.task == "one_class"
    is_histogram = machine and machine.kernel in FOR_HISTOGRAMS and (machine.support_vectors >= 0).all()
    c.code("\n/* How a row's holes are filled, and how its completions' scores become an answer. */")
    c.define(NEVER_NEGATIVE=bool(is_histogram), N_DRAWS=n_draws, HAS_DOUBT=not is_one_class)
    c.define(N_TRIED=len(fitted["drops"]) if is_one_class else 0)
    c.define(N_REPEATED=len(fitted["repeated"]) if is_one_class else 0)
    c.define(DRAWS_KNOW_CLASSES=parts.completer.n_classes == n_classes)
    c.reals("log_priors", np.log(parts.priors))
    c.work(completion=n_features, log_likelihoods=n_classes, margins=n_classes)
    if n_draws:
        c.work(drawn=source.n_outputs, excess=n_classes, draw_means=n_classes, draw_variances=n_classes)
    if is_one_class:
        c.indices("tried_masks", np.packbits(fitted["tried_masks"] > 0, axis=1, bitorder="little"))
        c.reals("overlaps", measures.INTERACTION * fitted["hole_weights"])
        c.reals("drops", fitted["drops"])
        if len(fitted["repeated"]):
            c.reals("repeated", fitted["repeated"])
        c.work(drop=())
    else:
        weights = fitted["weights"][int(predictor.options.strategy == "conditional")]
        c.record("weights", "rule", *c.capped(weights).tolist())
        c.reals("drift", fitted["drift"])
    if source.is_sparse:
        donors = parts.completer.draws(np.full((1, n_features), np.nan), parts.completer.n_draws)[0]
        c.define(N_DONORS=len(donors))
        c.table("donors", SparseRows.of(donors))
        return ["donors", "rules"]
    fitted = turned(fitted)
    _mixture(c, fitted)
    if n_draws:
        _draws(c, fitted, n_draws)
    if not is_one_class:
        _doubt(c, fitted)
    return ["mixture", "rules"]


def _in_use(values: Floats, fitted: Fitted) -> Floats:
    """The factors' columns, last first: the L of mixture.h.in then gives the same draws as Python's root."""
    return values[..., rank_of(fitted) - 1 :: -1]


def _mixture(c: CSource, fitted: Fitted) -> None:
    n, rank, n_components = len(fitted["means"]), rank_of(fitted), len(fitted["centres"])
    c.define(N_FAMILIES=n, RANK=rank, N_KNOTS=warp.KNOTS, FREEDOM=mixture.FREEDOM)
    c.define(WIDTH=float(fitted["width"]), SHARPNESS=float(fitted["sharpness"]))
    c.define(LEAST_ODDS=mixture.LEAST_ODDS, **{f"DRAW_{kind}": getattr(warp, kind) for kind in DRAW_KINDS})
    has_blocks = (fitted["kinds"] >= warp.ONE_HOT).any()
    c.define(HAS_BLOCKS=has_blocks, DRAWS_BLOCKS=has_blocks and fitted["n_draws"] > 0)
    c.indices("draw_kinds", fitted["kinds"])
    c.indices("family_starts", [0, *np.cumsum(fitted["counts"])])
    for name in "knots", "warped_knots", "means", "masses":
        c.reals(name, fitted[name])
    c.reals("precisions", 1 / fitted["noise"])
    c.table("factors", _in_use(fitted["factors"], fitted).reshape(-1, rank))
    c.table("centres", _in_use(fitted["centres"], fitted))
    c.work(tempering=(), roots=(n, rank * (rank + 1) // 2), latents=(n, rank), point=rank)
    c.work(four=(rank, 4))
    c.work(offsets=n_components, weights=n_components, log_scales=n, totals=n, log_likelihoods=n, shares=n)


def _draws(c: CSource, fitted: Fitted, n_draws: int) -> None:
    of_factors, of_features = np.split(fitted["normals"][:n_draws], [fitted["centres"].shape[1]], axis=1)
    c.reals("normals", np.c_[np.sqrt(fitted["width"]) * _in_use(of_factors, fitted), of_features])
    c.reals("residuals", fitted["residuals"])
    has_cuts = (fitted["kinds"] != warp.NUMBER).any()
    c.define(HAS_CUTS=has_cuts)
    if has_cuts:
        c.reals("cuts", fitted["cuts"])
    c.work(jitter=rank_of(fitted))


def _doubt(c: CSource, fitted: Fitted) -> None:
    """Axis i starts at factor i. Those that are lost in the rounding of the others are left out."""
    factors, axes = _in_use(fitted["factors"], fitted), _in_use(fitted["score_axes"], fitted)
    (n, _, rank), is_plain = factors.shape, has_plain_axes(fitted)
    axes = axes[:, rank - 1 :: -1] if is_plain else np.linalg.qr(axes).R
    squares = np.square(axes).sum(axis=2)
    counts = squares > np.finfo(c.dtype).eps * squares.sum(axis=1, keepdims=True)
    axes = axes[:, : np.flatnonzero(counts.any(axis=0)).max(initial=0) + 1]
    information = np.eye(rank) + factors.mT / fitted["noise"][:, np.newaxis] @ factors
    settled = (axes.mT * np.linalg.solve(information, axes.mT)).sum(axis=(1, 2))
    width = 1 if is_plain else rank
    lines = [np.roll(axis, -i)[:width] for own in axes for i, axis in enumerate(own)]
    c.define(N_AXES=axes.shape[1], AXIS_WIDTH=width)
    c.reals("score_axes", lines)
    c.reals("score_residuals", fitted["score_residuals"])
    c.reals("settled_variances", settled)
    c.reals("whole_variances", fitted["score_residuals"].sum(axis=1) + squares.sum(axis=1) - settled)
    if not fitted["n_draws"]:
        c.reals("steepness", fitted["steepness"])
    c.work(score_variances=n)
