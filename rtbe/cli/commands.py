"""The subcommands. What is slow to import is imported by the one that needs it."""

from __future__ import annotations

import os
import re
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa

from .. import __version__
from .._runtime import _cpu
from .._runtime.errors import Argument, Part, reworded
from ..inputs._encoder import Encoder
from ..model import predictor_of
from ..options import STRATEGIES
from .destination import as_path, protect, refuse_terminal, streaming
from .flags import FILE, FILE_OR_INPUT, MISSING_VALUES, byte_count, model_flags, table_flags
from .layout import Request
from .models import ModelFlags, masks_of, open_model
from .output import TextWriter
from .predict import Wanted, predict_file
from .streams import StreamFlags, stream_flags
from .tables import labelled_blocks, read_labelled
from .watching import monitor

OUT = click.Path(dir_okay=False, readable=False, allow_dash=True)
KEEP_ROWS = click.option("--keep-rows", is_flag=True, help="Let OUT hold the rows that the model was given.")
MASKS = click.option(
    "--masks",
    multiple=True,
    metavar="A,B,C",
    help="Columns that go missing together, to store results for. Repeatable.  [default: any]",
)


class Command(click.Command):
    """Guards every file that a command is given, and words the library's errors and warnings for a shell."""

    def invoke(self, ctx: click.Context) -> Any:
        given = [(p.type, ctx.params[p.name]) for p in self.params if p.name and ctx.params.get(p.name)]
        n_piped = given.count((FILE_OR_INPUT, "-"))
        if n_piped > 1:
            raise click.UsageError("Only one file can come from standard input.")
        inputs = [path for kind, path in given if kind is FILE or (kind is FILE_OR_INPUT and path != "-")]
        try:
            protect(ctx.params.get("out") or "-", inputs, reads_standard_input=bool(n_piped))
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_: click.echo(f"Warning: {message}", err=True)
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # the reader has had enough, as head does: click leaves quietly
        except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
            raise click.ClickException(str(reworded(error, _as_flag)) or type(error).__name__) from error


def _as_flag(part: Part) -> Part:
    if not isinstance(part, Argument):
        return part
    if part.name == "data":
        return "--data FILE --target COLUMN"
    if part.name == "zero_based":
        return "--zero-based" if part.value else "--one-based"
    flag = ("--no-" if part.value is False else "--") + part.name.replace("_", "-")
    return flag if part.value is None or isinstance(part.value, bool) else f"{flag} {part.value}"


class Commands(click.Group):
    command_class = Command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="rtbe")
def rtbe() -> None:
    """Keep a trained SVM answering when features go missing.

    MODEL is a saved rtbe model, a file of LIBSVM, OpenCV, SVMlight, LIBLINEAR or ONNX, or with
    --allow-pickle a scikit-learn estimator.
    ROWS is CSV, TSV, Parquet, .npy or LIBSVM data; - is standard input.
    """


@rtbe.command()
@click.argument("model", type=FILE)
@click.argument("rows", type=FILE_OR_INPUT)
@click.option("-o", "--out", type=OUT, default="-", help="CSV, .tsv or .parquet.  [default: standard output]")
@click.option("--mask-risk", is_flag=True, help="Add how much each row's holes harm the model.")
@click.option(
    "--max-risk",
    type=click.FloatRange(0, 1),
    help="Add 'abstain', true above this risk and for a row that is empty or far off.",
)
@click.option("--coverage", type=float, metavar="SHARE", help="Add a set or an interval. Needs calibration.")
@click.option("--by-class", is_flag=True, help="Make the sets cover each class that often.")
@click.option("--novelty", is_flag=True, help="Add how odd each row looks, from 0 to 1.")
@stream_flags
@model_flags
@table_flags
def predict(
    model: str,
    rows: str,
    out: str,
    mask_risk: bool,
    max_risk: float | None,
    coverage: float | None,
    by_class: bool,
    novelty: bool,
    stream: StreamFlags | None,
    flags: ModelFlags,
    request: Request,
) -> None:
    """Write a label and its risk for each row.

    Regression gives value and std, and a one-class model label and score. Columns that the model does not
    use are passed through.
    """
    if max_risk != max_risk:
        raise click.BadParameter("nan is no risk.", param_hint="--max-risk")
    adapted = open_model(model, flags, request)
    request = replace(
        request,
        inputs=predictor_of(adapted).inputs.given,
        target=None if flags.data or flags.calibrate else request.target,
    )
    request = replace(request, roles=stream.columns if stream else ())
    predict_file(
        adapted, rows, request, out, Wanted(mask_risk, max_risk, coverage, by_class, novelty), stream
    )


