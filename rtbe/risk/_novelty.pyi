from collections.abc import Callable
from typing import Any

from .._runtime._cache import MaskCache
from .._runtime.types import Floats
from ..completion._completer import Completer
from ..inputs._encoder import Encoder

class Novelty:
    def __init__(
        self,
        completer: Completer,
        cache: MaskCache | None,
        encoder: Encoder,
        weights: Floats,
        ranked: Callable[[float], Floats],
    ) -> None: ...
    def __call__(self, features: Floats) -> Floats: ...
    def of_one(self, x: Any) -> float: ...
