"""The flags that several commands share. Each set reaches a command as one object."""

from __future__ import annotations

import codecs
import functools
import re
from collections.abc import Callable
from typing import Any

import click

from ..bias.sample import LOSSES
from ..options import STRATEGIES
from ..sources.files.formats import TASKS
from .layout import Request
from .models import ModelFlags
from .tables import FORMATS

Command = Callable[..., None]

FILE = click.Path(exists=True, dir_okay=False)
FILE_OR_INPUT = click.Path(exists=True, dir_okay=False, allow_dash=True)


def _encoding(context: click.Context, parameter: click.Parameter, name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise click.BadParameter(f"{name!r} is not a text encoding.") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


def _mark(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(text or "", text)
    if mark is not None and (len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0'):
        raise click.BadParameter("Give one punctuation mark, or 'tab' or 'space'.")
    return mark


def _names(context: click.Context, parameter: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",")]


def byte_count(text: str) -> int:
    """As a linker script has them: K is 1,024 bytes, and M is 1,024 K."""
    if not (found := re.fullmatch(r"([0-9]+) ?(?:([KM])(?:I?B)?)?", text.strip().upper())):
        raise ValueError(f"{text!r} is no number of bytes, such as 20000, 64K or 1M.")
    return int(found[1]) * {None: 1, "K": 1 << 10, "M": 1 << 20}[found[2]]


MISSING_VALUES = click.option(
    "--missing-values",
    multiple=True,
    metavar="[COLUMN=]VALUE",
    help="What else means missing, everywhere or in one column. Repeatable.",
)
TABLE_FLAGS = {
    "keep": click.option(
        "--keep", multiple=True, metavar="COLUMN", help="A column that is not a feature. Repeatable."
    ),
    "target": click.option("--target", metavar="COLUMN", help="The column of labels, in labelled rows."),
    "format": click.option("--format", type=click.Choice(FORMATS), help="[default: from the content]"),
    "encoding": click.option("--encoding", default="utf-8", callback=_encoding, show_default=True),
    "delimiter": click.option("--delimiter", metavar="MARK", callback=_mark, help="[default: found]"),
    "decimal": click.option("--decimal", type=click.Choice([".", ","]), help="[default: found]"),
    "thousands": click.option("--thousands", metavar="MARK", callback=_mark, help="What groups thousands."),
    "header": click.option("--header/--no-header", default=None, help="[default: found]"),
    "skip": click.option(
        "--skip", type=click.IntRange(0), default=0, metavar="N", help="Ignore the first N lines."
    ),
    "zero_based": click.option(
        "--zero-based/--one-based", default=None, help="Where indices start, in LIBSVM models and data."
    ),
}
SETTINGS = {
    "strategy": click.option("--strategy", type=click.Choice(["auto", *STRATEGIES]), help="[default: auto]"),
    "loss": click.option("--loss", type=click.Choice(["auto", *LOSSES]), help="[default: auto]"),
    "false_positive_rate": click.option(
        "--false-positive-rate", type=float, metavar="RATE", help="Hold it under every mask. Needs --data."
    ),
    "absent": click.option(
        "--absent",
        type=click.Choice(["error", "missing"]),
        help="What a column that ROWS lacks is.  [default: error]",
    ),
    "dtype": click.option("--dtype", type=click.Choice(["float64", "float32"]), help="[default: float64]"),
    "n_jobs": click.option("--n-jobs", type=int, metavar="N", help="Threads; -1 is one for each core."),
    "cache_bytes": click.option("--cache-bytes", type=int, metavar="N", help="Memory for remembering masks."),
}
TRANSLATED = {
    "missing_values": MISSING_VALUES,
    "groups": click.option(
        "--group",
        "groups",
        multiple=True,
        metavar="NAME=COLUMNS",
        help="Columns that fail together, as in a,b or 0-8. Repeatable.",
    ),
    "priors": click.option("--priors", metavar="SHARES", help="The classes' shares: 0.9,0.1 or no=9,yes=1."),
    "data": click.option(
        "--data", type=FILE_OR_INPUT, help="Rows to adapt on, labelled if --target is given."
    ),
    "calibrate": click.option(
        "--calibrate",
        type=FILE_OR_INPUT,
        help="Held-out rows to calibrate on, labelled if --target is given.",
    ),
    "costs": click.option(
        "--cost",
        "costs",
        multiple=True,
        metavar="NAME=PRICE",
        help="Of fetching a column or group. Repeatable.",
    ),
    "learned_missing": click.option(
        "--learned-missing",
        multiple=True,
        metavar="COLUMN",
        help="Leave its holes to the source, which learned what they mean. Repeatable.  [default: found]",
    ),
    "no_learned_missing": click.option(
        "--no-learned-missing", is_flag=True, help="Leave no holes to the source."
    ),
    "allow_pickle": click.option(
        "--allow-pickle", is_flag=True, help="Load a pickled MODEL or scaler. That runs any code in it."
    ),
}
READING_FLAGS = {
    "scale": click.option(
        "--scale", type=FILE, help="A model file's scaling: ranges, centres and scales, or a scaler."
    ),
    "target_scale": click.option("--target-scale", type=FILE, help="The same for a regressor's target."),
    "task": click.option("--task", type=click.Choice(TASKS), help="What an SVMlight model does."),
    "n_features": click.option("--n-features", type=int, metavar="N", help="A model file's width."),
    "feature_names": click.option(
        "--feature-names", metavar="A,B,C", callback=_names, help="A model file's column names."
    ),
}


def table_flags(command: Command) -> Command:
    """Gives the command `request`."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        request = Request(**_given(TABLE_FLAGS, arguments))
        command(request=request, **arguments)

    return _decorated(wrapper, TABLE_FLAGS)


def model_flags(command: Command) -> Command:
    """Gives the command `flags`."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        flags = ModelFlags(
            settings=_given(SETTINGS, arguments),
            reading=_given(READING_FLAGS, arguments),
            **_given(TRANSLATED, arguments),
        )
        command(flags=flags, **arguments)

    return _decorated(wrapper, SETTINGS | TRANSLATED | READING_FLAGS)


def _given(flags: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """Take these flags out of the arguments."""
    return {name: value for name in flags if (value := arguments.pop(name)) is not None}


def _decorated(command: Command, flags: dict[str, Any]) -> Command:
    for flag in reversed(flags.values()):
        command = flag(command)
    return command
