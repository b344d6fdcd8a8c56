"""Your own model and rows: rtbe beside the source and each installed peer that can run it.

The source and the peers get complete rows: yours, with rtbe's guesses in any holes.
"""

import warnings
from functools import partial
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import rtbe
from rtbe.cli.layout import Request
from rtbe.cli.models import ModelFlags, kind_of, open_model
from rtbe.cli.tables import read_labelled
from rtbe.model import predictor_of

from .peers import PEERS, TREE_PEERS, agrees
from .speed_cases import MISSING, ROWS_IN_TURN, in_turn, mask

MOST_ROWS = 10_000
OTHERS = {name: peer for name, peer in (PEERS | TREE_PEERS).items() if name != "scikit-learn"}
OURS = ["complete", "your rows", f"{MISSING:.0%} missing, one mask", f"{MISSING:.0%} missing, new masks"]
BOTH_WAYS = pytest.mark.parametrize("way", ["one row", "batch"])


class Own(NamedTuple):
    source: Any  # None unless it came in a pickle
    model: rtbe.AdaptedModel
    forgetful: rtbe.AdaptedModel  # which meets each mask as a new one
    rows: np.ndarray
    complete: np.ndarray


@pytest.fixture(scope="module")
def own(request):
    path, rows, data = map(request.config.getoption, ("model", "rows", "data"))
    flags = partial(ModelFlags, allow_pickle=True, data=data)
    try:
        model = open_model(path, flags(), Request())
        forgetful = open_model(path, flags(settings={"cache_bytes": 0}), Request())
        inputs = predictor_of(model).inputs.given
        rows = read_labelled(rows, Request(inputs=inputs), None, needs_targets=False)[0][:MOST_ROWS]
    except (OSError, TypeError, ValueError) as error:
        pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)
    source = joblib.load(path) if kind_of(path) == "pickle" else None
    return Own(source if hasattr(source, "predict") else None, model, forgetful, rows, model.complete(rows))


@pytest.fixture
def time(benchmark, way, own):
    def run(one_row, singly, batch, rows):
        benchmark.group = "one row" if way == "one row" else f"a batch of {len(own.rows):,} rows"
        call = in_turn(one_row, singly) if way == "one row" else partial(batch, rows)
        with threadpool_limits(1):
            call()
            benchmark(call)

    return run


@BOTH_WAYS
@pytest.mark.parametrize("rows", OURS)
def test_rtbe(own, time, rows):
    """With a risk or a std."""
    model, X = own.forgetful if rows == OURS[3] else own.model, own.rows if rows == OURS[1] else own.complete
    if rows in OURS[2:]:
        masks = [mask(X.shape[1], seed * (rows == OURS[3])) for seed in range(len(X))]
        X = np.where(masks, X, np.nan)
    one_row = model.decide if hasattr(model, "classes_") else model.answer_one
    time(one_row, X[:ROWS_IN_TURN], model.answer, X)


def for_source(own):
    names = getattr(own.source, "feature_names_in_", None)
    return own.complete if names is None else pd.DataFrame(own.complete, columns=names).infer_objects()


@BOTH_WAYS
def test_source(own, time):
    if own.source is None:
        pytest.skip("Only a pickle holds the source itself.")
    X = for_source(own)
    X = np.ravel(X) if predictor_of(own.model).inputs.is_one_document else X
    singly = [X[i : i + 1] for i in range(min(len(X), ROWS_IN_TURN))]
    time(own.source.predict, singly, own.source.predict, X)


@pytest.fixture(scope="module", params=OTHERS)
def peer(request, own):
    if own.source is None:
        pytest.skip("A peer needs the source itself, from a pickle.")
    build, dtype = OTHERS[request.param]
    try:
        X = own.complete.astype(dtype)
        with warnings.catch_warnings(action="ignore"):
            predict = build(own.source, X)
            is_same = agrees(predict, X[:ROWS_IN_TURN], own.model.predict(own.complete[:ROWS_IN_TURN]))
    except Exception as error:  # it is not installed, or its converter has its own ways to refuse a model
        pytest.skip(f"{request.param}: {error!s:.200}")
    if not is_same:
        pytest.skip(f"{request.param} gives other answers than the source.")
    return predict, X


@BOTH_WAYS
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_peer(peer, time):
    predict, X = peer
    time(predict, X[:ROWS_IN_TURN, np.newaxis], predict, X)
