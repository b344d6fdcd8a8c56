from typing import Any

from .._runtime.types import Floats
from .._strategy import Completing
from ..scorers._decision import Decision
from ..scorers._scorer import Scorer
from ._completer import Completer

class Rule(Completing):
    n_draws: int
    def __init__(self, scorer: Scorer, decision: Decision, completer: Completer, n_draws: int) -> None: ...
    def observe(self, features: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]: ...

class LabelRule(Rule):
    def __init__(
        self,
        scorer: Scorer,
        decision: Decision,
        completer: Completer,
        n_draws: int,
        weights: Any,
        drift: Floats,
        priors: Floats,
    ) -> None: ...
    def beliefs(self, weights: Any, margins: Floats, seen: Any) -> Floats: ...

class ValueRule(Rule):
    def __init__(
        self,
        scorer: Scorer,
        decision: Decision,
        completer: Completer,
        n_draws: int,
        weights: Any,
        drift: float,
    ) -> None: ...

class ValuesRule(Rule):
    def __init__(
        self, scorer: Scorer, decision: Decision, completer: Completer, n_draws: int, spreads: Floats
    ) -> None: ...

class LinearValuesRule(ValuesRule):
    def __init__(
        self,
        scorer: Scorer,
        decision: Decision,
        completer: Completer,
        n_draws: int,
        spreads: Floats,
        weights: Floats,
    ) -> None: ...

class InlierRule(Rule):
    def __init__(
        self,
        scorer: Scorer,
        decision: Decision,
        completer: Completer,
        n_draws: int,
        overlaps: Floats,
        drops: Floats,
        repeated: Floats,
    ) -> None: ...
