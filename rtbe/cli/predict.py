"""`rtbe predict`: a stream of chunks in, a line for each row out."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from ..model import AdaptedModel, predictor_of
from .destination import streaming
from .layout import Request
from .output import writer_for
from .streams import Machines, StreamFlags
from .tables import locating, open_table


def predict_file(
    model: AdaptedModel,
    rows: str,
    request: Request,
    out: str,
    mask_risk: bool,
    max_risk: float | None,
    stream: StreamFlags | None = None,
) -> None:
    if hasattr(model, "classes_"):
        names = ["label", "risk"]
    elif max_risk is not None:
        raise ValueError("--max-risk is for classifiers. For other models, filter on --mask-risk's column.")
    else:
        names = ["value", "std"] if predictor_of(model).labels is None else ["label", "score"]
    names += ["faults"] * bool(stream and stream.health)
    names += ["mask_risk"] * mask_risk + ["abstain"] * (max_risk is not None)

    make_writer = writer_for(out)
    with (
        open_table(rows, request) as (layout, chunks),
        streaming(out) as file,
        _progress(rows, out) as advance,
    ):
        passed, is_empty = [layout.names[position] for position in layout.others], True
        machines = stream and Machines(model, stream, layout)
        with closing(make_writer(file, passed, names)) as writer:
            for chunk in chunks:
                if not len(chunk.cells):
                    continue
                with locating(chunk, layout):
                    streamed = machines.answer(chunk) if machines else None
                    answers = _answers(model, chunk.cells, names, max_risk, streamed)
                writer.write(list(chunk.others.values()), answers)
                advance(chunk.n_bytes)
                is_empty = False
            if is_empty:
                nothing = _answers(model, np.empty((0, model.n_features_in_)), names, max_risk)
                writer.write([pa.array([], pa.string())] * len(passed), nothing)


def _answers(
    model: AdaptedModel, X: Any, names: list[str], max_risk: float | None, streamed: list[Any] | None = None
) -> list[Any]:
    faults = [np.empty(0, str)] if "faults" in names else []
    if streamed:
        first, second, *faults = streamed
    elif "value" in names:
        first, second = model.predict(X, return_std=True)
    elif "score" in names:
        first, second = model.predict(X), model.decision_function(X)
    else:
        first, second = model.answer(X)
    answers: list[Any] = [first, second, *faults]
    if "mask_risk" in names:
        answers.append(model.mask_risk(X))
    if max_risk is not None:
        answers.append(second > max_risk)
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
