from ..._runtime.types import Floats
from ...scorers._decision import Decision
from ...scorers._scorer import Scorer
from .._strategy import Completing
from ._completion import Mixture

class ConditionalValue(Completing):
    def __init__(self, scorer: Scorer, decision: Decision, mixture: Mixture) -> None: ...

class ConditionalInlier(Completing):
    def __init__(self, scorer: Scorer, decision: Decision, mixture: Mixture) -> None: ...

class ConditionalLabel(Completing):
    def __init__(
        self,
        scorer: Scorer,
        decision: Decision,
        mixture: Mixture,
        gammas: Floats,
        biases: Floats,
        slope: float,
        trust: float,
    ) -> None: ...
