"""A cell's text -> a number, a hole or a label."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable

from .._runtime.types import Array
from ..inputs.schema import TRUTH, Column, abridged
from .layout import tidied

MISSING = ("", "NA", "NaN", "nan", "?")
NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)", re.ASCII | re.IGNORECASE)
MARKED = re.compile(r"[+-]?(?:[\d.,\xa0\u202f]*\d)?([.,])\d+(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*", re.ASCII)  # 1,234: a thousand, or one?
OTHER_MARK = {".": ",", ",": "."}


def looks_numeric(text: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return bool(NUMBER.fullmatch(text.strip().replace(",", ".")) or MARKED.fullmatch(text.strip()))


def is_hole(word: str, column: Column) -> bool:
    """A marker that is a number, such as -1, also marks a hole among words."""
    if word in MISSING or word in column.markers:
        return True
    return NUMBER.fullmatch(word) is not None and float(word) in column.markers


def are_booleans(texts: Iterable[str | None], column: Column) -> bool:
    """A "true" among numbers is a mistake."""
    words = ((text or "").strip() for text in texts)
    return all(word.lower() in TRUTH or word in (*MISSING, *column.markers) for word in words)


class Notation:
    """How one file writes numbers. Until a cell shows the decimal mark, `decimal` is None."""

    def __init__(self, decimal: str | None, thousands: str | None, point_is_usual: bool) -> None:
        if thousands is not None and thousands == decimal:
            raise ValueError("--decimal and --thousands must differ.")
        self.decimal = decimal or OTHER_MARK.get(thousands or "")
        self.thousands, self._point_is_usual = thousands, point_is_usual

    def settle(self, texts: Iterable[str]) -> None:
        if self.decimal is not None:
            return
        marked = [match for text in texts if (match := MARKED.fullmatch(text.strip()))]
        proofs = Counter(match[1] for match in marked if not GROUPED.fullmatch(match[0]))
        if proofs:
            self.decimal = "," if proofs[","] > proofs["."] else "."
        elif self._point_is_usual and any(match[1] == "." for match in marked):
            self.decimal = "."

    def number(self, text: str, column: Column, is_boolean: bool = False) -> float:
        """Raises a ValueError whose message goes on from the cell's place."""
        word = text.strip()
        if word in MISSING or word in column.markers:
            return math.nan
        if (is_boolean or (column.categories and {*column.categories} <= {0, 1})) and word.lower() in TRUTH:
            return TRUTH[word.lower()]
        plain = word.replace("\N{MINUS SIGN}", "-")
        mark = self.decimal
        if self.thousands is not None:
            plain = _ungrouped(plain, r"\s" if self.thousands == " " else re.escape(self.thousands))
        elif not plain.isascii():
            plain = _ungrouped(plain, r"[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]")
        elif mark is not None and "." in plain and "," in plain:  # with both, neither is in doubt
            plain = _ungrouped(plain, re.escape(OTHER_MARK[mark]))
        if not any(other in plain for other in ".," if other != mark):
            plain = plain.replace(",", ".")
            if NUMBER.fullmatch(plain):
                return float(plain)
        raise ValueError(f"holds {word[:60]!r}, {self._objection(word)}.")

    def _objection(self, word: str) -> str:
        if not MARKED.fullmatch(word):
            return (
                "which is not a number. A missing value is an empty cell, NA, NaN or ?; for another "
                "spelling, pass it to --missing-values"
            )
        if self.decimal is None:
            mark = "," if "," in word else "."
            return (
                f"where {mark!r} could mark decimals or thousands. "
                f"Pass --decimal {mark!r} or --thousands {mark!r}"
            )
        return (
            f"but the file's decimal mark is {self.decimal!r}. If this one groups thousands, pass "
            f"--thousands {OTHER_MARK[self.decimal]!r}"
        )


def _ungrouped(word: str, mark: str) -> str:
    """Only whole groups of three lose their marks, so that 1.5 never becomes 15."""
    whole = re.match(rf"[+-]?[1-9]\d{{0,2}}({mark}\d{{3}})+(?!\d)", word)
    return re.sub(mark, "", whole[0]) + word[whole.end() :] if whole else word


def labels_from(texts: list[str], classes: Array, place: Callable[[int], str]) -> Array:
    """The classes that texts name. "+1" and "1.0" both name the class 1."""
    labels = classes.tolist()
    by_text = {spell(str(label)): i for spell in (tidied, str) for i, label in enumerate(labels)}
    by_value = {label: i for i, label in enumerate(labels) if not isinstance(label, str)}
    indices = {}
    for text in dict.fromkeys(texts):
        word = tidied(text)
        number = word.replace(",", ".")
        value = float(number) if NUMBER.fullmatch(number) else TRUTH.get(word.lower())
        indices[text] = by_text.get(text, by_text.get(word, by_value.get(value, -1)))
        if indices[text] < 0:
            raise ValueError(
                f"{place(texts.index(text))} has the label {word!r}, but the model's classes are "
                f"{abridged(labels)}."
            )
    return classes[[indices[text] for text in texts]]
