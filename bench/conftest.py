"""`pytest bench --model FILE --rows FILE` times your own model in place of the manual's."""

import pytest


def pytest_addoption(parser):
    group = parser.getgroup("rtbe")
    group.addoption(
        "--model",
        metavar="FILE",
        help="a joblib or pickle file of a fitted model, which runs any code that it holds; or a model file",
    )
    group.addoption("--rows", metavar="FILE", help="rows for it, in any file that `rtbe predict` reads")
    group.addoption("--data", metavar="FILE", help="rows to adapt it with, if it needs some")


def pytest_configure(config):
    if bool(config.getoption("model")) != bool(config.getoption("rows")):
        raise pytest.UsageError("Give both --model and --rows.")


def pytest_ignore_collect(collection_path, config):
    unwanted = "test_speed.py" if config.getoption("model") else "test_own.py"
    return collection_path.name == unwanted or None
