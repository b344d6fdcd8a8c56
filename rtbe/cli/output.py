"""Answers as CSV, in which text stays text when a spreadsheet opens it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .layout import folded

FORMULA = r"^(\s*[=+\-@]|[\t\r])"
SIGNED_NUMBER = r"^ *[+-](\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)? *$"
NEEDS_QUOTES = r'[",;\t\r\n]'  # a spreadsheet may cut at ; or a tab, and find a formula after it


def escaped(text: Any) -> Any:
    """Arrow text as CSV cells. An apostrophe goes before what a spreadsheet would run."""
    is_formula = pc.match_substring_regex(text, FORMULA)
    if is_formula.true_count:
        is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, SIGNED_NUMBER))
        text = pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
    needs_quotes = pc.match_substring_regex(text, NEEDS_QUOTES)
    if needs_quotes.true_count:
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(needs_quotes, quoted, text)
    return text


def spelled(values: Any) -> Any:
    """Numbers with the fewest digits that read back the same; flags as true and false."""
    return pa.array(values).cast(pa.string())


def label_cells(labels: Any) -> Any:
    """Labels as Python prints them. There are few, so each is spelled once."""
    distinct, indices = np.unique(labels, return_inverse=True)
    return escaped(pa.array(list(map(str, distinct.tolist())), pa.string())).take(pa.array(indices))


def write_header(file: BinaryIO, passed: Sequence[str], answers: Sequence[str]) -> None:
    """A passed column named like an answer, as a true `label` often is, becomes `input_label`."""
    taken, names = {*answers, *map(folded, passed)}, []
    for name in passed:
        if folded(name) in answers:
            while folded(name) in taken:
                name = f"input_{name}"
            taken.add(folded(name))
        names.append(name)
    write_lines(file, [escaped(pa.array([name], pa.string())) for name in (*names, *answers)])


def write_lines(file: BinaryIO, columns: Sequence[Any]) -> None:
    """The columns hold the cells of one row or more."""
    lines = pc.binary_join_element_wise(*columns, ",")
    file.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer())
    file.write(b"\n")
    file.flush()
