"""The ways in which a model can be made smaller. Each result is a model that Python can run and judge."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from .._runtime.types import Array, Floats
from ..completion.warp import ratio
from ..inputs.sets import Data
from ..predictor import Predictor
from ..recipe import Recipe
from ..reference.reservoir import History
from ..scorers.composite import Composite
from ..scorers.head import Source
from .factors import rank_of, turned
from .packing import rounded
from .pruning import Pruning

KEPT = 0.75  # of the components, factors or rows, in each round
FEWEST_ROWS = 32
PRUNING_ROUNDS = 2  # in each of these


class Cuts(NamedTuple):
    """The bits of a value in the large tables, and how many rounds of each other cut are made."""

    bits: int | None = None
    vectors: int = 0
    components: int = 0
    factors: int = 0
    rows: int = 0

    def further(self) -> Iterator[Cuts]:
        yield from (self._replace(bits=bits) for bits in (16, 8) if bits < (self.bits or 32))
        yield from (self._replace(**{name: getattr(self, name) + 1}) for name in self._fields[1:])


class Cutter:
    def __init__(self, whole: Predictor) -> None:
        self.whole = whole
        self._prunings = {part: Pruning(part.machine) for part in _parts(whole.source) if part.machine}
        self._source = cache(self._cut_source)

    def predictor(self, cuts: Cuts) -> Predictor:
        whole = self.whole
        recipe = replace(
            whole.recipe, source=self._source(cuts.vectors, cuts.bits), fitted=dict(whole.parts.fitted)
        )
        if mixture := _mixture(whole):
            recipe.fitted.update(_cut_mixture(mixture, cuts))
        if not whole.parts.sample.is_support and not whole.rate_limit:  # whose promise rests on every row
            recipe = self._with_fewer_rows(recipe, cuts)
        return Predictor(recipe)

    def _cut_source(self, rounds: int, bits: int | None) -> Source:
        source = self.whole.recipe.source
        parts = [
            self._prunings[part].machine(PRUNING_ROUNDS * rounds, bits) if part.machine else part
            for part in _parts(self.whole.source)
        ]
        if isinstance(source, Composite):
            return replace(source, parts=tuple(parts))
        return replace(parts[0], rule=source.rule)

    def _with_fewer_rows(self, recipe: Recipe, cuts: Cuts) -> Recipe:
        """The same share of each class, as data whose holes and classes need not be drawn again."""
        reference, data = self.whole.parts.sample, recipe.data
        kept = np.arange(len(reference.rows))
        if cuts.rows:
            count = max(len(self.whole.assessed_rows()) * KEPT**cuts.rows, FEWEST_ROWS)
            order = np.random.default_rng(0).permutation(kept)
            members = (order[reference.classes[order] == label] for label in np.unique(reference.classes))
            kept = np.sort(np.concatenate([own[: int(len(own) * count / len(kept)) + 1] for own in members]))
        recipe.fitted["labels"] = reference.classes[kept].astype(float)
        recipe.fitted.pop("fills", None)
        rows = reference.rows[kept] if recipe.source.is_sparse else rounded(reference.rows[kept], cuts.bits)
        targets = data.targets[kept] if data else np.full(len(kept), np.nan)
        return replace(recipe, data=Data(rows, targets), history=History())


def counts(predictor: Predictor, bits: int | None) -> dict[str, int]:
    """What the cuts reduce, in users' words."""
    mixture, parts = _mixture(predictor), _parts(predictor.source)
    return {
        "bits of a value in the large tables": bits or 8 * np.dtype(predictor.options.dtype).itemsize,
        "support vectors": sum(len(part.machine.support_vectors) for part in parts if part.machine),
        "components of the mixture": len(mixture["centres"]) if mixture else 0,
        "factors of the mixture": rank_of(mixture) if mixture else 0,
        "reference rows": 0 if predictor.parts.sample.is_support else len(predictor.assessed_rows()),
    }


def _mixture(predictor: Predictor) -> Mapping[str, Array] | None:
    """The one that the strategy completes rows from."""
    if predictor.options.strategy == "rtbe" or predictor.source.is_sparse:
        return None
    return predictor.parts.fitted


def _parts(source: Source) -> tuple[Source, ...]:
    return source.parts if isinstance(source, Composite) else (source,)


def _cut_mixture(fitted: Mapping[str, Array], cuts: Cuts) -> dict[str, Array]:
    """What the weakest factors explained becomes noise."""
    rank, factors = rank_of(fitted), fitted["factors"]
    for _ in range(cuts.factors):
        rank = max(int(rank * KEPT), 1)
    is_used, lost = np.arange(factors.shape[2]) < rank, np.square(factors[..., rank:]).sum(axis=2)
    classes = np.cumsum(fitted["counts"])[:-1]
    by_class = (np.split(fitted[name], classes) for name in ("masses", "centres", "steepness"))
    merged = [_merged(KEPT**cuts.components, *own) for own in zip(*by_class, strict=True)]
    masses, centres, steepness = map(np.concatenate, zip(*merged, strict=True))
    changes = {
        "factors": factors * is_used,
        "score_axes": fitted["score_axes"] * is_used,
        "residuals": fitted["residuals"] + lost,
        "score_residuals": fitted["score_residuals"] * (1 + ratio(lost, fitted["residuals"])),
        "noise": fitted["noise"] + lost / fitted["width"],
        "centres": centres * is_used,
        "masses": masses,
        "steepness": steepness,
        "counts": np.array([len(own) for own, _, _ in merged], np.intp),
    }
    cut = turned({**fitted, **changes})  # first, so that what is rounded is what the header holds
    for name in "factors", "centres":
        cut[name] = rounded(cut[name].reshape(-1, len(is_used)), cuts.bits).reshape(cut[name].shape)
    return cut


def _merged(share: float, masses: Floats, centres: Floats, steepness: Floats) -> tuple[Array, ...]:
    """That share of one class's components, drawn by their masses. Each of the rest joins the nearest."""
    order = np.argsort(np.random.default_rng(0).exponential(size=len(masses)) / masses)
    kept = np.sort(order[: math.ceil(share * len(masses))])
    homes = (np.square(centres[kept]).sum(axis=1) - 2 * centres @ centres[kept].T).argmin(axis=1)
    homes[kept] = np.arange(len(kept))
    totals, means = np.bincount(homes, masses), np.zeros((len(kept), centres.shape[1]))
    shares = masses / totals[homes]
    np.add.at(means, homes, np.c_[shares] * centres)
    return totals, means, np.bincount(homes, shares * steepness)
