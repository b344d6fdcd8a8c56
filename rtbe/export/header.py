"""Checking that a model can be exported, and writing its header."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from .._runtime.checks import check_count
from .._runtime.errors import Argument, InputError
from .._runtime.files import replacing
from ..predictor import Predictor
from .assembly import assemble
from .footprint import Footprint
from .precision import require_float_to_do
from .shrinking import shrunk

MAX_VALUES = 1 << 24  # in all of its tables: some 300 MB of C


def write_header(
    original: Predictor,
    predictor: Predictor,
    path: str | os.PathLike[str],
    name: str | None,
    max_flash: int | None = None,
    max_ram: int | None = None,
    rows: Any = None,
) -> Footprint:
    """`predictor` is the `original`, or what stands for it without its rows."""
    prefix = Path(path).stem if name is None else name
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise InputError(
            f"{prefix!r} cannot start the header's C names, which need an ASCII letter and then letters, "
            "digits and underscores. Rename the file, or pass ",
            Argument("name", "model"),
            ".",
        )
    if predictor.source.n_classes == 1 or not predictor.inputs.features:
        raise ValueError("export_c refuses a model with one class or no features: its answer is a constant.")
    for argument, limit in ("max_flash", max_flash), ("max_ram", max_ram):
        if limit is not None:
            check_count(argument, limit, 1)
    numbers = None if rows is None else predictor.over_blanked(rows, lambda numbers: numbers)
    if numbers is not None and not len(numbers):
        raise InputError(Argument("rows"), " has no rows to measure a loss on.")
    cuts, smaller, size = shrunk(original, predictor, max_flash, max_ram, numbers)
    c = assemble(smaller, prefix, cuts.bits)
    if c.n_values > MAX_VALUES:
        raise InputError(
            f"export_c would write {c.n_values:,} values, and its limit is {MAX_VALUES:,}. Train a smaller "
            "model, or pass ",
            Argument("max_flash"),
            ".",
        )
    text = c.text()
    if c.is_single:
        require_float_to_do(predictor, smaller, numbers)
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="ascii")
    return size
