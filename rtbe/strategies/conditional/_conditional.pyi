from ..._runtime.types import Floats
from ...scorers._decision import Decision
from ...scorers._kernel import Kernel
from .._strategy import Strategy
from ._completion import Mixture

class ConditionalValue(Strategy):
    def __init__(self, kernel: Kernel, decision: Decision, biases: Floats, mixture: Mixture) -> None: ...

class ConditionalInlier(Strategy):
    def __init__(self, kernel: Kernel, decision: Decision, biases: Floats, mixture: Mixture) -> None: ...

class ConditionalLabel(Strategy):
    def __init__(
        self,
        kernel: Kernel,
        decision: Decision,
        biases: Floats,
        mixture: Mixture,
        gammas: Floats,
        slope: float,
        trust: float,
    ) -> None: ...
