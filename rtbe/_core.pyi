from typing import Any

from ._runtime.types import Array, Flags, Floats, Indices
from ._strategy import Strategy
from .inputs._encoder import Encoder

class Corrector: ...

class Engine:
    encoder: Encoder
    strategy: Strategy
    pickle_as: Any
    def __init__(
        self,
        encoder: Encoder,
        strategy: Strategy,
        complete: Strategy,
        labels: Array | None,
        rate_limit: Any,
        cache_bytes: int,
    ) -> None: ...
    def correct_by(self, corrector: Corrector) -> None: ...
    def set_caution(self, shares: Floats, extent: Floats | None) -> None: ...
    def read_also(self, second: Engine) -> None: ...
    def predict_one(self, x: Any) -> Any: ...
    def decide(self, x: Any) -> tuple[Any, float]: ...
    def answer_one(self, x: Any) -> tuple[Any, float]: ...
    def answer(
        self,
        numbers: Floats,
        first_row: int,
        stop: bytearray,
        *,
        decisions: bool = False,
        probabilities: bool = False,
        corrected: bool = True,
        shows_own: bool = False,
        std: bool = False,
    ) -> tuple[Indices, Any, Any, Any]: ...
    def mask_state(self, present: Flags) -> tuple[Floats, float]: ...
