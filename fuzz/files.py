"""Fuzz `rtbe.read_model`. An input is a byte of options, a model file, and perhaps a file of its scaling."""

import random
import re
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["rtbe"]):
    import rtbe.sources.files.formats

from . import graphs
from .exercise import SCALING_FOLLOWS, exercise

STRATEGIES = ("conditional", "rtbe", "mean", "project")
NUMBERS = b"0 1 2 3 1000 30000 1000000 1e-320 1e-160 1e-9 1e9 1e40 1e149 1e200 1.7e308".split()
FOLDER = tempfile.TemporaryDirectory()


def try_one(data):
    choice = data[0] if data else 0
    model_bytes, is_scaled, scaling_bytes = data[1:].partition(SCALING_FOLLOWS)
    model, scaling = Path(FOLDER.name, "model"), Path(FOLDER.name, "scaling")
    model.write_bytes(model_bytes)
    scaling.write_bytes(scaling_bytes)
    try:
        source = rtbe.read_model(
            model,
            **{"target_scale" if choice & 16 else "scale": scaling if is_scaled else None},
            task="regression" if choice & 12 == 12 else None,
            n_features=7 if choice & 32 else None,
            zero_based=("auto", "auto", True, False)[choice >> 6],
        )
        rows = np.random.default_rng(0).uniform(0.1, 2, (12, len(source.inputs.columns)))
        given = (rows, None) if choice & 4 and not source.machine else None
        adapted = rtbe.adapt(source, strategy=STRATEGIES[choice % 4], data=given, cache_bytes=1 << 14)
    except ValueError:
        return
    exercise(adapted)


def mutate(data, max_size, seed):
    """Half of the time, change one thing and keep the syntax, which gets far past the parser."""
    rng, numbers = random.Random(seed), list(re.finditer(rb"-?\d[\d.e+-]*", data))
    if not numbers or rng.random() < 0.5:
        return atheris.Mutate(data, max_size)
    if data[1:2] == b"\x08":
        return (data[:1] + graphs.mutated(data[1:], rng))[:max_size]
    if rng.random() < 0.25:
        lines = data.splitlines(keepends=True)
        lines[rng.randrange(len(lines))] = rng.choice([b"", rng.choice(lines)])
        return b"".join(lines)[:max_size]
    start, stop = rng.choice(numbers).span()
    return (data[:start] + rng.choice([b"", b"-"]) + rng.choice(NUMBERS) + data[stop:])[:max_size]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    words = Path(__file__).with_name("files.dict")
    atheris.Setup([*sys.argv, f"-dict={words}", "-max_len=4096"], try_one, custom_mutator=mutate)
    atheris.Fuzz()
