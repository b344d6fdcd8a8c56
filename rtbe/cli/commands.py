"""The subcommands. What is slow to import is imported by the one that needs it."""

from __future__ import annotations

import os
import re
import sys
from dataclasses import replace
from typing import Any

import click
import pyarrow as pa

from .. import __version__
from .._runtime import _cpu
from ..inputs._encoder import Encoder
from ..options import STRATEGIES
from .columns import keep_pandas_out
from .flags import FILE, FILE_OR_INPUT, MISSING_VALUES, model_flags, table_flags
from .layout import Request
from .models import ModelFlags, open_model
from .output import label_cells, spelled, write_header, write_lines
from .predict import predict_file
from .tables import read_labelled

OUT = click.Path(dir_okay=False, readable=False)
# The library's advice, in the command line's words.
IN_FLAGS = {
    r'\b(strategy|dtype|loss)="(\w+)"( to adapt)?': r"--\1 \2",
    r"\bdata=\(X, y\)": "--data FILE --target COLUMN",
    r"\bn_features=": "--n-features ",
    r"Pickle this model": "Give the other commands its joblib file, with --data",
    r", or name=,": ", or --name,",
}


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # the reader has had enough, as head does: click leaves quietly
        except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
            message = str(error) or type(error).__name__
            for python, shell in IN_FLAGS.items():
                message = re.sub(python, shell, message)
            raise click.ClickException(message) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="rtbe")
def rtbe() -> None:
    """Keep a trained SVM answering when features go missing.

    MODEL is a saved rtbe model, a LIBSVM model, or with --allow-pickle a scikit-learn estimator.
    ROWS is CSV, TSV, Parquet, .npy or LIBSVM data; - is standard input.
    """


@rtbe.command()
@click.argument("model", type=FILE)
@click.argument("rows", type=FILE_OR_INPUT)
@click.option("-o", "--out", type=OUT, default="-", help="[default: standard output]")
@click.option("--mask-risk", is_flag=True, help="Add how much each row's holes harm the model.")
@click.option("--max-risk", type=click.FloatRange(0, 1), help="Add 'abstain', true above this risk.")
@model_flags
@table_flags
def predict(
    model: str,
    rows: str,
    out: str,
    mask_risk: bool,
    max_risk: float | None,
    flags: ModelFlags,
    request: Request,
) -> None:
    """Write CSV with a label and its risk for each row.

    Regression gives value and std, and a one-class model label and score. Columns that the model does not
    use are passed through.
    """
    _protect(out, model, rows, flags.data, flags.libsvm.get("scale"))
    if max_risk != max_risk:
        raise click.BadParameter("nan is no risk.", param_hint="--max-risk")
    adapted = open_model(model, flags, request)
    if not flags.allow_pickle:  # an estimator may yet hand pandas' columns to Arrow
        keep_pandas_out()
    request = replace(request, inputs=adapted._inputs, target=None if flags.data else request.target)
    predict_file(adapted, rows, request, out, mask_risk, max_risk)


@rtbe.command()
@click.argument("model", type=FILE)
@click.option("-o", "--out", type=OUT, required=True, help="The saved model, such as model.rtbe.")
@model_flags
@table_flags
def adapt(model: str, out: str, flags: ModelFlags, request: Request) -> None:
    """Adapt a model and save it, to load quickly and with no pickle."""
    _protect(out, model, flags.data, flags.libsvm.get("scale"))
    open_model(model, flags, request).save(out)


@rtbe.command()
@click.argument("model", type=FILE)
@click.option("-o", "--out", type=OUT, required=True, help="The header, such as pump.h.")
@click.option("--name", help="What the C names start with.  [default: the header's own name]")
@model_flags
@table_flags
def export(model: str, out: str, name: str | None, flags: ModelFlags, request: Request) -> None:
    """Write a C99 header that predicts by the strategy rtbe."""
    _protect(out, model, flags.data, flags.libsvm.get("scale"))
    open_model(model, flags, request, strategy="rtbe").export_c(out, name=name)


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
    flags: ModelFlags,
    request: Request,
    **options: Any,
) -> None:
    """Write an HTML page on what missing data does to a model.

    ROWS is a test set, with its labels in the column --target. It needs the 'plot' extra.
    """
    from .. import evaluation

    _protect(out, model, rows, train, flags.data, flags.libsvm.get("scale"))
    adapted = open_model(model, flags, request)
    request, labels = replace(request, inputs=adapted._inputs), adapted._predictor.labels
    classes = adapted._predictor.classes if labels is None else labels
    X, y, _ = read_labelled(rows, request, classes)
    options |= {"train": train and read_labelled(train, request, classes)[:2], "strategies": compare or None}
    given = {name: value for name, value in options.items() if value is not None}
    evaluation.report(
        adapted, X, y, out, n_jobs=adapted._options.n_jobs, progress=sys.stderr.isatty(), **given
    )
    click.echo(f"Wrote {out}.", err=True)


@rtbe.command()
@click.argument("rows", type=FILE_OR_INPUT)
@click.option("--csv", "as_csv", is_flag=True, help="Write CSV, with every digit.")
@click.option("--max-class-size", type=int, metavar="N", help="Sample a class with more rows.")
@click.option("--max-negatives", type=int, metavar="N", help="Sample the rest, if they are more.")
@click.option("--seed", "random_state", type=click.IntRange(0), help="For the samples.")
@MISSING_VALUES
@table_flags
def describe(
    rows: str, as_csv: bool, missing_values: tuple[str, ...], request: Request, **options: Any
) -> None:
    """Measure each class of a training set, and predict its AP.

    The labels are in the column --target. Every other column that is not named by --keep holds numbers.
    """
    from .. import dataset

    X, y, layout = read_labelled(rows, replace(request, missing_values=missing_values), None)
    if all(re.fullmatch(r"[+-]?[0-9]{1,15}(\.0*)?", label) for label in set(y.tolist())):
        y = y.astype(float).astype(int)  # so that 10 comes after 9
    given = {name: value for name, value in options.items() if value is not None}
    found = dataset.describe(Encoder(layout.inputs).features(X), y, progress=sys.stderr.isatty(), **given)
    if not as_csv:
        click.echo(repr(found))
        return
    table = pa.Table.from_pylist(found.records())
    write_header(sys.stdout.buffer, [], table.column_names)
    write_lines(sys.stdout.buffer, [label_cells(list(found)), *map(spelled, table.columns[1:])])


@rtbe.command()
def demo() -> None:
    """Train on digits, remove features and compare the strategies."""
    from .demo import run_demo

    run_demo()


def _protect(out: str, *inputs: str | None) -> None:
    for path in inputs:
        if path and os.path.isfile(path) and os.path.isfile(out) and os.path.samefile(path, out):
            raise ValueError(f"Writing {out} would replace one of the inputs. Give -o another name.")
