"""Cells' text -> numbers, holes or labels."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow.compute as pc

from .._runtime.types import Array, Flags, Floats
from ..inputs.schema import TRUTH, Column, abridged
from .arrays import as_flags, as_floats, as_text, from_texts
from .layout import tidied

MISSING = ("", "NA", "NaN", "nan", "?")
NO_NUMBER = (*MISSING, "n/a", "N/A", "#N/A", "null", "NULL")  # among words, these may be a category
NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)", re.ASCII | re.IGNORECASE)
HARD_SPACES = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
MARKED = rf"[+-]?([0-9.,{HARD_SPACES}]*[0-9])?[%s][0-9]+([eE][+-]?[0-9]+)?"
GROUPED = r"[1-9]\d{0,2}([%s]\d{3})+"  # only whole groups of three, so that 1.5 never becomes 15
OTHER_MARK = {".": ",", ",": "."}


def looks_numeric(text: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    word = text.strip()
    return bool(NUMBER.fullmatch(word.replace(",", ".")) or re.fullmatch(MARKED % ".,", word))


def is_hole(word: str, column: Column) -> bool:
    """A marker that is a number, such as -1, also marks a hole among words."""
    if word in MISSING or word in column.markers:
        return True
    return NUMBER.fullmatch(word) is not None and float(word) in column.markers


class Notation:
    """How one file writes numbers. Until a cell shows the decimal mark, `decimal` is None."""

    def __init__(self, decimal: str | None, thousands: str | None) -> None:
        if thousands is not None and thousands == decimal:
            raise ValueError("--decimal and --thousands must differ.")
        self.decimal = decimal or OTHER_MARK.get(thousands or "")
        self.thousands = thousands

    def read(self, texts: Any, usual: str | None = ".") -> tuple[Floats, Flags]:
        """Arrow text as numbers, with NaN for the rest, and which of those are no hole either.

        `usual` is the decimal mark to assume if the cells have it, and none of them proves a mark.
        """
        words = pc.replace_substring(pc.utf8_trim_whitespace(as_text(texts)), "\N{MINUS SIGN}", "-")
        self.decimal = self.decimal or _decimal_in(words, usual)
        groups = {None: HARD_SPACES, " ": rf"\s{HARD_SPACES}"}.get(self.thousands)
        groups = groups or re.escape(self.thousands or "")
        number = rf"\d+|{GROUPED % groups}"
        if self.decimal:
            other = "" if self.thousands else OTHER_MARK[self.decimal]  # beside the mark, it is in no doubt
            number += rf"|(\d+|{GROUPED % (groups + other)})[{self.decimal}]\d*|[{self.decimal}]\d+"
            groups += other
        is_number = _matches(words, rf"(?i)[+-]?(({number})(e[+-]?\d+)?|inf|infinity|nan)")
        plain = pc.replace_substring_regex(words.filter(is_number), rf"^\+|[{groups}]", "")
        numbers = np.full(len(words), np.nan)
        numbers[as_flags(is_number)] = as_floats(pc.replace_substring(plain, ",", "."))
        return numbers, ~as_flags(pc.or_(is_number, pc.is_in(words, from_texts(NO_NUMBER))))

    def objection(self, text: str) -> str:
        """Why a cell was not read, to go on from its place."""
        word = text.strip()
        mark = "," if "," in word else "."
        if not re.fullmatch(MARKED % ".,", word):
            reason = (
                "which is not a number. A missing value is an empty cell, NA, NaN or ?; for another "
                "spelling, pass it to --missing-values"
            )
        elif self.decimal is None:
            reason = (
                f"where {mark!r} could mark decimals or thousands. "
                f"Pass --decimal {mark!r} or --thousands {mark!r}"
            )
        else:
            reason = (
                f"but the file's decimal mark is {self.decimal!r}. If this one groups thousands, pass "
                f"--thousands {OTHER_MARK[self.decimal]!r}"
            )
        return f"holds {word[:60]!r}, {reason}."


def _decimal_in(words: Any, usual: str | None) -> str | None:
    """1,234 may be a thousand or one, so it proves nothing."""
    proofs = {
        mark: _matches(words, MARKED % mark).true_count - _matches(words, "[+-]?" + GROUPED % mark).true_count
        for mark in ".,"
    }
    if any(proofs.values()):
        return "," if proofs[","] > proofs["."] else "."
    return usual if usual and _matches(words, rf"[+-]?[\d.,]+[{usual}]\d*").true_count else None


def _matches(words: Any, pattern: str) -> Any:
    return pc.match_substring_regex(words, f"^({pattern})$")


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
