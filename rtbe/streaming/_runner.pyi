from collections.abc import Callable
from typing import Any

from .._core import Engine
from .._runtime.types import Floats, Indices
from ._tracker import Tracker

class Runner:
    tracker: Tracker
    state: list[Floats]
    def __init__(
        self,
        engine: Engine,
        tracker: Tracker,
        design: Floats,
        step: float,
        mask_std: Callable[[Floats], Floats] | None,
    ) -> None: ...
    def answer_one(self, x: Any, time: float) -> tuple[int, float, float]: ...
    def answer(self, numbers: Floats, times: Floats, first_row: int) -> tuple[Indices, Floats, Floats]: ...
