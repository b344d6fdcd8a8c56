from ..._runtime.types import Floats
from ...scorers._decision import Decision
from ...scorers._scorer import Scorer
from .._strategy import Completing
from ._completion import Mixture
from .trial import Weights

HALF_VOTE: float

class ConditionalValue(Completing):
    def __init__(self, scorer: Scorer, decision: Decision, mixture: Mixture) -> None: ...

class ConditionalInlier(Completing):
    def __init__(
        self, scorer: Scorer, decision: Decision, mixture: Mixture, drops: Floats, feature_drops: Floats
    ) -> None: ...

class ConditionalLabel(Completing):
    def __init__(
        self,
        scorer: Scorer,
        decision: Decision,
        mixture: Mixture,
        n_draws: int,
        gammas: Floats,
        biases: Floats,
        weights: Weights,
    ) -> None: ...
    def observe(self, features: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]: ...
