from collections.abc import Callable

from .._runtime.types import Floats
from ..scorers._decision import Decision
from ..scorers._kernel import Kernel

class Strategy:
    state_size: int
    scratch_size: int
    gives_std: bool
    complete: Floats | None
    def __init__(self, kernel: Kernel, decision: Decision, biases: Floats) -> None: ...

class Fill(Strategy):
    def __init__(self, kernel: Kernel, decision: Decision, biases: Floats, values: Floats) -> None: ...

class Callback(Strategy):
    def __init__(
        self, kernel: Kernel, decision: Decision, function: Callable[[Floats, tuple[int, ...]], Floats]
    ) -> None: ...
