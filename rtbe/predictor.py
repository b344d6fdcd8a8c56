"""From a recipe to the compiled engine, and batches through it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from . import capabilities
from ._core import Engine
from ._runtime._cache import MaskCache
from ._runtime.errors import Argument, InputError
from ._runtime.lazy import cached_property
from ._runtime.types import Array, Flags, Floats, Indices
from ._sparse_batch import SparseEncoder
from ._strategy import Strategy, for_complete_rows
from .answers import ANSWERS, Answers
from .bias._bias import BiasEstimator
from .bias.sample import loss_unit
from .catalogue import AVERAGING, CATALOGUE
from .inputs import batch
from .inputs._encoder import Encoder
from .inputs.labels import read_targets
from .inputs.rows import Rows
from .inputs.schema import Inputs, abridged
from .inputs.sets import blanked
from .parts import Parts, with_class_weights
from .recipe import Recipe
from .risk._mask_risk import Assessor
from .risk._novelty import Novelty
from .risk._recalling import Recalling
from .risk.fetching import Fetching
from .risk.guarantees import Guarantees, targets_from_answers
from .risk.held_out import HeldOut
from .risk.novelty import make_novelty, ordinary_count
from .risk.rates import RateLimit, indicators, with_rate
from .scorers.head import Rule
from .sparse_batch import SPARSE_ROW_BYTES, SparseChunks, sparse_encoder

RISK_CACHE_SHARE = 8  # an eighth of cache_bytes holds masks' risks
HELD_OUT_CACHE_SHARE = 4  # and a quarter what held-out rows say of them
FEWEST_ORDINARY = 100  # complete held-out rows, for novelty to rank against them
ASSESSED_ROWS = 512  # that equation 8 is measured on, where answering them all would be slow


class Share(NamedTuple):
    """An output's place among several."""

    n_outputs: int = 1  # which divide cache_bytes among them
    n_together: int = 1  # that have one encoder, one completer and one cache of masks
    first: Predictor | None = None  # of those, unless this is the one


ALONE = Share()


