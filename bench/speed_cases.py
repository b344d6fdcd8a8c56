"""What `python -m bench.speed` times. A case takes a model's name and a runner's, and returns one call."""

import itertools
import json
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC

import rtbe

from . import datasets, limits
from .peers import IMPUTERS, PEERS, agrees

SOURCES = {name: name for name in ("cancer", "digits", "usps")} | {
    name: f"tables/{name}" for name in ("pendigits", "flavia")
}
DATA = [Path(source).name for source in datasets.available(SOURCES.values())]
BATCH_ROWS = {"cancer": 10_000, "digits": 2_000, "usps": 500, "pendigits": 2_000, "flavia": 1_000}
MISSING = 0.3
ROWS_IN_TURN = 200
# The number of masks that take turns. A model that must meet each mask as a new one is given no cache.
MASKS = {"complete": 0, "one mask": 1, "ten masks": 10, "new masks": None}
GRAMS, N_DOCUMENTS = {"words": 1, "words and pairs": 2}, 500
# Features, support vectors and classes.
GROWTH = {
    "base": (50, 500, 2),
    "10x features": (500, 500, 2),
    "10x support vectors": (50, 5000, 2),
    "10x classes": (50, 500, 20),
}


@cache
def problem(name, regression=False):
    """The SVM, its training rows and targets, and other rows. A regression learns the class's number."""
    if name in GROWTH:
        return synthetic(*GROWTH[name])
    X, X_test, y, _ = datasets.split(SOURCES[name])
    y = np.unique(y, return_inverse=True)[1]
    return (SVR if regression else SVC)(C=10).fit(X, y), X, y, X_test


def synthetic(n_features, n_vectors, n_classes):
    """So small a C makes every training row a support vector."""
    X, y = make_classification(
        n_vectors, n_features, n_informative=20, n_redundant=20, n_classes=n_classes, flip_y=0, random_state=0
    )
    return SVC(C=1e-3).fit(X, y), X, y, X


@cache
def peer(name, who, regression=False):
    build, dtype = PEERS[who]
    svm, X, y, X_test = problem(name, regression)
    predict = build(svm, X.astype(dtype), y)
    assert agrees(predict, X_test[:200].astype(dtype), svm.predict(X_test[:200]))
    return predict


@cache
def ours(name, who="one mask", regression=False, **options):
    no_cache = {"cache_bytes": 0} if MASKS[who] is None else {}
    return rtbe.adapt(problem(name, regression)[0], **options, **no_cache)


def mask(width, seed=0):
    return np.random.default_rng(seed).permutation(width) >= round(MISSING * width)


@cache
def rows_for(name, who, count=ROWS_IN_TURN):
    X = problem(name)[3]
    X = np.resize(X, (count, X.shape[1])).astype(float)
    if who in PEERS:
        return X.astype(PEERS[who][1])
    if MASKS[who] == 0:
        return X
    masks = [mask(X.shape[1], seed) for seed in range(MASKS[who] or count)]
    return np.where(np.resize(masks, X.shape), X, np.nan)


def in_turn(call, rows):
    """A call that takes the next row each time."""
    return map(call, itertools.cycle(list(rows))).__next__


def one_row(name, who):
    if who in PEERS:
        return in_turn(peer(name, who), rows_for(name, who)[:, np.newaxis])
    if who in IMPUTERS:
        svm, X, *_ = problem(name)
        fill = IMPUTERS[who]().fit(X).transform
        return in_turn(lambda row: svm.predict(fill(row)), rows_for(name, "new masks")[:, np.newaxis])
    return in_turn(ours(name, who).decide, rows_for(name, who))


def novelty(name, who):
    return in_turn(ours(name, who).novelty_one, rows_for(name, who))


def limit(name, who):
    if who == "arithmetic":
        return limits.arithmetic()
    return limits.bandwidth(limits.work(ours(name, regression=who == "regression"), MISSING, False)[1])


