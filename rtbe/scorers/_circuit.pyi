from collections.abc import Sequence

from .._runtime.types import Floats
from ._decision import Decision
from ._scorer import Scorer
from .composite import Stage

ACTIONS: tuple[str, ...]

class Affine(Scorer):
    def __init__(self, weights: Floats, biases: Floats, rounding: Floats) -> None: ...

class Step:
    def __init__(
        self, stage: Stage, width: int, scorer: Scorer | None, decision: Decision | None
    ) -> None: ...
    def apply(self, values: Floats) -> Floats: ...

class Circuit(Scorer):
    def __init__(self, n_features: int, steps: Sequence[Step], rounding: Floats) -> None: ...
