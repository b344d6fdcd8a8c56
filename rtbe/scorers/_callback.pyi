from collections.abc import Callable, Sequence

from .._runtime.types import Floats
from ._scorer import Scorer

class Callback(Scorer):
    def __init__(
        self,
        function: Callable[[Floats], Floats],
        n_outputs: int,
        domains: Sequence[tuple[Sequence[float], bool, bool]],
    ) -> None: ...
