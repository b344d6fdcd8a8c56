"""Finds the steps of a called estimator that turn a column of documents into numbers.

A completion cannot be written as a document. So rtbe runs those steps itself, completes their numbers, and
hands these to the rest of the estimator.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import cycle
from typing import Any, cast

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from .._runtime.types import Floats
from ..inputs.containers import column_of, is_categorical, present_cells
from ..inputs.rows import NUMERIC_KINDS, is_frame
from ..inputs.schema import Inputs
from ..inputs.text import CalledVectoriser
from ..scorers.black_box import BlackBox
from .agreement import ODD_TEXT
from .private import branch_columns
from .refusals import Unsupported
from .steps import is_a, objects_in
from .vectorisers import NAMES

SHARED = "a step that takes other columns with them. Give each column of text a branch of its own"


def find_vectorisers(estimator: Any, X: Any, inputs: Inputs) -> tuple[CalledVectoriser, ...]:
    """`inputs` are the user's columns, as far as the estimator's first steps tell."""
    texts = {i: own for i in np.flatnonzero(inputs.used).tolist() if (own := _texts(X, inputs, i))}
    prose = {i for i, own in texts.items() if _is_prose(own, column_of(X, inputs, i), estimator)}
    frames = {i: (type(X), inputs.keys[i]) for i in texts if is_frame(X) and inputs.has_names}
    found: list[CalledVectoriser] = []
    taken: set[int] = set()
    for part in objects_in(estimator):
        for steps, columns in () if id(part) in taken else _candidates(part, inputs, list(texts)):
            tried = (
                _tried(
                    CalledVectoriser(column=i, steps=steps, frame=frames.get(i), takes_table=form), texts[i]
                )
                for i in columns
                for form in (False, True)
            )
            if vectoriser := next(filter(None, tried), None):
                found.append(vectoriser)
                taken |= set(map(id, objects_in(steps)))
    documents = {v.column for v in found if v.column in prose or _has_vectoriser(v.steps)}
    if _has_vectoriser(estimator) and (lost := prose - documents):
        raise Unsupported(f"the documents of {inputs.describe(min(lost))} go to {SHARED}", "Part them")
    return tuple(vectoriser for vectoriser in found if vectoriser.column in documents)


def check_documents(box: BlackBox, X: Any, features: Floats) -> None:
    """Unsupported, if the estimator does more with a document than the steps that rtbe has found do.

    `features` are rows with no holes. They are given documents of `X`, half of them with odd text added.
    """
    features = features.copy()
    columns, numbers, stop = list(box.container.columns), box.numbers(features), 0
    vectorisers = cast("tuple[CalledVectoriser, ...]", box.inputs.vectorisers)
    free = {v.column for v in vectorisers if _has_vectoriser(v.steps)}  # other code may parse, say, dates
    for vectoriser in vectorisers:
        own = cycle(_texts(X, box.inputs.given, column := vectoriser.column))
        odd = ODD_TEXT if column in free else ()
        texts = tuple(" ".join([next(own), *odd * (i % 2)]) for i in range(len(features)))
        features[:, stop : (stop := stop + vectoriser.width)] = vectoriser.dense(texts)
        columns[column] = columns[column]._replace(texts=texts, constant=None)
        numbers[:, column] = np.arange(len(features))
    for rows, table in replace(box.container, columns=tuple(columns)).tables(numbers):
        theirs = np.ravel(getattr(box.estimator, box.method)(table))
        if box.method == "predict" and box.labels is not None:
            agrees = np.array_equal(theirs, box.labels[box.predict(features[rows])])
        else:
            agrees = np.allclose(theirs, box.call(box.method, features[rows]).ravel())
        if not agrees:
            raise Unsupported(f"its documents go to {SHARED}", "Part them")


def _candidates(part: Any, inputs: Inputs, texts: list[int]) -> Iterator[tuple[Any, list[int]]]:
    """Steps that may take one column of text and give numbers, with the columns that it could be."""
    if isinstance(part, ColumnTransformer) and hasattr(part, "transformers_"):
        names = getattr(part, "feature_names_in_", range(part.n_features_in_))
        for name, branch, _ in part.transformers_:
            own = [] if isinstance(branch, str) else [names[i] for i in branch_columns(part, name)]
            yield (branch,), [i for i in texts if own in ([i], [inputs.keys[i]])]
    elif isinstance(part, Pipeline):
        steps = tuple(step for _, step in part.steps if hasattr(step, "transform"))
        count = next((i for i, step in enumerate(steps, 1) if _has_vectoriser(step)), 0)
        if count and not any(isinstance(inner, ColumnTransformer) for inner in objects_in(steps[:count])):
            yield steps[:count], texts


def _tried(vectoriser: CalledVectoriser, documents: list[str]) -> CalledVectoriser | None:
    """With its width and the form of its terms, if it gives a row of numbers for each document."""
    documents = documents[:3]
    try:
        with warnings.catch_warnings(action="ignore"):
            made = vectoriser.transform(documents)
    except Exception:  # a step that takes another column, or another form, may raise anything
        return None
    made = made if is_frame(made) else made.tocsr() if hasattr(made, "tocsr") else np.asarray(made)
    is_numeric = (np.asarray(made) if is_frame(made) else made).dtype.kind in NUMERIC_KINDS
    if not is_numeric or made.shape[:-1] != (len(documents),):
        return None
    return replace(vectoriser, n_hashed=made.shape[1], blank=deepcopy(made[:0]))


def _has_vectoriser(steps: Any) -> bool:
    return any(is_a(part, *NAMES) for part in objects_in(steps))


def _is_text(cell: Any, inputs: Inputs, column: int) -> bool:
    return isinstance(cell, str) and not inputs.columns[column].is_marker(cell)


def _texts(X: Any, inputs: Inputs, column: int) -> list[str]:
    series = column_of(X, inputs, column)
    is_numeric = getattr(getattr(series, "dtype", None), "kind", "O") in "fiub"
    return [] if is_numeric else [cell for cell in present_cells(series) if _is_text(cell, inputs, column)]


def _is_prose(texts: list[str], series: Any, estimator: Any) -> bool:
    """Whether the texts mostly differ, and are not categories that something looks up."""
    known = (values for part in objects_in(estimator) for values in getattr(part, "categories_", ()))
    is_looked_up = is_categorical(series) or any(texts[0] in list(np.ravel(values)) for values in known)
    return not is_looked_up and 2 * len(set(texts)) > len(texts)