@cache
def categories(as_text):
    """The model, and rows of 20 numbers and 10 categories: as dicts from JSON, or as arrays with codes."""
    X, y = make_classification(600, 30, random_state=0)
    X = pd.DataFrame(X).add_prefix("column ")
    coded = list(X)[20:]
    X[coded] = X[coded].clip(-1, 1).round()
    if as_text:
        X[coded] = X[coded].map({-1: "low", 0: "middle", 1: "high"}.get)
    steps = make_column_transformer((OneHotEncoder(), coded), remainder=StandardScaler())
    holed = X[:ROWS_IN_TURN].where(np.resize(mask(30), (ROWS_IN_TURN, 30)))
    rows = json.loads(holed.to_json(orient="records")) if as_text else np.ascontiguousarray(holed)
    return rtbe.adapt(make_pipeline(steps, SVC()).fit(X, y)), rows


def reading(_, who):
    model, rows = categories(who == "a dict")
    return in_turn(model.answer_one, rows)


@cache
def text_model(name):
    """The documents are made up: 10 to 90 words each, by Zipf's law."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=2 * N_DOCUMENTS)
    texts = [" ".join(f"w{i}" for i in (rng.zipf(1.15, rng.integers(10, 90)) + 7 * k) % 60_000) for k in y]
    source = make_pipeline(TfidfVectorizer(ngram_range=(1, GRAMS[name])), LinearSVC())
    return source.fit(texts[:N_DOCUMENTS], y[:N_DOCUMENTS]), rtbe.adapt(source), texts[N_DOCUMENTS:]


def documents(name, who):
    source, model, texts = text_model(name)
    return partial((model if who == "rtbe" else source).predict, texts)


def latency(name, who):
    return one_row(name, who)


def batch(name, who):
    predict = peer(name, who) if who in PEERS else ours(name, who).predict
    return partial(predict, rows_for(name, who, BATCH_ROWS[name]))


def regression(name, who):
    if who in PEERS:
        return in_turn(peer(name, who, regression=True), rows_for(name, who)[:, np.newaxis])
    model, rows = ours(name, regression=True), rows_for(name, "one mask")
    if who == "answer_one":
        return in_turn(model.answer_one, rows)
    return in_turn(partial(model.predict, return_std=True), rows[:, np.newaxis])


def threads(name, who):
    count, masks = who.split(", ")
    rows = rows_for(name, masks, BATCH_ROWS[name])
    return partial(
        ours(name, masks, n_jobs=int(count)).predict, np.tile(rows, (10 if MASKS[masks] else 3, 1))
    )


def adapt(name, who):
    return partial(rtbe.adapt, problem(name)[0], strategy=who)


def growth(name, who):
    return adapt(name, "conditional") if who == "adapt" else one_row(name, who)


def bias_estimation(name, who):
    """The strategy "rtbe"."""
    if who == "a new mask":
        masks = [mask(problem(name)[1].shape[1], seed) for seed in (0, 1)]
        return in_turn(lambda present: ours(name, "new masks", strategy="rtbe").for_mask(present).bias, masks)
    if who == "one row":
        return in_turn(ours(name, strategy="rtbe").predict_one, rows_for(name, "one mask"))
    return partial(
        ours(name, strategy="rtbe", dtype=who).predict, rows_for(name, "one mask", BATCH_ROWS[name])
    )


CASES = {
    one_row: (DATA, [*MASKS, *PEERS, *IMPUTERS]),
    batch: (DATA, ["complete", "one mask", "new masks", *PEERS]),
    regression: (DATA, ["answer_one", "predict", *PEERS]),
    threads: (DATA, [f"{count}, {masks}" for masks in ("one mask", "new masks") for count in (1, 2)]),
    novelty: (DATA, ["one mask", "new masks"]),
    limit: (DATA, ["arithmetic", "classification", "regression"]),
    reading: (["30 columns"], ["an array", "a dict"]),
    documents: (GRAMS, ["rtbe", "scikit-learn"]),
    latency: (DATA, ["one mask", "new masks"]),
    adapt: (DATA, ["conditional"]),
    growth: (GROWTH, ["one mask", "new masks", "adapt"]),
    bias_estimation: (DATA, ["one row", "float64", "float32", "a new mask"]),
}
