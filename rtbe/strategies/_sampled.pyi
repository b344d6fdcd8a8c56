from .._runtime.types import Floats
from ..scorers._decision import Decision
from ..scorers._scorer import Scorer
from ._strategy import Completing
from .conditional._completion import Mixture

class Donated(Completing):
    def __init__(self, scorer: Scorer, decision: Decision, donors: Floats) -> None: ...

class Drawn(Completing):
    def __init__(self, scorer: Scorer, decision: Decision, mixture: Mixture) -> None: ...
