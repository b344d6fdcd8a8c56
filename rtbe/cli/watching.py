"""`rtbe monitor`: a file's rows through a monitor, and a report on each window."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import replace

import click

from ..model import predictor_of
from ..monitoring.tallies import WINDOWS
from .arrays import as_text
from .cells import Notation
from .flags import FILE, FILE_OR_INPUT, model_flags, table_flags
from .layout import Chunk, Request
from .models import ModelFlags, open_model
from .tables import _targets, locating, open_table, read_labelled

ALERTED = 3  # the exit status, since 1 and 2 are for bad input and bad flags


@click.argument("model", type=FILE)
@click.argument("rows", type=FILE_OR_INPUT)
@click.option(
    "--window",
    type=click.IntRange(WINDOWS[0], WINDOWS[-1]),
    default=1000,
    show_default=True,
    metavar="ROWS",
    help="How many rows each report is about.",
)
@click.option(
    "--baseline", type=FILE, help="Rows to compare with.  [default: those learned, else the first window]"
)
@click.option(
    "--state", type=click.Path(dir_okay=False), help="Go on from this file if it exists, and save it."
)
@click.option("--json", "as_json", is_flag=True, help="Write a line of JSON for each window.")
@click.option("--check", is_flag=True, help=f"Exit with the status {ALERTED} if any window has an alert.")
@model_flags
@table_flags
def monitor(
    model: str,
    rows: str,
    window: int,
    baseline: str | None,
    state: str | None,
    as_json: bool,
    check: bool,
    flags: ModelFlags,
    request: Request,
) -> None:
    """Report holes, drift and the error to expect.

    It prints each window that has an alert, and the last one. With --target it checks the risk too.
    """
    adapted = open_model(model, flags, request)
    predictor = predictor_of(adapted)
    request = replace(request, inputs=predictor.inputs.given)
    classes = predictor.classes if predictor.labels is None else predictor.labels
    # The baseline needs no labels. Only where columns go by position must theirs be set aside.
    unlabelled = replace(request, target=None) if predictor.inputs.given.has_names else request
    usual = read_labelled(baseline, unlabelled, classes, False)[0] if baseline else None
    watcher = adapted.monitor(window, baseline=usual)
    if state and os.path.exists(state):
        watcher.restore(state)
        if watcher.window != window:
            raise ValueError(
                f"{state} has a window of {watcher.window:,} rows. Pass --window {watcher.window}."
            )
    notation, n_rows, n_reported, has_alerted = Notation(request.decimal, request.thousands), 0, -1, False

    def report(is_last: bool) -> None:
        nonlocal n_reported, has_alerted
        status = watcher.status()
        has_alerted |= bool(status["alerts"])
        if n_reported < n_rows and (as_json or is_last or status["alerts"]):
            n_reported = n_rows
            click.echo(
                json.dumps({"end": n_rows, **status}) if as_json else f"After {n_rows:,} rows: {watcher}"
            )

    with open_table(rows, request) as (layout, chunks):
        for part in _cut(chunks, window):
            with locating(part, layout):
                watcher.answer(part.cells)
            if layout.target is not None:
                texts = as_text(part.others[layout.target])
                watcher.add_labels(part.cells, _targets(texts, part, classes, notation))
            n_rows += len(part.cells)
            if n_rows % window == 0:
                report(is_last=False)
    report(is_last=True)
    if state:
        watcher.save(state)
    if check and has_alerted:
        raise click.exceptions.Exit(ALERTED)


def _cut(chunks: Iterator[Chunk], window: int) -> Iterator[Chunk]:
    """So that no chunk passes the end of a window."""
    room = window
    for chunk in chunks:
        start = 0
        while start < len(chunk.cells):
            part = _slice(chunk, start, start + room)
            yield part
            start, room = start + len(part.cells), room - len(part.cells) or window


def _slice(chunk: Chunk, start: int, stop: int) -> Chunk:
    return chunk._replace(
        cells=chunk.cells[start:stop],
        others={position: column[start:stop] for position, column in chunk.others.items()},
        place=lambda row: chunk.place(start + row),
    )
