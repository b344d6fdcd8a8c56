"""scikit-learn's text vectorisers, as terms that are made from one column of documents."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..inputs.schema import MAX_FEATURES, Feature
from ..inputs.text import Vectoriser
from .graph import Graph
from .refusals import Unsupported
from .steps import Features, is_untouched, mixes, rescale

NAMES = "CountVectorizer", "TfidfVectorizer", "HashingVectorizer"


@mixes(*NAMES)
def _vectoriser(step: Any, features: Features, graph: Graph) -> Features:
    name = type(step).__name__
    own_code = step.preprocessor, step.tokenizer, step.analyzer, step.strip_accents
    if (
        any(map(callable, own_code))
        or step.input != "content"
        or not type(step).__module__.startswith("sklearn.")
    ):
        raise Unsupported(
            f"The step {name} reads or splits text by code that rtbe cannot look into",
            "Prepare the text yourself, and give the vectoriser a token_pattern",
        )
    if len(features) != 1 or not is_untouched(features[0]) or features[0].column >= graph.n_given:
        raise Unsupported(
            f"The step {name} does not get one of the user's columns", "Give it one by its name"
        )
    vocabulary = getattr(step, "vocabulary_", {})
    if (width := graph.n_filled + (len(vocabulary) or step.n_features)) > MAX_FEATURES:
        raise ValueError(
            f"With the step {name} a row has {width:,} features, past the limit of {MAX_FEATURES:,}. "
            "Lower its n_features or max_features."
        )
    vectoriser = Vectoriser(
        column=features[0].column,
        vocabulary=tuple(map(str, sorted(vocabulary, key=vocabulary.__getitem__))),
        n_hashed=int(getattr(step, "n_features", 0)),
        alternates_sign=bool(getattr(step, "alternate_sign", False)),
        lowers=bool(step.lowercase),
        accents=step.strip_accents or "",
        analyser=step.analyzer,
        pattern=step.token_pattern if step.analyzer == "word" else "",
        stop_words=tuple(sorted(map(str, step.get_stop_words() or ()))),
        shortest=int(step.ngram_range[0]),
        longest=int(step.ngram_range[1]),
        is_binary=bool(step.binary),
        norm=getattr(step, "norm", None) or "",
    )
    return graph.add_terms(_weighed(vectoriser, step) if hasattr(step, "use_idf") else vectoriser)


@mixes("TfidfTransformer")
def _tfidf(step: Any, features: Features, graph: Graph) -> Features:
    if graph.vectorisers:
        last, stop = graph.vectorisers[-1], graph.n_filled
        terms = list(map(Feature, range(stop - last.width, stop)))
        # A later norm undoes an earlier one, unless logarithms are taken between them.
        loses_norm = not last.norm or (step.norm and not step.sublinear_tf)
        if features == terms and loses_norm and not (last.idf or last.is_sublinear):
            graph.vectorisers[-1] = _weighed(last, step)
            return features
    if step.sublinear_tf:
        raise Unsupported(
            "The step TfidfTransformer takes logarithms of counts that no vectoriser made just before it",
            "Put the vectoriser in the pipeline",
        )
    features = rescale(features, 0, step.idf_ if step.use_idf else 1)
    return graph.add(step.norm, features) if step.norm else features


def _weighed(vectoriser: Vectoriser, step: Any) -> Vectoriser:
    idf = tuple(np.asarray(step.idf_, float).tolist()) if step.use_idf else ()
    return replace(vectoriser, is_sublinear=bool(step.sublinear_tf), idf=idf, norm=step.norm or "")
