"""The `rtbe` command. Nothing here is for importing: the command line is the interface.

::

    commands.py   the subcommands; flags.py holds the flags that they share
    models.py     MODEL and the flags of adapt -> an adapted model
    tables.py     ROWS -> chunks, by delimited.py, typed.py or sparse.py
    blocks.py     bytes -> blocks of lines; header.py finds the table in them
    layout.py     which of a file's columns is which of the model's
    columns.py    a file's columns -> the model's rows; cells.py reads one cell's text
    predict.py    chunks -> answers, which output.py writes as CSV or Parquet to what destination.py opens
"""

from __future__ import annotations

import signal
import sys
from importlib.util import find_spec

EXTRA = ("click", "pyarrow", "tqdm")
ENDING_SIGNALS = ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGBREAK")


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

        for number in (getattr(signal, name) for name in ENDING_SIGNALS if hasattr(signal, name)):
            if signal.getsignal(number) == signal.SIG_DFL:  # nohup's choice stands
                signal.signal(number, _leave)
        rtbe(prog_name="rtbe")


def _leave(number: int, frame: object) -> None:
    """By an exception, so that a half-written file is removed. A second signal must not cut that short."""
    if not isinstance(sys.exception(), SystemExit):
        sys.exit(128 + number)
