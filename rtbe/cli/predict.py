"""`rtbe predict`: a stream of chunks in, a line for each row out."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .._runtime.types import Array, Flags
from ..answers import ANSWERS
from ..model import AdaptedModel, predictor_of
from ..risk.held_out import by_mask
from .arrays import from_texts
from .destination import streaming
from .layout import Request
from .output import writer_for
from .streams import Machines, StreamFlags
from .tables import locating, open_table


class Wanted(NamedTuple):
    """The columns that the user asked for, beyond the answer."""

    mask_risk: bool = False
    max_risk: float | None = None
    coverage: float | None = None
    by_class: bool = False
    novelty: bool = False


def predict_file(
    model: AdaptedModel,
    rows: str,
    request: Request,
    out: str,
    wanted: Wanted,
    stream: StreamFlags | None = None,
) -> None:
    names = _names(model, wanted, stream)
    make_writer = writer_for(out)
    with (
        streaming(out) as file,  # first, or /dev/fd/3 would come to mean ROWS
        open_table(rows, request) as (layout, chunks),
        _progress(rows, out) as advance,
    ):
        passed = [layout.names[position] for position in layout.others]
        machines = stream and Machines(model, stream, layout, rows, request)
        with closing(make_writer(file, passed, names)) as writer:
            columns, is_empty = [from_texts([])] * len(passed), True
            for chunk in chunks:
                columns = list(chunk.others.values())
                if not len(chunk.cells):
                    continue
                with locating(chunk, layout):
                    streamed = machines.answer(chunk) if machines else None
                    answers = _answers(model, chunk.cells, names, wanted, streamed)
                writer.write(columns, answers)
                advance(chunk.n_bytes)
                is_empty = False
            if is_empty:
                writer.write(columns, _answers(model, np.empty((0, model.n_features_in_)), names, wanted))
        if machines:
            machines.warn_of_odd_times()


def _names(model: AdaptedModel, wanted: Wanted, stream: StreamFlags | None) -> list[str]:
    predictor = predictor_of(model)
    if wanted.max_risk is not None and not predictor.can("risk"):
        raise ValueError("--max-risk is for classifiers. For other models, filter on --mask-risk's column.")
    names = list(ANSWERS[predictor.source.task]._fields) + ["faults"] * bool(stream and stream.health)
    if wanted.by_class and (wanted.coverage is None or "label" not in names):
        raise ValueError("--by-class goes with --coverage, for a classifier.")
    if wanted.coverage is not None:
        if stream:
            raise ValueError("--coverage holds for rows that are answered alone, so not with --stream.")
        predictor.guarantees("predict_set" if "label" in names else "predict_interval")
        names += ["set"] if "label" in names else ["low", "high"]
    names += ["novelty"] * wanted.novelty + ["mask_risk"] * wanted.mask_risk
    return names + ["abstain"] * (wanted.max_risk is not None)


def _sets_as_text(model: AdaptedModel, sets: Flags) -> Array:
    """Labels with | between them. One that holds a | or a quotation mark is quoted as in JSON."""
    words = [str(label) for label in model.classes_.tolist()]
    words = [json.dumps(word, ensure_ascii=False) if {"|", '"'} & set(word) else word for word in words]
    texts = np.empty(len(sets), object)
    for members, rows in by_mask(sets):
        texts[rows] = "|".join(compress(words, members))
    return texts.astype(str)


def _answers(
    model: AdaptedModel, X: Any, names: list[str], wanted: Wanted, streamed: list[Any] | None = None
) -> list[Any]:
    faults = [np.empty(0, str)] if "faults" in names else []
    first, second, *faults = streamed or (*model.answer(X), *faults)
    answers: list[Any] = [first, second, *faults]
    if wanted.coverage is not None and "set" in names:
        answers.append(_sets_as_text(model, model.predict_set(X, wanted.coverage, by_class=wanted.by_class)))
    elif wanted.coverage is not None:
        answers += list(model.predict_interval(X, wanted.coverage).T.copy())
    if wanted.novelty:
        answers.append(model.novelty(X))
    if "mask_risk" in names:
        answers.append(model.mask_risk(X))
    if wanted.max_risk is not None:
        answers.append((second > wanted.max_risk) | predictor_of(model).is_far(X))
    return answers


@contextmanager
def _progress(rows: str, out: str) -> Iterator[Any]:
    """A bar on a terminal, unless the answers are going there too."""
    if not sys.stderr.isatty() or (out == "-" and sys.stdout.isatty()):
        yield lambda n_bytes: None
        return
    from tqdm import tqdm

    size = os.path.getsize(rows) if os.path.isfile(rows) else None
    with tqdm(total=size, unit="B", unit_scale=True, leave=False) as bar:
        yield bar.update
