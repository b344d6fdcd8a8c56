"""A column of documents -> the values of its terms, as scikit-learn's vectorisers make them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse
from typing import Any

import numpy as np

from .._runtime.lazy import cached_property
from .._runtime.types import Floats
from ._terms import hashes_of, places_of
from .entries import Entries

ANALYSERS = ("word", "char", "char_wb")
NORMS = {"l1": 1, "l2": 2}
MAX_GRAM = 100
SPACES = re.compile(r"\s\s+")


@dataclass(frozen=True, kw_only=True, repr=False)
class Vectoriser:
    """Terms are looked up in `vocabulary`, or without one hashed into `n_hashed` places."""

    column: int
    vocabulary: tuple[str, ...] = ()
    n_hashed: int = 0
    alternates_sign: bool = False
    lowers: bool = True
    accents: str = ""  # how they are stripped: "ascii" or "unicode"
    analyser: str = "word"
    pattern: str = ""
    stop_words: tuple[str, ...] = ()
    shortest: int = 1  # of the n-grams
    longest: int = 1
    is_binary: bool = False
    is_sublinear: bool = False
    idf: tuple[float, ...] = ()
    norm: str = ""

    def __post_init__(self) -> None:
        try:
            has_one_group = self._tokens.groups <= 1
        except re.error:
            has_one_group = False
        if not (
            has_one_group
            and self.analyser in ANALYSERS
            and self.accents in ("", "ascii", "unicode")
            and self.norm in ("", *NORMS)
            and 1 <= self.shortest <= self.longest <= MAX_GRAM
            and (self.n_hashed == 0 if self.vocabulary else self.n_hashed >= 0)
            and len(self.idf) in (0, self.width)
            and np.isfinite(self._idf).all()
        ):
            raise ValueError("The model's text vectoriser has settings that rtbe cannot follow.")

    @property
    def width(self) -> int:
        return len(self.vocabulary) or self.n_hashed

    def terms(self, documents: Sequence[str]) -> Entries:
        """Each document is a row."""
        code = hashes_of if self.n_hashed else partial(places_of, vocabulary=self._places)
        found = [code(self._terms(document)) for document in documents]
        codes = np.concatenate([np.empty(0, np.intp), *found])
        rows = np.arange(len(found)).repeat(list(map(len, found)))
        if not self.n_hashed:
            codes, rows = codes[codes >= 0], rows[codes >= 0]
        keys, which = np.unique(rows * self.width + abs(codes) % self.width, return_inverse=True)
        counts = np.bincount(which, np.where(self.alternates_sign & (codes < 0), -1.0, 1.0))
        return self.weighed(Entries(keys // self.width, keys % self.width, counts.astype(float)))

    def dense(self, documents: Sequence[str]) -> Floats:
        values, terms = np.zeros((len(documents), self.width)), self.terms(documents)
        values[terms.rows, terms.columns] = terms.values
        return values

    def weighed(self, counts: Entries) -> Entries:
        """The values of terms that occur so often."""
        values = np.ones(len(counts.values)) if self.is_binary else counts.values
        values = np.log(values) + 1 if self.is_sublinear else values
        values = values * self._idf[counts.columns] if self.idf else values
        if power := NORMS.get(self.norm):
            norms = np.bincount(counts.rows, abs(values) ** power) ** (1 / power)
            values = values / np.where(norms > 0, norms, 1)[counts.rows]
        return counts._replace(values=values)

    def _terms(self, text: str) -> list[str]:
        text = text.lower() if self.lowers else text
        if self.accents and not text.isascii():
            is_kept = str.isascii if self.accents == "ascii" else lambda c: not unicodedata.combining(c)
            text = "".join(filter(is_kept, unicodedata.normalize("NFKD", text)))
        if self.analyser == "word":
            words = self._tokens.findall(text)
            words = list(filterfalse(self._stop_words.__contains__, words)) if self.stop_words else words
            grams = words.copy() if self.shortest == 1 else []
            for n in range(max(self.shortest, 2), self.longest + 1):
                grams += map(" ".join, zip(*(words[i:] for i in range(n)), strict=False))
            return grams
        sizes = range(self.shortest, self.longest + 1)
        if self.analyser == "char":
            text = SPACES.sub(" ", text)
            return [text[i : i + n] for n in sizes for i in range(len(text) - n + 1)]
        return [  # a word that is too short counts once, whole
            word[i : i + n]
            for word in (f" {word} " for word in text.split())
            for n in range(min(self.shortest, len(word)), min(self.longest, len(word)) + 1)
            for i in range(len(word) - n + 1)
        ]

    @cached_property
    def _tokens(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {term: place for place, term in enumerate(self.vocabulary)}

    @cached_property
    def _stop_words(self) -> frozenset[str]:
        return frozenset(self.stop_words)

    @cached_property
    def _idf(self) -> Floats:
        return np.array(self.idf, float)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CalledVectoriser(Vectoriser):
    """Its `n_hashed` terms are whatever numbers the source's own fitted `steps` make of a document."""

    steps: tuple[Any, ...]
    frame: tuple[Any, str] | None = None  # its class and the column's name, if the source takes a frame
    takes_table: bool = False  # of that one column, and not the column itself
    blank: Any = None  # what they give, without its rows

    def transform(self, documents: Sequence[str]) -> Any:
        if self.frame:
            kind, name = self.frame
            made = kind({name: list(documents)})[[name] if self.takes_table else name]
        else:
            made = np.array(documents, object).reshape((-1, 1) if self.takes_table else -1)
        for step in self.steps:
            made = step.transform(made)
        return made

    def terms(self, documents: Sequence[str]) -> Entries:
        made = self.transform(documents)
        return Entries.of(made if hasattr(made, "tocoo") else np.asarray(made, float))
