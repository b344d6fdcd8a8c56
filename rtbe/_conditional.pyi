from ._completion import Mixture
from ._decision import Decision
from ._kernel import Kernel
from ._strategy import Strategy
from ._types import Floats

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
