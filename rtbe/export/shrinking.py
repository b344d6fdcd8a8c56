"""Making a model fit a device: step by step, the cut that changes its answers least for the bytes saved."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._runtime.errors import Argument, InputError
from .._runtime.types import Array, Floats
from ..predictor import Predictor
from .assembly import assemble
from .cuts import Cuts, Cutter, counts
from .footprint import Change, Footprint, footprint
from .trial import trial_rows

MASK_RISK_WEIGHT = 0.1  # it only advises, so an answer counts for more


class Candidate(NamedTuple):
    cuts: Cuts
    predictor: Predictor
    size: Footprint


def shrunk(
    original: Predictor, whole: Predictor, max_flash: int | None, max_ram: int | None, rows: Floats | None
) -> Candidate:
    """`rows` are the user's to measure the loss on, as numbers. The `original` has a rate's negatives."""

    def sized(cuts: Cuts, predictor: Predictor) -> Candidate:
        c = assemble(predictor, "model", cuts.bits)
        return Candidate(cuts, predictor, footprint(c, whole.options.strategy, whole.source.task))

    def excess(size: Footprint) -> float:
        limits = (size.flash, max_flash), (size.ram, max_ram)
        return sum(max(math.log(used / limit), 0) for used, limit in limits if limit)

    best = sized(Cuts(), whole)
    if not excess(best.size):
        return best
    if whole.options.false_positive_rate is not None and not original.rate_limit:
        raise ValueError(
            "This model was saved without its rows, so once cut it would no longer hold its false-positive "
            f"rate. Export the original, or allow {best.size.flash:,} bytes of flash and "
            f"{best.size.ram:,} of RAM."
        )
    cutter, judge, loss = Cutter(whole), Judge(whole, rows, seed=0), 0.0
    while over := excess(best.size):
        tried = (sized(cuts, cutter.predictor(cuts)) for cuts in best.cuts.further())
        offers = [(judge.loss(one.predictor), one) for one in tried if excess(one.size) < over]
        if not offers:
            raise _refusal(best.size, max_flash, max_ram)
        prices = [(own - loss) / (over - excess(one.size)) for own, one in offers]
        loss, best = offers[int(np.argmin(prices))]

    # Setting each candidate's thresholds and calibrating it would take too long.
    recipe = original.with_rate_held(best.predictor.recipe)
    best = best._replace(predictor=Predictor(replace(recipe, calibrated={}) if recipe.held_out else recipe))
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
        self._is_regression = whole.labels is None
        *self._tables, self.origin = trial_rows(whole, given, seed)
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
