from .._runtime.types import Floats
from .._strategy import Selecting
from ..scorers._decision import Decision
from ..scorers._kernel import Kernel
from .sample import LossTerms, Sample

class BiasEstimator(Selecting):
    complete: Floats
    def __init__(
        self,
        kernel: Kernel,
        decision: Decision,
        sample: Sample,
        terms: LossTerms,
        loss: str,
        complete: Floats | None = None,
    ) -> None: ...

def scan(
    scores: Floats, targets: Floats, weights: Floats, original: float, loss: str, rounding: float
) -> float: ...
