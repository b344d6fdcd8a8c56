from collections.abc import Callable

from .._runtime.types import Array, Floats
from ..scorers._decision import Decision
from ..scorers._scorer import Scorer
from ._strategy import Completing, Strategy

class Fill(Completing):
    def __init__(self, scorer: Scorer, decision: Decision, values: Floats) -> None: ...

class Refitting(Strategy):
    def __init__(
        self, scorer: Scorer, decision: Decision, function: Callable[[Floats, tuple[int, ...]], Floats]
    ) -> None: ...

class Deferring(Strategy):
    def __init__(
        self,
        scorer: Scorer,
        decision: Decision,
        predict: Callable[[Floats], Array] | None,
        decision_function: Callable[[Floats], Array] | None,
        predict_proba: Callable[[Floats], Array] | None,
    ) -> None: ...
