"""The check that a source, once read, answers complete rows as it did before."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PowerTransformer
from sklearn.utils import _safe_indexing

from .._core import Engine
from .._runtime.types import Array, Flags, Floats
from .._strategy import for_complete_rows
from ..inputs._encoder import Encoder
from ..inputs.containers import Container
from ..inputs.decoding import decode
from ..inputs.drawing import drawn
from ..inputs.rows import Rows, is_frame
from ..inputs.schema import Inputs
from ..scorers._decision import Decision
from ..scorers.head import Source
from .estimators import THRESHOLDS, start_trace, thresholded, unwrap
from .refusals import Unsupported
from .steps import follow, is_stock, objects_in

N_PROBES, N_PROBES_OF_OTHER_CODE = 24, 600  # a subclass may differ on any few rows
MAX_PROBE_VALUES = 1 << 22
SEARCHED_ROWS = 4096  # of data, for complete ones
TOLERANCE, SINGLE_TOLERANCE = 1e-6, 2e-3  # scikit-learn keeps float32 rows in float32 through its steps
ODD_TEXT = "a", "The", "it's", "Déjà-vu,", "x_1", "42", "\t \n", "words", "words"
METHODS = {"predict": "labels", "decision_function": "scores", "predict_proba": "probabilities"}

Table = Callable[[], Any]  # a new one each time, since a step may change its rows in place


def checked(source: Source, estimator: Any, X: Any) -> Source:
    """The source, or Unsupported. The probes are complete rows of `X`, and rows like the support vectors."""
    strategy = for_complete_rows(source, source.make_scorer("float64"), Decision(source, 1.0))
    encoder = Encoder(source.inputs)
    engine = Engine(encoder, strategy, strategy, source.labels, None, 0)
    objects = list(objects_in(estimator))
    is_known = all(map(is_stock, objects))
    count = N_PROBES if is_known else N_PROBES_OF_OTHER_CODE
    count = min(count, max(MAX_PROBE_VALUES // max(len(source.inputs.features), 1), 6))
    # A power transform is the one step that can lose all its digits in float32.
    is_single = any(
        isinstance(o, PowerTransformer) and o.lambdas_.dtype == np.float32
        for o in objects
        if hasattr(o, "lambdas_")
    )
    container = Container.like(X, source.inputs.given, "float32" if is_single else "float64")
    is_narrow = any(cells.number_type in ("float16", "float32") for cells in container.columns)
    tolerance = SINGLE_TOLERANCE if is_narrow else TOLERANCE
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about feature names and unknown categories
        for table in (
            *_given_rows(X, source.inputs, encoder, count),
            *_made_rows(source, container, encoder.given, count),
        ):
            numbers = Rows(table(), source.inputs, encoder).numbers()
            answers = _own_answers(estimator, table)
            source = replace(source, predicts_column=True) if answers["predict"].ndim == 2 else source
            if problem := _difference(source, engine, numbers, answers, tolerance, is_known):
                culprit = _culprit(estimator, table, numbers, tolerance)
                raise Unsupported(
                    f"rtbe does not reproduce the {problem} of {culprit} on complete rows",
                    "It may be a subclass, changed after fitting, or fitted in float32 or by another version "
                    "of scikit-learn. Fit scikit-learn's own class again, on float64",
                )
    return source


def _complete(numbers: Floats, encoder: Encoder) -> Flags:
    return np.asarray(~np.isnan(encoder.features(numbers)).any(axis=1))


def _given_rows(X: Any, inputs: Inputs, encoder: Encoder, count: int) -> Iterator[Table]:
    if X is None or not len(rows := Rows(X, inputs, encoder)):
        return
    # The source can be asked only in the form that it was fitted on.
    has_its_columns = is_frame(X) and list(X.columns) == inputs.keys
    if inputs.vectorisers or not (
        has_its_columns if inputs.has_names else isinstance(X, np.ndarray) or hasattr(X, "tocsr")
    ):
        return
    numbers = rows.numbers(0, min(SEARCHED_ROWS, MAX_PROBE_VALUES // max(len(inputs.features), 1) + 3))
    complete = np.flatnonzero(_complete(numbers, encoder) & ~np.isnan(numbers).any(axis=1))
    if len(complete):
        is_rounded = (abs(numbers[complete]) >= 2**53).any()  # whole numbers so large lose their last digits
        chosen = np.random.default_rng(0).permutation(complete)[: SEARCHED_ROWS if is_rounded else count]
        yield partial(_safe_indexing, X.tocsr() if hasattr(X, "tocsr") else X, chosen)


def _made_rows(source: Source, container: Container, encoder: Encoder, count: int) -> Iterator[Table]:
    """Support vectors or their like, rows that mix their columns, and rows beyond them."""
    inputs, rng, size = source.inputs, np.random.default_rng(0), -(-count // 3)
    if source.runs_python or not container.is_available:
        return
    own = records.rows if (records := source.records()) else drawn(inputs, 2 * size, rng)
    own = own[rng.integers(len(own), size=size)]
    if (unknown := np.isnan(own)).any():
        own[unknown] = rng.standard_normal(unknown.sum())
    # Not by whole steps, which stay on the grid of a step that rounds coarsely, and so would hide that.
    beyond = own + rng.uniform(0.5, 1, (len(own), 1)) * (own - rng.permutation(own))
    numbers = decode(np.concatenate([own, beyond]), inputs)[:, : inputs.n_given]
    numbers = np.concatenate([numbers, rng.permuted(numbers[: len(own)], axis=0)])
    container = _with_documents(container, numbers, inputs, rng)
    for position in np.flatnonzero((unknown := np.isnan(numbers)).any(axis=0)).tolist():
        known = numbers[~unknown[:, position], position]
        numbers[unknown[:, position], position] = (*known[:1], *inputs.columns[position].codes, 1.0)[0]
    for position, cells in enumerate(container.columns):
        if cells.number_type != "float64":
            is_whole, values = np.dtype(cells.number_type).kind != "f", numbers[:, position]
            values[:] = values.round() if is_whole else values.astype(cells.number_type)
    for _, table in container.tables(numbers[[_is_usable(row, encoder) for row in numbers]]):
        yield table.clone if hasattr(table, "clone") else table.copy


def _with_documents(
    container: Container, numbers: Floats, inputs: Inputs, rng: np.random.Generator
) -> Container:
    """Give each row its own document, of known terms amid what the vectorisers' options act on."""
    columns = list(container.columns)
    for position in {vectoriser.column for vectoriser in inputs.vectorisers}:
        known = [v.vocabulary + v.stop_words[:9] for v in inputs.vectorisers if v.column == position]
        texts = []
        for _ in numbers:
            terms = [own[i] for own in known if own for i in rng.integers(len(own), size=12)]
            pieces = [*terms, *terms[:3], *map(str.upper, terms[-2:]), *ODD_TEXT]
            texts.append(" ".join(pieces[i] for i in rng.permutation(len(pieces))[: 2 * len(pieces) // 3]))
        columns[position] = columns[position]._replace(texts=tuple(texts))
        numbers[:, position] = np.arange(len(numbers))
    return replace(container, columns=tuple(columns))


def _is_usable(row: Floats, encoder: Encoder) -> bool:
    try:
        return bool(_complete(row[np.newaxis], encoder)[0])
    except ValueError:  # rounding took it out of a transform's range
        return False


def _own_answers(estimator: Any, table: Table) -> dict[str, Array]:
    methods = [name for name in METHODS if hasattr(estimator, name)]
    try:
        return {name: np.asarray(getattr(estimator, name)(table())) for name in methods}
    except Exception as error:  # a user's class may raise anything
        raise Unsupported(
            f"{type(estimator).__name__} cannot answer complete rows in its own columns ({error!r:.200})",
            "Fit it again",
        ) from error


def _difference(
    source: Source,
    engine: Engine,
    numbers: Floats,
    theirs: dict[str, Array],
    tolerance: float,
    is_known: bool,
) -> str | None:
    """The first kind of answer that differs."""
    wanted = {"decisions": True, "probabilities": source.n_classes > 0, "shows_own": True}
    indices, scores, probabilities, _ = engine.answer(numbers, 0, bytearray(1), **wanted)
    is_compiled, features = not source.runs_python, engine.encoder.features(numbers)
    # A sum of large terms is only as exact as they are.
    floor = tolerance + 1e-9 * source.score_bounds(features).max(initial=0)
    is_tied = np.zeros(len(numbers), bool)
    if is_compiled and source.labels is not None:
        is_tied = _is_tied(source, engine.strategy.scorer.scores(features), probabilities, 10 * floor)
        is_tied &= is_known or is_tied.mean() <= 0.5  # else too little would be left to judge other code by
    ours = {"predict_proba": probabilities, "decision_function": scores, "predict": scores}
    for name, values in reversed(theirs.items()):
        if name == "predict" and source.labels is not None:
            agrees = (
                values.size == len(indices) and (values.ravel() == source.labels[indices])[~is_tied].all()
            )
        elif ours[name] is None or values.size != ours[name].size:
            agrees = not is_compiled  # a black box's scores in a shape of its own are not passed on
        else:
            gaps = abs(values.reshape(ours[name].shape) - ours[name])
            # LIBSVM stops its coupling early, and an isotonic curve can be steep.
            allowed = 100 * floor if name == "predict_proba" else floor + tolerance * abs(ours[name])
            agrees = not (gaps > allowed)[~is_tied].any()
        if not agrees:
            return "values" if source.labels is None else METHODS[name]
    return None


def _is_tied(source: Source, scores: Floats, probabilities: Floats | None, within: float) -> Flags:
    """The rows whose label, or whose votes, rounding may decide."""
    rule = source.rule
    if rule.kind == "probability_threshold" and probabilities is not None:
        gaps = probabilities[:, [rule.positive]] - rule.threshold
    elif rule.kind == "score_threshold":
        gaps = (-scores if rule.positive else scores) - rule.threshold
    elif source.scheme == "rest":
        gaps = np.diff(np.sort(scores)[:, -2:])
    else:
        gaps = scores
    if rule.kind == "likeliest" and probabilities is not None:
        gaps = np.hstack([gaps, np.diff(np.sort(probabilities)[:, -2:])])
    return np.asarray((abs(gaps) < min(within, 0.02)).any(axis=1))


def _culprit(estimator: Any, table: Table, numbers: Floats, tolerance: float) -> str:
    """The first step whose features differ, else the outermost class that is not scikit-learn's own."""
    inner = estimator
    while (unwrapped := thresholded(inner) if isinstance(inner, THRESHOLDS) else unwrap(inner)) is not None:
        inner = unwrapped
    if (
        isinstance(inner, Pipeline)
        and np.ndim(table()) == 2
        and (step := _first_differing_step(inner, table(), numbers, tolerance))
    ):
        return f"the step {type(step).__name__}"
    last = inner[-1] if isinstance(inner, Pipeline) else inner
    return type(next((part for part in objects_in(estimator) if not is_stock(part)), last)).__name__


def _first_differing_step(pipeline: Any, rows: Any, numbers: Floats, tolerance: float) -> Any:
    trace, features = start_trace(pipeline)
    for _, step in pipeline.steps[:-1]:
        try:
            features = follow(step, features, trace)
        except Unsupported:  # one that mixes features, and has no features of its own to compare
            return None if is_stock(step) else step
        if hasattr(step, "transform"):
            rows = step.transform(rows)
            theirs = np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows)
            if theirs.dtype.kind in "fiub":
                ours = Encoder(Inputs(tuple(trace.columns), tuple(features))).features(numbers)
                if ours.shape != theirs.shape or (abs(ours - theirs) > tolerance * (1 + abs(ours))).any():
                    return step
    return None
