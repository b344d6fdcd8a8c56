"""Checking that a model can be exported, and writing its header."""

from __future__ import annotations

import os
import re
from pathlib import Path

from .._runtime.errors import Argument, InputError
from .._runtime.files import replacing
from ..predictor import Predictor
from .assembly import assemble

MAX_VALUES = 1 << 24  # in all of its tables: some 300 MB of C


def write_header(
    predictor: Predictor,
    path: str | os.PathLike[str],
    name: str | None,
) -> None:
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
    c = assemble(predictor, prefix)
    if c.n_values > MAX_VALUES:
        raise InputError(f"export_c would write {c.n_values:,} values, and its limit is {MAX_VALUES:,}.")
    text = c.text()
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="ascii")
