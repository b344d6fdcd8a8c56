from collections.abc import Sequence
from typing import Any

from ._runtime._cache import MaskCache
from ._runtime.types import Array, Flags, Floats, Indices
from ._strategy import Strategy
from .inputs._encoder import Encoder

class Corrector: ...

class Engine:
    encoder: Encoder
    strategy: Strategy
    cache: MaskCache
    pickle_as: Any
    def __init__(
        self,
        encoder: Encoder,
        strategy: Strategy,
        complete: Strategy,
        labels: Array | None,
        rate_limit: Any,
        cache: int | MaskCache,
    ) -> None: ...
    def correct_by(self, corrector: Corrector) -> None: ...
    def set_caution(self, shares: Floats, extent: Floats | None) -> None: ...
    def trust_source(self, with_holes: bool) -> None: ...
    def read_also(self, second: Engine) -> None: ...
    @staticmethod
    def leading(followers: Sequence[Engine]) -> Engine: ...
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
    def answer_each(
        self,
        numbers: Floats,
        first_row: int,
        stop: bytearray,
        *,
        decisions: bool = False,
        probabilities: bool = False,
        shows_own: Sequence[bool] | None = None,
        std: bool = False,
    ) -> list[tuple[Indices, Any, Any, Any]]: ...
    def mask_state(self, present: Flags) -> tuple[Floats, float]: ...