@rtbe.command()
@click.argument("model", type=FILE)
@click.option("-o", "--out", type=OUT, required=True, help="The saved model, such as model.rtbe.")
@KEEP_ROWS
@MASKS
@model_flags
@table_flags
def adapt(
    model: str, out: str, keep_rows: bool, masks: tuple[str, ...], flags: ModelFlags, request: Request
) -> None:
    """Adapt a model and save it, to load quickly and with no pickle."""
    refuse_terminal(out, "A saved model")
    with as_path(out) as path:
        adapted = open_model(model, flags, request)
        adapted.save(path, masks=masks_of(masks, predictor_of(adapted).inputs.given), keep_rows=keep_rows)


@rtbe.command()
@click.argument("model", type=FILE)
@click.argument("rows", type=FILE_OR_INPUT)
@click.option("-o", "--out", type=OUT, required=True, help="The new saved model.")
@click.option("--memory", type=int, metavar="ROWS", help="Let rows fade: one this old counts for a third.")
@KEEP_ROWS
@MASKS
@model_flags
@table_flags
def learn(
    model: str,
    rows: str,
    out: str,
    memory: int | None,
    keep_rows: bool,
    masks: tuple[str, ...],
    flags: ModelFlags,
    request: Request,
) -> None:
    """Save a model that also knows ROWS, which may have holes.

    They are labelled if --target is given. Any number of them take the same memory.
    """
    refuse_terminal(out, "A saved model")
    with as_path(out) as path:
        adapted = open_model(model, flags, request)
        predictor = predictor_of(adapted)
        predictor.require("save")
        inputs, is_labelled = predictor.inputs.given, request.target is not None
        is_labelled &= predictor.source.task != "one_class"
        blocks = labelled_blocks(rows, replace(request, inputs=inputs), predictor.classes, is_labelled)
        taught = adapted.learn(((X, y if is_labelled else None) for X, y, _ in blocks), memory=memory)
        taught.save(path, masks=masks_of(masks, inputs), keep_rows=keep_rows)


@rtbe.command()
@click.argument("model", type=FILE)
@click.option("-o", "--out", type=OUT, required=True, help="The header, such as pump.h.")
@click.option("--name", help="What the C names start with.  [default: the header's own, or 'model']")
@click.option("--max-flash", type=byte_count, metavar="BYTES", help="Cut the model to fit, such as 64K.")
@click.option("--max-ram", type=byte_count, metavar="BYTES", help="The same for RAM, stack included.")
@click.option("--rows", type=FILE, help="Rows to choose the cuts by, and to measure their loss on.")
@KEEP_ROWS
@MASKS
@model_flags
@table_flags
def export(
    model: str,
    out: str,
    name: str | None,
    max_flash: int | None,
    max_ram: int | None,
    rows: str | None,
    keep_rows: bool,
    masks: tuple[str, ...],
    flags: ModelFlags,
    request: Request,
) -> None:
    """Write a C99 header, and print the flash and RAM that it needs.

    It gives the answers that predict gives. For a smaller and less accurate header, pass --strategy rtbe.
    """
    with as_path(out) as path:
        adapted = open_model(model, flags, request)
        name = "model" if name is None and out == "-" else name
        predictor = predictor_of(adapted)
        request = replace(request, inputs=predictor.inputs.given)
        X = read_labelled(rows, request, predictor.classes, False)[0] if rows else None
        present = masks_of(masks, predictor.inputs.given)
        footprint = adapted.export_c(
            path, name=name, max_flash=max_flash, max_ram=max_ram, rows=X, masks=present, keep_rows=keep_rows
        )
    click.echo(repr(footprint), err=True)  # the header itself may be on standard output


@rtbe.command()
@click.argument("model", type=FILE, required=False)
@model_flags
@table_flags
def info(model: str | None, flags: ModelFlags, request: Request) -> None:
    """Show what a model holds, or with none, what is installed."""
    if model is None:
        click.echo(f"rtbe {__version__}\ninstruction set: {_cpu.NAME}, of {', '.join(_cpu.AVAILABLE)}")
    else:
        click.echo(repr(open_model(model, flags, request)))


