from collections.abc import Callable
from typing import Any

from .._core import Engine
from .._runtime.types import Floats, Indices
from ._tracker import Tracker

class Runner:
    tracker: Tracker
    state: list[Floats]
    n_first_arrays: int
    def __init__(
        self,
        engine: Engine,
        tracker: Tracker,
        design: Floats,
        step: float,
        mask_std: Callable[[Floats], Floats] | None,
    ) -> None: ...
    def odd_times(self) -> tuple[float, float, float]: ...
    def is_first_odd(self, time: float) -> bool: ...
    def answer_one(self, x: Any, time: float) -> tuple[int, float, float]: ...
    def answer(self, numbers: Floats, times: Floats, first_row: int) -> tuple[Indices, Floats, Floats]: ...
