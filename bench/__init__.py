"""The scripts behind the manual's figures. docs/contributing.md lists them."""

import sys


class MissingData(FileNotFoundError):
    """A benchmark needs a data set that is not at hand. The message says how to get it."""


def advice(error):
    """What to do about an error that only means that something is not installed; else None."""
    if isinstance(error, ModuleNotFoundError):
        return f'This needs the package {error.name}: run pip install -e ".[bench]".'
    return str(error) if isinstance(error, MissingData) else None


def _report(kind, error, traceback, otherwise=sys.excepthook):
    if line := advice(error):
        print(line, file=sys.stderr)
    else:
        otherwise(kind, error, traceback)


sys.excepthook = _report  # here, since a script's own imports may be what fails
