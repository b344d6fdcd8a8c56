"""Fuzz the LIBSVM readers. An input is a byte of options, a model file, and perhaps a range file."""

import random
import re
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["rtbe"]):
    import rtbe

from .exercise import RANGES_FOLLOW, exercise

STRATEGIES = ("conditional", "rtbe", "mean", "project")
NUMBERS = b"0 1 2 3 1000 30000 1000000 1e-320 1e-160 1e-9 1e9 1e40 1e149 1e200 1.7e308".split()
FOLDER = tempfile.TemporaryDirectory()


def try_one(data):
    choice = data[0] if data else 0
    model_text, has_ranges, range_text = data[1:].partition(RANGES_FOLLOW)
    model, ranges = Path(FOLDER.name, "model"), Path(FOLDER.name, "ranges")
    model.write_bytes(model_text)
    ranges.write_bytes(range_text)
    try:
        machine = rtbe.read_libsvm(
            model,
            scale=ranges if has_ranges else None,
            n_features=7 if choice & 32 else None,
            zero_based=("auto", "auto", True, False)[choice >> 6],
        )
        adapted = rtbe.adapt(machine, strategy=STRATEGIES[choice % 4], cache_bytes=1 << 14)
    except ValueError:
        return
    exercise(adapted)


def mutate(data, max_size, seed):
    """Half of the time, change one number and keep the syntax, which gets far past the parser."""
    rng, numbers = random.Random(seed), list(re.finditer(rb"-?\d[\d.e+-]*", data))
    if not numbers or rng.random() < 0.5:
        return atheris.Mutate(data, max_size)
    start, stop = rng.choice(numbers).span()
    return (data[:start] + rng.choice([b"", b"-"]) + rng.choice(NUMBERS) + data[stop:])[:max_size]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    words = Path(__file__).with_name("libsvm.dict")
    atheris.Setup([*sys.argv, f"-dict={words}", "-max_len=2048"], try_one, custom_mutator=mutate)
    atheris.Fuzz()
