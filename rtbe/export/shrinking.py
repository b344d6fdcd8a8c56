"""Making a model fit a device: step by step, the cut that changes its answers least for the bytes saved."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._runtime.errors import Argument, InputError
from .._runtime.types import Array, Floats
from ..inputs.decoding import decode
from ..predictor import Predictor
from .assembly import assemble
from .cuts import Cuts, Cutter, counts
from .footprint import HOLE_SHARE, Change, Footprint, footprint

N_MASKS, ROWS_PER_MASK = 12, 80
MOST_VALUES = 1 << 22  # in the rows that a loss is measured on
MASK_RISK_WEIGHT = 0.1  # it only advises, so an answer counts for more


class Candidate(NamedTuple):
    cuts: Cuts
    predictor: Predictor
    size: Footprint


def shrunk(whole: Predictor, max_flash: int | None, max_ram: int | None, rows: Floats | None) -> Candidate:
    """`rows` are the user's to measure the loss on, as numbers."""

    def sized(cuts: Cuts, predictor: Predictor) -> Candidate:
        c = assemble(predictor, "model", cuts.bits)
        return Candidate(cuts, predictor, footprint(c, whole.options.strategy, whole.source.task))

    def excess(size: Footprint) -> float:
        limits = (size.flash, max_flash), (size.ram, max_ram)
        return sum(max(math.log(used / limit), 0) for used, limit in limits if limit)

    best = sized(Cuts(), whole)
    if not excess(best.size):
        return best
    cutter, judge, loss = Cutter(whole), Judge(whole, rows, seed=0), 0.0
    while over := excess(best.size):
        tried = (sized(cuts, cutter.predictor(cuts)) for cuts in best.cuts.further())
        offers = [(judge.loss(one.predictor), one) for one in tried if excess(one.size) < over]
        if not offers:
            raise _refusal(best.size, max_flash, max_ram)
        prices = [(own - loss) / (over - excess(one.size)) for own, one in offers]
        loss, best = offers[int(np.argmin(prices))]

    judge = Judge(whole, rows, seed=1)  # the rows and masks that chose the cuts would flatter them
    before, after = counts(whole, None), counts(best.predictor, best.cuts.bits)
    cuts = {name: (before[name], after[name]) for name in before if after[name] != before[name]}
    complete, with_holes = judge.changes(best.predictor)
    size = replace(best.size, cuts=cuts, complete=complete, with_holes=with_holes, measured_on=judge.origin)
    return best._replace(size=size)


def _refusal(size: Footprint, max_flash: int | None, max_ram: int | None) -> InputError:
    name, least = ("max_flash", size.flash) if size.flash > (max_flash or math.inf) else ("max_ram", size.ram)
    return InputError(
        f"export_c cannot cut this model below {least:,} bytes. Raise ",
        Argument(name),
        ", or train a model with fewer features or classes.",
    )


class Judge:
    """Compares a smaller model with the whole one, on complete rows and on the same rows with holes."""

    def __init__(self, whole: Predictor, given: Floats | None, seed: int) -> None:
        rng, self._is_regression = np.random.default_rng(seed), whole.labels is None
        width = max(len(whole.inputs.columns), len(whole.inputs.features))
        per_mask = min(ROWS_PER_MASK, MOST_VALUES // (N_MASKS * width) + 1)
        rows, self.origin = _sample(whole, given, N_MASKS * per_mask, rng)
        used = np.flatnonzero(whole.inputs.used)
        holed = rows.reshape(N_MASKS, per_mask, -1).copy()
        for some in holed:
            some[:, rng.permutation(used)[: math.ceil(HOLE_SHARE * len(used))]] = np.nan
        self._tables = rows, holed.reshape(rows.shape)
        self._expected = self._answers(whole)
        values, doubts, _ = self._expected[0]
        # Values and scores are judged against their own spread.
        self._unit = 1.0 if len(whole.classes) else np.std(values if self._is_regression else doubts) or 1.0

    def changes(self, smaller: Predictor) -> list[Change]:
        changes = []
        for found, expected in zip(self._answers(smaller), self._expected, strict=True):
            if self._is_regression:
                answer = np.sqrt(np.mean((found[0] - expected[0]) ** 2))
            else:
                answer = np.mean(found[0] != expected[0])
            doubt, mask_risk = (float(abs(found[i] - expected[i]).mean()) for i in (1, 2))
            changes.append(Change(float(answer), doubt, mask_risk))
        return changes

    def loss(self, smaller: Predictor) -> float:
        weights = [1 / self._unit if self._is_regression else 1, 1 / self._unit, MASK_RISK_WEIGHT]
        return float(np.sum(self.changes(smaller), axis=0) @ weights)

    def _answers(self, model: Predictor) -> list[list[Array]]:
        stop, features = bytearray(1), model.encoder.features
        return [
            [*model.answer_chunk(rows, 0, stop), model.assessor.harms(features(rows), stop)[:, 1]]
            for rows in self._tables
        ]


def _sample(
    whole: Predictor, given: Floats | None, count: int, rng: np.random.Generator
) -> tuple[Floats, str]:
    """The most real rows at hand, as numbers, and what they are in words."""
    reference, held_out = whole.parts.reference, whole.recipe.held_out
    for rows, origin in (given, "your rows"), (held_out.numbers if held_out else None, "the held-out rows"):
        if rows is not None:
            return rows[np.resize(rng.permutation(len(rows)), count)], origin
    if not len(reference.rows):
        return decode(np.tile(whole.source.origin, (count, 1)), whole.inputs), "the one row that it implies"
    chosen = np.resize(rng.permutation(len(reference.rows)), count)
    own = decode(reference.rows[chosen], whole.inputs)
    # The model remembers these very rows, so each row takes half its columns from another of its class.
    partners = np.empty(count, np.intp)
    for label in np.unique(classes := reference.classes[chosen]):
        partners[classes == label] = rng.permutation(np.flatnonzero(classes == label))
    return np.where(rng.random(own.shape) < 0.5, own, own[partners]), "rows made up from the model's own"
