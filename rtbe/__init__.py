"""Keep a trained SVM answering when features go missing, and know the risk of each answer."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .adaptation import adapt
from .masked import MaskedModel
from .model import AdaptedModel, load
from .sources.libsvm import read_libsvm

if TYPE_CHECKING:
    from .estimator import RTBEClassifier

__version__ = "0.1.0"
__all__ = ["AdaptedModel", "MaskedModel", "RTBEClassifier", "adapt", "get_include", "load", "read_libsvm"]


def get_include() -> str:
    """Return the folder to put on Cython's include path, for ``from rtbe.compiled cimport ...``."""
    return str(Path(__file__).parents[1])


def __getattr__(name: str) -> Any:
    # These need scikit-learn, which takes a second to import.
    if name == "RTBEClassifier":
        return import_module(".estimator", __name__).RTBEClassifier
    if name in ("dataset", "evaluation"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module 'rtbe' has no attribute {name!r}")
