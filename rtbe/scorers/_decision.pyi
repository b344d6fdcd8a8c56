from .._runtime.types import Floats
from .head import Head

class Decision:
    n_classes: int
    n_outputs: int
    n_decisions: int
    scratch_size: int
    slope: float
    has_link: bool
    needs_probabilities: bool
    pairwise: bool
    def __init__(self, head: Head, slope: float, offsets: Floats | float = 0.0) -> None: ...
