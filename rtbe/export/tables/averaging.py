"""What averaging.h.in reads, with mixture.h.in or donors.h.in: the strategies that complete a row."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..._runtime.types import Array, Floats
from ...predictor import Predictor
from ...scorers.calculus import FOR_HISTOGRAMS
from ...scorers.sparse import SparseRows
from ...strategies import sampled
from ...strategies.conditional import alarms, assembly, mixture, regression
from ...strategies.conditional._conditional import HALF_VOTE
from ...strategies.conditional._regression import ConditionalSlope
from ...strategies.conditional.trial import Weights
from ...strategies.parts import Parts
from ..c_source import CSource

LEAST_ODDS = 0.02  # as in _completion.pyx
DRAW_KINDS = ("NUMBER", "DISCRETE", "ONE_HOT", "AT_MOST_ONE_HOT", "IN_BLOCK")


def declare(c: CSource, predictor: Predictor) -> list[str]:
    """Returns the templates that read it."""
    parts, source, machine = predictor.parts, predictor.source, predictor.source.machine
    shared = sampled.shared_completer(parts)
    is_slope = isinstance(predictor.engine.strategy, ConditionalSlope)
    is_mean = bool(source.is_sparse or shared) or (source.task == "regression" and not is_slope)
    is_inlier = not is_mean and source.task == "one_class"
    c.code("\n/* How a row's holes are filled. */")
    c.define(ANSWER_MEAN=is_mean, ANSWER_SLOPE=is_slope, ANSWER_INLIER=is_inlier)
    is_histogram = machine and machine.kernel in FOR_HISTOGRAMS and (machine.support_vectors >= 0).all()
    c.define(NEVER_NEGATIVE=bool(is_histogram))
    c.work(completion=len(source.inputs.features), drawn=source.n_outputs, spare=source.n_classes)
    if source.is_sparse:
        donors = sampled.donors(parts)
        c.define(N_DRAWS=len(donors))
        c.table("donors", sparse_rows(donors))
        return ["donors", "averaging"]

    fitted, n_draws, has_falloff = shared.fitted if shared else parts.fitted, mixture.N_DRAWS, False
    if is_inlier:
        n_draws = 0
        c.define(N_STEPS=alarms.N_STEPS)
        c.reals("drops", fitted["drops"][: alarms.N_STEPS + 1])
        c.reals("feature_drops", fitted["drops"][alarms.N_STEPS + 1 :])
    elif is_slope:
        n_draws, has_falloff, weights = 0, True, regression.Weights(*fitted["weights"])
        c.define(SHRINKAGE=weights.shrinkage, SPREAD=weights.spread)
        c.work(slopes=len(source.inputs.features))
    elif not is_mean:
        n_draws = 0 if source.is_smooth else assembly.CALLBACK_DRAWS
        has_falloff = _vote(c, parts, votes=predictor.options.strategy == "conditional")
    c.define(N_DRAWS=n_draws, HAS_DOUBT=not is_mean, HAS_FALLOFF=has_falloff)
    _mixture(c, fitted, np.ones(1) if shared else assembly.priors(parts))
    if n_draws:
        _draws(c, fitted, n_draws)
    if not is_mean:
        _doubt(c, fitted, has_falloff)
    return ["mixture", "averaging"]


def sparse_rows(rows: Floats) -> SparseRows:
    owners, indices = np.nonzero(rows)
    return SparseRows(
        owners.searchsorted(np.arange(len(rows) + 1)), indices, rows[owners, indices], rows.shape[1]
    )


def rank_of(fitted: Mapping[str, Array]) -> int:
    """The factors in use. Python pads them with zeros for its vector loops."""
    return int(np.flatnonzero(fitted["factors"].any(axis=(0, 1))).max(initial=0)) + 1


def _in_use(values: Floats, fitted: Mapping[str, Array]) -> Floats:
    """The factors' columns, last first: the L of mixture.h.in then gives the same draws as Python's root."""
    return values[..., rank_of(fitted) - 1 :: -1]


def _vote(c: CSource, parts: Parts, votes: bool) -> bool:
    """A classifier's weights. Returns whether its scores fall off with distance."""
    weights = Weights(*parts.fitted["weights"][int(votes)])
    gammas, far_scores = parts.source.falloff(parts.sample.rows)
    c.define(HALF_VOTE=HALF_VOTE, LEAST_SLOPE=1e-30 if c.is_single else 1e-100)
    c.define(LOG_GAIN=np.log(max(weights.gain, 1e-6)), VOTE=weights.vote, PRIOR=weights.prior)
    c.define(SPREAD=weights.spread, SHRINKAGE=weights.shrinkage)
    c.work(logits=parts.source.n_classes, evidence=parts.source.n_classes)
    if has_falloff := bool(gammas.any() and weights.shrinkage):
        c.reals("falloff_gammas", gammas)
        c.reals("far_scores", far_scores)
    return has_falloff


def _mixture(c: CSource, fitted: Mapping[str, Array], priors: Floats) -> None:
    (n, n_features), rank, n_components = fitted["means"].shape, rank_of(fitted), len(fitted["centres"])
    c.define(N_FAMILIES=n, RANK=rank, N_KNOTS=mixture.KNOTS, FREEDOM=mixture.FREEDOM, LEAST_ODDS=LEAST_ODDS)
    c.define(WIDTH=float(fitted["width"]), SHARPNESS=float(fitted["sharpness"]))
    c.define(**{f"DRAW_{kind}": getattr(mixture, kind) for kind in DRAW_KINDS})
    c.indices("draw_kinds", fitted["kinds"])
    c.indices("family_starts", [0, *np.cumsum(fitted["counts"])])
    for name in ("knots", "warped_knots", "means", "residuals"):
        c.reals(name, fitted[name])
    c.reals("precisions", 1 / fitted["noise"])
    c.reals("log_priors", np.log(priors))
    c.table("factors", _in_use(fitted["factors"], fitted).reshape(-1, rank))
    c.table("centres", _in_use(fitted["centres"], fitted))
    c.work(tempering=(), roots=(n, rank * (rank + 1) // 2), latents=(n, rank), point=rank, warped=n_features)
    c.work(offsets=n_components, weights=n_components, log_scales=n, totals=n, log_likelihoods=n, shares=n)


def _draws(c: CSource, fitted: Mapping[str, Array], n_draws: int) -> None:
    of_factors, of_features = np.split(fitted["normals"][:n_draws], [fitted["centres"].shape[1]], axis=1)
    c.reals("normals", np.c_[np.sqrt(fitted["width"]) * _in_use(of_factors, fitted), of_features])
    has_cuts = (fitted["kinds"] != mixture.NUMBER).any()
    c.define(HAS_CUTS=has_cuts, HAS_BLOCKS=(fitted["kinds"] >= mixture.ONE_HOT).any())
    if has_cuts:
        c.reals("cuts", fitted["cuts"])
    c.work(jitter=rank_of(fitted))


def _doubt(c: CSource, fitted: Mapping[str, Array], has_falloff: bool) -> None:
    variances = np.square(fitted["factors"]).sum(axis=2) + fitted["residuals"]
    with np.errstate(over="ignore"):
        stretches = np.minimum(fitted["stretches"] * fitted["sensitivities"], 1e200)
    c.reals("stretches", stretches)
    c.reals("whole_variances", (stretches * variances).sum(axis=1))
    if has_falloff:
        c.reals("own_stretches", fitted["stretches"])
    c.work(score_variances=len(variances), distances=len(variances))