@rtbe.command()
@click.argument("model", type=FILE)
@click.argument("rows", type=FILE_OR_INPUT)
@click.option("-o", "--out", type=OUT, default="report.html", show_default=True)
@click.option("--train", type=FILE, help="Labelled training rows, for two more baselines.")
@click.option("--compare", type=click.Choice(STRATEGIES), multiple=True, help="A strategy to set beside it.")
@click.option("--image-shape", type=(int, int), metavar="HEIGHT WIDTH", help="The rows are such images.")
@click.option("--error-rate", type=float, metavar="RATE", help="Find the risk that leaves this share wrong.")
@click.option(
    "--outage",
    type=int,
    multiple=True,
    metavar="ROWS",
    help="The rows are in time order: try outages this long. Repeatable.",
)
@click.option("--title")
@click.option("--seed", "random_state", type=click.IntRange(0), help="For the random masks.")
@model_flags
@table_flags
def report(
    model: str,
    rows: str,
    out: str,
    train: str | None,
    compare: tuple[str, ...],
    outage: tuple[int, ...],
    flags: ModelFlags,
    request: Request,
    **options: Any,
) -> None:
    """Write an HTML page on what missing data does to a model.

    ROWS is a test set, with its labels in the column --target. It needs the 'plot' extra.
    """
    from .. import evaluation

    is_named = click.get_current_context().get_parameter_source("out") != click.core.ParameterSource.DEFAULT
    if not is_named and os.path.isfile(out) and b"<footer>Written by rtbe" not in Path(out).read_bytes():
        raise ValueError(f"{out} exists and is no report of rtbe's. Name the file to write, with -o.")
    adapted = open_model(model, flags, request)
    request, labels = (
        replace(request, inputs=predictor_of(adapted).inputs.given),
        predictor_of(adapted).labels,
    )
    classes = predictor_of(adapted).classes if labels is None else labels
    X, y, _ = read_labelled(rows, request, classes)
    options |= {"train": train and read_labelled(train, request, classes)[:2], "strategies": compare or None}
    options["outages"] = outage or None
    given = {name: value for name, value in options.items() if value is not None}
    with as_path(out) as path:
        evaluation.report(
            adapted,
            X,
            y,
            path,
            n_jobs=predictor_of(adapted).options.n_jobs,
            progress=sys.stderr.isatty(),
            **given,
        )
    if out != "-":
        click.echo(f"Wrote {out}.", err=True)


@rtbe.command()
@click.argument("rows", type=FILE_OR_INPUT)
@click.option("-o", "--out", type=OUT, help="Also write an HTML page, which needs the 'plot' extra.")
@click.option("--image-shape", type=(int, int), metavar="HEIGHT WIDTH", help="The page shows rows as images.")
@click.option("--csv", "as_csv", is_flag=True, help="Write CSV, with every digit.")
@click.option(
    "--similarity", type=click.Choice(["forest", "mmi"]), help="For the moments; mmi is the poster's."
)
@click.option("--max-class-size", type=int, metavar="N", help="Sample a class with more rows.")
@click.option("--max-negatives", type=int, metavar="N", help="Sample the rest, if they are more.")
@click.option("--seed", "random_state", type=click.IntRange(0), help="For the samples and the trees.")
@MISSING_VALUES
@table_flags
def describe(
    rows: str,
    out: str | None,
    image_shape: tuple[int, int] | None,
    as_csv: bool,
    missing_values: tuple[str, ...],
    request: Request,
    **options: Any,
) -> None:
    """Say which classes of a training set are hard, what would help, and which labels look wrong.

    The labels are in the column --target. Every other column is a feature, unless --keep names it.
    A column of words counts as categories.
    """
    from .. import dataset

    if image_shape and out is None:
        raise click.UsageError("--image-shape is for the page. Name its file, with -o.")
    if as_csv and out == "-":
        raise click.UsageError("The page and the CSV cannot both go to standard output.")
    X, y, layout = read_labelled(rows, replace(request, missing_values=missing_values, finds_text=True), None)
    if all(re.fullmatch(r"[+-]?[0-9]{1,15}(\.0*)?", label) for label in set(y.tolist())):
        y = y.astype(float).astype(int)  # so that 10 comes after 9
    given = {name: value for name, value in options.items() if value is not None}
    inputs = layout.inputs
    if X.dtype == object:
        given["missing_values"] = {i: list(c.markers) for i, c in enumerate(inputs.columns) if c.markers}
        features: Any = [dict(zip(inputs.keys, row, strict=True)) for row in X] if inputs.has_names else X
    else:
        features = Encoder(inputs).features(X)
    if image_shape and image_shape[0] * image_shape[1] != X.shape[1]:
        raise ValueError(f"--image-shape must multiply to the {X.shape[1]} columns, got {image_shape}.")
    found = dataset.describe(features, y, progress=sys.stderr.isatty(), **given)
    if out is not None:
        if X.dtype != object and not image_shape:
            features = pa.table(list(features.T), names=list(map(str, inputs.keys)))
        with as_path(out) as path:
            dataset.report(found, path, features, image_shape=image_shape)
        if out == "-":
            return
        click.echo(f"Wrote {out}.", err=True)
    if not as_csv:
        click.echo(repr(found))
        return
    table = pa.Table.from_pylist(found.records())
    with streaming("-") as file:
        writer = TextWriter(file, [], table.column_names)
        writer.write(
            [], [np.array(list(found), object), *(column.to_numpy() for column in table.columns[1:])]
        )


rtbe.command()(monitor)


@rtbe.command()
def demo() -> None:
    """Show an answer, its risk and an explanation, and how often such answers are wrong."""
    from .demo import run_demo

    run_demo()
