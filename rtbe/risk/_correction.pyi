from collections.abc import Callable

from .._core import Corrector
from .._runtime.types import Flags, Floats
from ..inputs._encoder import Encoder

class Correction(Corrector):
    def __init__(
        self, encoder: Encoder, n_classes: int, fit: Callable[[Flags], Floats], floor: float, cache_bytes: int
    ) -> None: ...
