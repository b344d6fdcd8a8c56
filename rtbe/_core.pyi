from typing import Any

from ._runtime.types import Array, Flags, Floats, Indices
from .inputs._encoder import Encoder
from .strategies._strategy import Strategy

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
        reference_rows: Floats,
        rate_limit: Any,
        cache_bytes: int,
    ) -> None: ...
    def correct_by(self, corrector: Corrector) -> None: ...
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
        std: bool = False,
    ) -> tuple[Indices, Any, Any, Any]: ...
    def mask_state(self, present: Flags) -> tuple[Floats, float]: ...
