"""Checking that a model can be exported, and putting its header together."""

from __future__ import annotations

import os
import re
from importlib.resources import files
from pathlib import Path

from .._runtime.errors import Argument, InputError
from .._runtime.files import replacing
from ..predictor import Predictor
from . import tables
from .c_source import Source

MAX_VALUES = 1 << 24  # in the support vectors and the rows of data: some 300 MB of C
CODE = ("inputs", "kernel", "decision", "bias", "predict")


def write_header(predictor: Predictor, path: str | os.PathLike[str], name: str | None) -> None:
    prefix = Path(path).stem if name is None else name
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise InputError(
            f"{prefix!r} cannot start the header's C names, which need an ASCII letter and then letters, "
            "digits and underscores. Rename the file, or pass ",
            Argument("name", "model"),
            ".",
        )
    _check_exportable(predictor)
    source = Source(prefix, predictor.options.dtype)
    source.code(_template("opening"))
    tables.declare(source, predictor)
    for part in CODE:
        source.code("\n" + _template(part))
    with replacing(path) as temporary:
        temporary.write_text(source.text(), encoding="ascii")


def _template(part: str) -> str:
    return (files(__package__) / f"{part}.h.in").read_text(encoding="ascii")


def _check_exportable(predictor: Predictor) -> None:
    machine, reference = predictor.parts.machine, predictor.parts.reference
    if machine.n_classes == 1 or not machine.inputs.features:
        raise ValueError("export_c refuses a model with one class or no features: its answer is a constant.")
    size = machine.support_vectors.size + (0 if reference.is_support else reference.rows.size)
    if size > MAX_VALUES:
        raise ValueError(
            f"export_c would write {size:,} values of support vectors and data, and its limit is "
            f"{MAX_VALUES:,}. Train a smaller model, or pass fewer rows as data."
        )
    link = machine.link.kind
    if tables.labels_by_probability(machine) and not (
        link in tables.CALIBRATIONS or (link == "coupled" and machine.n_classes == 2)
    ):
        raise ValueError(
            f"export_c cannot take labels from {link!r} probabilities. Decide on the SVM's score instead."
        )
