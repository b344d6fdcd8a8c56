"""Keep a trained SVM answering when features go missing, and know the risk of each answer."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._runtime.errors import InputError
from .adaptation import adapt
from .answers import LabelsAndRisks, LabelsAndScores, ValuesAndStds
from .masked import MaskedModel
from .model import AdaptedModel, load

if TYPE_CHECKING:
    from .estimator import RTBEClassifier, RTBERegressor
    from .export.footprint import Change, Footprint
    from .monitor import Monitor
    from .risk.explanation import Explanation, Guess
    from .sources.files.formats import read_model
    from .stream import OddTimes, SensorHealth, Stream

__version__: str
__all__ = [
    "AdaptedModel",
    "Change",
    "Explanation",
    "Footprint",
    "Guess",
    "InputError",
    "LabelsAndRisks",
    "LabelsAndScores",
    "MaskedModel",
    "Monitor",
    "OddTimes",
    "RTBEClassifier",
    "RTBERegressor",
    "SensorHealth",
    "Stream",
    "ValuesAndStds",
    "adapt",
    "get_include",
    "load",
    "read_model",
]
# Imported on first use, so that a process that only loads a model and predicts starts quickly.
_LAZY = {
    ".estimator": ("RTBEClassifier", "RTBERegressor"),
    ".export.footprint": ("Change", "Footprint"),
    ".monitor": ("Monitor",),
    ".risk.explanation": ("Explanation", "Guess"),
    ".sources.files.formats": ("read_model",),
    ".stream": ("OddTimes", "SensorHealth", "Stream"),
}


def get_include() -> str:
    """Return the folder to put on Cython's include path, for ``from rtbe.compiled cimport ...``.

    Returns
    -------
    str
        The folder that holds the package.
    """
    return os.path.dirname(os.path.dirname(__file__))


def __dir__() -> list[str]:
    # So that completion in a notebook offers the names below too.
    return sorted({*globals(), *__all__, "__version__", "dataset", "evaluation"})


def __getattr__(name: str) -> Any:
    if name == "__version__":
        try:
            return import_module("._version", __name__).version  # which the build writes, from git
        except ModuleNotFoundError:
            return "0.2.0.dev0"  # as pyproject.toml gives a copy without git
    for module, names in _LAZY.items():
        if name in names:
            return getattr(import_module(module, __name__), name)
    if name in ("dataset", "evaluation"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module 'rtbe' has no attribute {name!r}")
