from ._decision import Decision
from ._kernel import Kernel
from ._strategy import Strategy
from ._types import Floats
from .reference import Members, Reference

class BiasEstimator(Strategy):
    def __init__(
        self,
        kernel: Kernel,
        decision: Decision,
        biases: Floats,
        reference: Reference,
        members: Members,
        loss: str,
        complete: Floats | None = None,
    ) -> None: ...

def scan(
    scores: Floats, targets: Floats, weights: Floats, original: float, loss: str, rounding: float
) -> float: ...
