from ..._runtime.types import Floats
from ...scorers._decision import Decision
from ...scorers._kernel import Kernel
from .._strategy import Completing
from ._completion import Mixture
from .regression import Weights

class ConditionalSlope(Completing):
    def __init__(self, kernel: Kernel, decision: Decision, mixture: Mixture, weights: Weights) -> None: ...
    def observe(self, features: Floats) -> Floats: ...
