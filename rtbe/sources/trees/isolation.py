"""Reads a booster's file in another process, since a damaged one can crash treelite or make it run on."""

from __future__ import annotations

import os
import pickle
import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from ..refusals import Unsupported
from .forest import Forest

SECONDS, SECONDS_PER_MB = 30, 2
BYTES, BYTES_PER_BYTE = 1 << 28, 64  # of memory, beyond what the process starts with
COMMAND = f"from {__name__} import answer; answer()"


def read_apart(reader: Callable[[bytes], Forest], saved: bytes) -> Forest:
    """Raises Unsupported, or a ValueError whose words follow the file's name."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", COMMAND],
            input=pickle.dumps((reader, saved)),
            capture_output=True,
            env=environment,
            timeout=SECONDS + SECONDS_PER_MB * len(saved) / 1e6,
        )
    except subprocess.TimeoutExpired:
        raise ValueError("it is damaged: reading it did not end") from None
    if done.returncode:
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ValueError(
            f"it is damaged: its reader stopped with the code {done.returncode} {last:.200}".strip()
        )
    found: Forest | ValueError = pickle.loads(done.stdout)
    if isinstance(found, ValueError):
        raise found
    return found


def answer() -> None:
    """The other process."""
    reader, saved = pickle.load(sys.stdin.buffer)
    out = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints is not the answer
    with suppress(ImportError):
        __import__("treelite")
    with suppress(ImportError, OSError, ValueError):  # only Linux has both
        import resource

        with open("/proc/self/statm") as sizes:
            limit = (
                int(sizes.read().split()[0]) * resource.getpagesize() + BYTES + BYTES_PER_BYTE * len(saved)
            )
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    found: Forest | ValueError
    try:
        found = reader(saved)
    except Unsupported as refusal:
        found = refusal
    except Exception as error:  # a damaged file may provoke anything
        words = re.sub(r"^\[[\d:]+\] \S+: |^The model is not valid: ", "", str(error)).partition("\n")[0]
        cause = f"it lacks {words}" if isinstance(error, KeyError) else words or type(error).__name__
        found = ValueError(f"it is truncated or damaged ({cause.rstrip('.'):.200})")
    with out:
        pickle.dump(found, out)
