from typing import Any

from ._runtime.types import Floats
from .model import AdaptedModel

class RowPredictor:
    n_features: int
    def __init__(self, model: AdaptedModel) -> None: ...
    def encode(self, x: Any) -> Floats: ...
