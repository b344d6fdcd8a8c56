"""Keep a trained SVM answering when features go missing, and know the risk of each answer."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _pickles
from .adaptation import adapt
from .masked import MaskedModel
from .model import AdaptedModel, load

if TYPE_CHECKING:
    from .estimator import RTBEClassifier, RTBERegressor
    from .sources.files.formats import read_model
    from .stream import Stream

__version__ = "0.1.0"
__all__ = [
    "AdaptedModel",
    "MaskedModel",
    "RTBEClassifier",
    "RTBERegressor",
    "Stream",
    "adapt",
    "get_include",
    "load",
    "read_model",
]

_pickles.register()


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
    return sorted({*globals(), *__all__, "dataset", "evaluation"})


def __getattr__(name: str) -> Any:
    # Imported on first use, so that a process that only loads a model and predicts starts quickly.
    if name == "read_model":
        return import_module(".sources.files.formats", __name__).read_model
    if name in ("RTBEClassifier", "RTBERegressor"):
        return getattr(import_module(".estimator", __name__), name)
    if name == "Stream":
        return import_module(".stream", __name__).Stream
    if name in ("dataset", "evaluation"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module 'rtbe' has no attribute {name!r}")
