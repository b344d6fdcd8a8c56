from collections.abc import Callable

from .._runtime.types import Floats
from .._strategy import Completing, Strategy
from ..scorers._decision import Decision
from ..scorers._scorer import Scorer

class Fill(Completing):
    def __init__(self, scorer: Scorer, decision: Decision, values: Floats) -> None: ...

class Refitting(Strategy):
    def __init__(
        self, scorer: Scorer, decision: Decision, function: Callable[[Floats, tuple[int, ...]], Floats]
    ) -> None: ...
