"""A model's constants and the code that reads them, in the order of the header."""

from __future__ import annotations

from importlib.resources import files

from ..predictor import Predictor
from .c_source import CSource
from .tables import completion, engine, inputs, scorers


def assemble(predictor: Predictor, prefix: str, bits: int | None = None) -> CSource:
    c, is_by_bias = CSource(prefix, predictor.options.dtype, bits), predictor.options.strategy == "rtbe"
    c.template("opening")
    c.code(f"typedef {'float' if c.is_single else 'double'} model_real;")
    c.code(f"#define MODEL_MATH(function) function{'##f' if c.is_single else ''}")
    c.code(f"typedef uint{8 * c.real_bytes}_t model_bits;")
    c.define(REAL_BITS=8 * c.real_bytes, STRATEGY_RTBE=is_by_bias)
    c.template("arithmetic")
    c.define_choices()
    c.template("types")
    c.include(files("rtbe._runtime") / "simd" / "formulas.h")
    inputs.declare(c, predictor.inputs if is_by_bias else predictor.inputs.without_false_indicators)
    scorers.declare(c, predictor)
    strategy = engine.declare_bias(c, predictor) if is_by_bias else completion.declare(c, predictor)
    engine.declare(c, predictor)
    c.define_chosen()
    c.declare_workspace()
    for name in (
        "common",
        "inputs",
        "kernel",
        "trees",
        "decision",
        "circuit",
        "reference",
        *strategy,
        "engine",
    ):
        c.template(name)
    if c.defined["N_ANCHORS"]:
        c.template("calibration")
    c.template("predict")
    c.define(TABLE_BYTES=c.constant_bytes, WORKSPACE_BYTES=c.workspace_bytes)
    c.template("closing")
    return c