class Predictor:
    """The working parts of one adapted model. `rtbe.model.predictor_of` gives a model's.

    `whole` is for a machine that has lost some directions of another: the full model's scores and loss
    are then that one's.
    """

    def __init__(self, recipe: Recipe, whole: Predictor | None = None, share: Share = ALONE) -> None:
        if recipe.source.hides_balance and not recipe.fitted:
            weighed = with_class_weights(recipe.source, recipe.data, recipe.options.prior_shares)
            recipe = replace(recipe, source=weighed)
        source, options, rate = recipe.source, recipe.options, recipe.options.false_positive_rate
        self.options, self.inputs, self._whole = options, source.inputs, whole
        self._can: dict[str, bool] = {}
        self.classes, self.labels = source.classes, source.labels
        # A rate replaces the source's own threshold.
        self.source = source if rate is None else replace(source, rule=Rule())
        self._completes = options.strategy in AVERAGING
        first, self._cache_bytes = share.first, options.cache_bytes // share.n_outputs
        parts = Parts(
            source=self.source,
            data=recipe.data,
            saved=recipe.fitted,
            shared_completer=first.parts.completer if first else None,
            loss=options.loss,
            given_shares=options.prior_shares,
            dtype=options.dtype,
            cache_bytes=self._cache_bytes,
            full_scores=whole.complete_scores if whole else None,
        )
        self.rate_limit: RateLimit | None = None
        encoded, stored = self.encoded(source.inputs), recipe.stored
        if rate is not None and not stored:
            learns, n_made = CATALOGUE[options.strategy].learns, recipe.history.n_made
            parts, self.rate_limit = with_rate(parts, rate, source.positive_class, learns, encoded, n_made)
        self.parts: Parts = parts
        held_out_bytes = self._cache_bytes // HELD_OUT_CACHE_SHARE if recipe.held_out else 0
        mask_bytes = self._cache_bytes - self._cache_bytes // RISK_CACHE_SHARE - held_out_bytes
        strategy = self._strategy = CATALOGUE[options.strategy].build(parts)
        complete = Strategy(parts.scorer, parts.decision)
        if rate is None:
            complete = for_complete_rows(source, parts.scorer, parts.decision)
        if stored:
            strategy, complete = (Recalling(own, stored, indicators(encoded)) for own in (strategy, complete))
        # Where rtbe only guesses that the source has learned a hole, the risk covers the other reading too.
        doubts = self._completes and options.doubts_learned and source.inputs.learned.any()
        self.n_readings = 2 if doubts and source.task != "one_class" else 1
        self.encoder: Encoder = first.encoder if first else Encoder(encoded)
        cache = first.engine.cache if first else share.n_together * mask_bytes
        self.engine: Engine = self.make_engine(strategy, complete, cache)
        self._guarantees, calibrated = None, {}
        if recipe.held_out or recipe.calibrated:
            groups = [columns for _, columns in options.groups]
            self._guarantees = Guarantees(
                self.engine, recipe.held_out, recipe.calibrated, source, groups, held_out_bytes, stored
            )
            calibrated = self._guarantees.arrays
        self.recipe = replace(recipe, fitted=dict(parts.fitted), calibrated=calibrated)

    def make_engine(self, strategy: Strategy, complete: Strategy, cache: int | MaskCache) -> Engine:
        engine = Engine(self.encoder, strategy, complete, self.labels, self.rate_limit, cache)
        if self.source.n_classes:
            engine.set_caution(self.parts.shares, self.parts.extent)
        if self.options.trusts_source and self._has_own_probabilities:
            engine.trust_source(with_holes=not self._completes)
        if self.n_readings > 1:
            engine.read_also(Engine(self.open_encoder, strategy, complete, self.labels, None, engine.cache))
        return engine

    def can(self, name: str) -> bool:
        if name not in self._can:  # some callers ask for every row
            self._can[name] = capabilities.refusal(name, self.source, self.options.strategy) is None
        return self._can[name]

    def require(self, name: str) -> None:
        if not self.can(name):
            capabilities.require(name, self.source, self.options.strategy)

    def guarantees(self, name: str) -> Guarantees:
        """For the method of that name."""
        self.require(name)
        if not self._guarantees:
            raise InputError(f"{name} needs held-out rows, which ", Argument("calibrate"), " gives a model.")
        return self._guarantees

    def with_strategy(self, strategy: str) -> Predictor:
        return Predictor(self.recipe.with_options(strategy=strategy))

    def calibrated(self, X: Any, y: Any) -> Predictor:
        return Predictor(self.with_held_out(self.read_held_out(X), y))

    def read_held_out(self, X: Any) -> HeldOut:
        return HeldOut.read(X, self.inputs, self.encoder)

    def with_held_out(self, rows: HeldOut, y: Any) -> Recipe:
        n_rows = 0
        for numbers in rows.blocks(self.inputs):  # a row that overflows is an error now, not later
            n_rows += len(self.engine.answer(numbers, n_rows, bytearray(1))[0])
        if y is None or self.source.task == "one_class":
            targets = targets_from_answers(self.engine, rows, self.source)
        else:
            targets = read_targets(y, n_rows, self.classes, "the held-out set").astype(float)
        return replace(self.recipe, held_out=rows._replace(targets=targets), calibrated={})

    def with_rate_held(self, recipe: Recipe) -> Recipe:
        """One that was made from this model's, with its stored thresholds set on this model's negatives."""
        if not (self.rate_limit and (stored := recipe.stored)):
            return recipe
        unset = stored._replace(thresholds=np.zeros(len(stored.masks)))
        strategy = Predictor(replace(recipe, stored=unset, held_out=None, calibrated={})).engine.strategy
        complete = Strategy(strategy.scorer, strategy.decision)
        engine = Engine(self.encoder, strategy, complete, self.labels, self.rate_limit, 0)
        found = [engine.mask_state(stored.present(i, self.inputs))[1] for i in range(len(stored.masks))]
        return replace(recipe, stored=stored._replace(thresholds=np.array(found)))

    @property
    def complete_scores(self) -> Floats:
        """Under "rtbe", the loss terms' kernel sums over all the features."""
        return cast("BiasEstimator", self._strategy).complete

    @cached_property
    def assessor(self) -> Assessor:
        """Built on first use: most callers never ask for a mask's risk."""
        options, parts = self.options, self.parts
        return Assessor(
            self.engine,
            parts.sample,
            parts.terms,
            self.assessed_rows(),
            parts.complete_values,
            options.loss,
            loss_unit(parts.terms, options.loss),
            self._cache_bytes // RISK_CACHE_SHARE,
            self._whole.assessor.full_loss if self._whole else None,
        )

    def assessed_rows(self) -> Indices:
        """The rows of the sample that a mask's risk is measured on."""
        n_rows = len(self.parts.sample.rows)
        if self.source.machine and not CATALOGUE[self.options.strategy].is_slow:
            return np.arange(n_rows)
        return np.sort(np.random.default_rng(0).permutation(n_rows)[:ASSESSED_ROWS])

    def adapt_to(self, present: Flags) -> Floats | None:
        """Work out a mask over the features now. Under "rtbe", returns its biases in the source's signs."""
        state, threshold = self.engine.mask_state(present)
        if not self.can("bias"):
            return None
        biases, stored = self.parts.machine.biases, self.recipe.stored
        threshold = stored.thresholds[stored.place(present)] if stored else threshold
        return self.source.sign * ((biases if present.all() else state[: len(biases)]) - threshold)

    @cached_property
    def open_encoder(self) -> Encoder:
        """One that leaves NaN even in the holes that the source fills itself."""
        return (
            Encoder(self.encoded(self.inputs.with_learned(()))) if self.inputs.learned.any() else self.encoder
        )

    def encoded(self, inputs: Inputs) -> Inputs:
        return inputs.without_false_indicators if self._completes else inputs

    @cached_property
    def novelty(self) -> Novelty:
        completer, count = self.parts.completer, ordinary_count(len(self.inputs.features))
        cache = self.engine.cache
        is_shared = self._completes and cache.value_size == completer.state_size
        make = partial(make_novelty, completer, cache if is_shared else None, self.open_encoder, self.inputs)
        if held_out := self.recipe.held_out:
            complete = np.flatnonzero(held_out.are_complete(self.inputs))
            if len(complete) >= FEWEST_ORDINARY:
                chosen = np.random.default_rng(0).permutation(complete)[:count]
                ordinary = self.open_encoder.features(held_out.whole(chosen, self.inputs))
                return make(ordinary, None)
        reference = self.parts.knowledge.reference
        ordinary = reference.rows[reference.resampled(count)] if len(reference.rows) else reference.rows
        optimism = float(self.parts.learned("optimism", (), lambda: 1.0, 1))
        return make(ordinary, optimism)

    def blanked_row(self, x: Any) -> Floats:
        """One row as numbers, with NaN in every hole."""
        return blanked(self.encoder.numbers(x), self.inputs, self.encoder, -1)

    def fetching(self, numbers: Floats) -> Fetching:
        return Fetching(numbers, self.engine, self.open_encoder, self.parts.completer, self.source)

    def over_blanked(self, X: Any, function: Callable[[Floats], Array], progress: bool = False) -> Array:
        """What the function says of each row, which it gets as numbers with NaN in every hole."""

        def task(numbers: Floats, first_row: int, stop: bytearray) -> list[Array]:
            return [function(blanked(numbers, self.inputs, self.encoder, first_row))]

        return self.run(X, task, progress)[0]

    def is_far(self, X: Any) -> Flags:
        """Where the novelty is 1."""
        return self.over_blanked(X, lambda numbers: self.novelty(self.open_encoder.features(numbers)) == 1)

    def run(
        self, X: Any, task: batch.Task, progress: bool = False, *, takes_sparse: bool = False
    ) -> Sequence[Array]:
        """A task `takes_sparse` rows if it only hands its numbers to the engine."""
        rows = X if isinstance(X, Rows) else Rows(X, self.inputs, self.encoder)
        row_bytes = 8 * max(len(self.inputs.columns), len(self.inputs.features), len(self.classes), 8)
        block_rows = self.parts.scorer.block_rows
        if takes_sparse and rows is not X and rows.are_sparse and self._sparse_encoder:
            rows, row_bytes, block_rows = SparseChunks(rows, self._sparse_encoder), SPARSE_ROW_BYTES, 1
        return batch.run(
            rows,
            task,
            row_bytes=row_bytes,
            block_rows=block_rows,
            n_threads=self.options.n_threads,
            progress=progress,
        )

    @cached_property
    def _sparse_encoder(self) -> SparseEncoder | None:
        return sparse_encoder(self.encoder, self.inputs) if self.parts.scorer.skips_zeros else None

    def predict(self, X: Any, return_std: bool = False, progress: bool = False) -> Any:
        labels, answer = self.labels, self.engine.answer
        results: Sequence[Array]
        if return_std:
            self.require("return_std")
            if not progress and self._is_one_plain_row(X):  # a batch's set-up would cost more than the row
                value, std = self.answer_one(X[0])
                results = np.array([value]), np.array([std])
            else:
                results = self.answer(X, progress)
        elif labels is None:
            results = [self.decision_function(X, progress)]
        else:
            results = self.run(
                X, lambda *chunk: [labels.take(answer(*chunk)[0])], progress, takes_sparse=True
            )
        if self.source.predicts_column:
            results = [result[:, np.newaxis] for result in results]
        return tuple(results) if return_std else results[0]

    def _is_one_plain_row(self, X: Any) -> bool:
        is_plain = type(X) is np.ndarray and X.dtype == float and not self.inputs.has_text
        return is_plain and X.shape == (1, len(self.inputs.columns))

    def decision_function(self, X: Any, progress: bool = False) -> Floats:
        def task(numbers: Floats, first_row: int, stop: bytearray) -> list[Floats]:
            scores = self.engine.answer(numbers, first_row, stop, decisions=True)[1]
            return [scores[:, 0] if scores.shape[1] == 1 else scores]

        return self.run(X, task, progress, takes_sparse=True)[0]

    @property
    def shows_own_probabilities(self) -> bool:
        """The source's, where it has them, unless held-out rows have corrected the model."""
        return self._has_own_probabilities and not self._guarantees

    @cached_property
    def _has_own_probabilities(self) -> bool:
        methods = self.source.own_methods
        return self.parts.decision.has_link or (methods is not None and methods.predict_proba is not None)

    def predict_proba(self, X: Any, progress: bool = False) -> Floats:
        answer = partial(self.engine.answer, probabilities=True, shows_own=self.shows_own_probabilities)
        return self.run(X, lambda *chunk: [answer(*chunk)[2]], progress, takes_sparse=True)[0]

    def answer(self, X: Any, progress: bool = False) -> Answers:
        is_all_the_engines = self.labels is not None or self.engine.strategy.gives_std
        results = self.run(X, self.answer_chunk, progress, takes_sparse=is_all_the_engines)
        return ANSWERS[self.source.task](*results)

    def predict_one(self, x: Any) -> Any:
        return self.engine.predict_one(x)

    def answer_one(self, x: Any) -> tuple[Any, float]:
        if self.labels is not None or self.engine.strategy.gives_std:
            return self.engine.answer_one(x)
        values, stds = self.answer_chunk(self.encoder.numbers(x), -1, bytearray(1))
        return values[0], stds[0]

    def answer_chunk(self, numbers: Floats, first_row: int, stop: bytearray) -> list[Array]:
        """The two arrays of `answer`."""
        answer = self.engine.answer
        if len(self.classes):
            indices, _, probabilities, _ = answer(numbers, first_row, stop, probabilities=True)
            return self.labels_and_risks(indices, probabilities)
        gives_std = self.labels is None and self.engine.strategy.gives_std
        indices, scores, _, std = answer(numbers, first_row, stop, decisions=True, std=gives_std)
        if self.labels is not None:
            return [self.labels.take(indices), scores[:, 0]]
        if not gives_std:
            std = self.assessor.harms(self.encoder.features(numbers, first_row), stop)[:, 2].copy()
        return [scores[:, 0], std]

    def labels_and_risks(self, indices: Indices, probabilities: Floats) -> list[Array]:
        return [self.classes.take(indices), 1 - probabilities[np.arange(len(indices)), indices]]

    def mask_risk(self, X: Any, progress: bool = False) -> Floats:
        encoder, assessor = self.encoder, self.assessor

        def task(numbers: Floats, first_row: int, stop: bytearray) -> list[Floats]:
            return [assessor.harms(encoder.features(numbers, first_row), stop)[:, 1].copy()]

        return self.run(X, task, progress)[0]

    def facts(self) -> dict[str, object]:
        """What printing the model shows of its source."""
        source, data, stored = self.source, self.recipe.data, self.recipe.stored
        inputs, is_unlabelled = self.inputs, data and not data.is_labelled and source.scheme != "one_class"
        precision = f", {self.options.dtype}" if source.machine else ""
        return {
            "found": ", ".join(source.found),
            "bypassed": ", ".join(source.bypassed),
            "model": repr(source)[1:-1] + precision,
            "threshold": source.rule.is_threshold and f"{source.rule.threshold:g}",
            "held out": self._held_out_in_words(),
            "data": data and self._data_in_words(len(data.rows)) + (", unlabelled" if is_unlabelled else ""),
            "stored masks": stored and f"{len(stored.masks)}; a row under any other loses columns to fit one",
            "class shares": self._shares_in_words(),
            "holes left to the source": abridged(
                [inputs.keys[i] for i, c in enumerate(inputs.columns) if c.learned]
            ),
        }

    def _held_out_in_words(self) -> str:
        if not self._guarantees:
            return ""
        if self.recipe.held_out:
            return f"{self._guarantees.n_rows} rows, kept"
        n_masks = len(self.recipe.calibrated["masks"])
        return f"{self._guarantees.n_rows} rows, not kept; their results under {n_masks} masks"

    def _data_in_words(self, n_rows: int) -> str:
        n_made = self.recipe.history.n_made
        counts = (n_rows - n_made, "rows, kept"), (n_made, "made-up rows in place of yours")
        return "; ".join(f"{count} {words}" for count, words in counts if count)

    def _shares_in_words(self) -> str:
        machine, data = self.source.machine, self.recipe.data
        if self.options.priors is not None:
            origin = "given as priors"
        elif self.options.strategy not in AVERAGING or not len(self.classes):
            return ""
        elif data is not None:
            origin = (
                "counted in the data"
                if data.is_labelled
                else "estimated from the model's answers on the data"
            )
        elif not machine or machine.n_training_rows:
            origin = "estimated from the model"
        else:
            origin = "estimated from the support vectors"
        return f"{abridged([float(f'{share:.3g}') for share in self.parts.shares])} ({origin})"
