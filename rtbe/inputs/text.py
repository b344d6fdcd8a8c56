"""A column of documents -> the values of its terms, as scikit-learn's vectorisers make them."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._runtime.lazy import cached_property
from .._runtime.types import Floats, Indices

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

    def write_all(self, documents: Sequence[str], rows: Iterable[Floats]) -> None:
        for document, values in zip(documents, rows, strict=True):
            self.write(document, values)

    def write(self, document: str, values: Floats) -> None:
        """Put the document's terms into `values`, which are zero."""
        counts: Counter[int] = Counter()
        for term, count in Counter(self._terms(document)).items():
            if self.n_hashed:
                code = _murmur(term.encode(errors="replace"))
                counts[abs(code) % self.n_hashed] += -count if code < 0 and self.alternates_sign else count
            elif (place := self._places.get(term)) is not None:
                counts[place] += count
        places = np.array(list(counts), np.intp)
        values[places] = self.weighed(places, np.array(list(counts.values()), float))

    def weighed(self, places: Indices, counts: Floats) -> Floats:
        """The values of one document's terms."""
        values = np.ones(len(counts)) if self.is_binary else counts
        values = np.log(values) + 1 if self.is_sublinear else values
        values = values * self._idf[places] if self.idf else values
        return (
            values / (np.linalg.norm(values, NORMS[self.norm]) or 1) if self.norm and len(values) else values
        )

    def _terms(self, text: str) -> Iterator[str]:
        text = text.lower() if self.lowers else text
        if self.accents and not text.isascii():
            is_kept = str.isascii if self.accents == "ascii" else lambda c: not unicodedata.combining(c)
            text = "".join(filter(is_kept, unicodedata.normalize("NFKD", text)))
        sizes = range(self.shortest, self.longest + 1)
        if self.analyser == "word":
            words = [word for word in self._tokens.findall(text) if word not in self._stop_words]
            yield from (" ".join(words[i : i + n]) for n in sizes for i in range(len(words) - n + 1))
        elif self.analyser == "char":
            text = SPACES.sub(" ", text)
            yield from (text[i : i + n] for n in sizes for i in range(len(text) - n + 1))
        else:
            for word in (f" {word} " for word in text.split()):
                # A word that is too short counts once, whole.
                own = range(min(self.shortest, len(word)), min(self.longest, len(word)) + 1)
                yield from (word[i : i + n] for n in own for i in range(len(word) - n + 1))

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

    def write_all(self, documents: Sequence[str], rows: Iterable[Floats]) -> None:
        made = self.transform(documents)
        made = made.toarray() if hasattr(made, "toarray") else np.asarray(made, float)
        for terms, values in zip(made, rows, strict=True):
            values[:] = terms


def _murmur(data: bytes) -> int:
    """Appleby's MurmurHash3 of 32 bits, with the seed 0, as a signed number."""
    word, state = 0xFFFFFFFF, 0
    for start in range(0, len(data), 4):
        block = int.from_bytes(data[start : start + 4], "little") * 0xCC9E2D51 & word
        state ^= (block << 15 | block >> 17) * 0x1B873593 & word
        if start + 4 <= len(data):
            state = ((state << 13 | state >> 19) * 5 + 0xE6546B64) & word
    state ^= len(data)
    state = (state ^ state >> 16) * 0x85EBCA6B & word
    state = (state ^ state >> 13) * 0xC2B2AE35 & word
    state ^= state >> 16
    return state - (state >> 31 << 32)
