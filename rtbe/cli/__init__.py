"""The `rtbe` command. Nothing here is for importing: the command line is the interface.

::

    commands.py   the subcommands; flags.py holds the flags that they share
    models.py     MODEL and the flags of adapt -> an adapted model
    tables.py     ROWS -> chunks, by delimited.py, typed.py or sparse.py
    blocks.py     bytes -> blocks of lines; header.py finds the table in them
    layout.py     which of a file's columns is which of the model's
    columns.py    a file's columns -> the model's rows; cells.py reads numbers, and times.py times
    arrays.py     Arrow <-> NumPy and text
    predict.py    chunks -> answers, which output.py writes as CSV or Parquet to what destination.py opens
"""

from __future__ import annotations

import signal
import sys
from importlib.util import find_spec

EXTRA = ("click", "clevercsv", "dateutil", "pyarrow", "tqdm")


def main() -> None:
    absent = [name for name in EXTRA if find_spec(name) is None]
    if absent and sys.argv[1:] == ["demo"]:
        from .demo import run_demo

        run_demo()
    elif absent:
        sys.exit(
            f"Only `rtbe demo` works without {', '.join(absent)}. For the other commands, install rtbe's "
            "'cli' extra: pip install 'rtbe[cli]'"
        )
    else:
        from .commands import rtbe

        signal.signal(signal.SIGTERM, _leave)
        rtbe(prog_name="rtbe")


def _leave(number: int, frame: object) -> None:
    """By an exception, so that a half-written file is removed. A second signal must not cut that short."""
    if not isinstance(sys.exception(), SystemExit):
        sys.exit(128 + number)
