from .._runtime.types import Flags, Floats

class Scorer:
    n_features: int
    n_outputs: int
    block_rows: int
    scratch_bytes: int
    skips_zeros: bool
    row_effort: float
    rounding: Floats
    def scores(self, rows: Floats) -> Floats: ...
    def snapped(self, guesses: Floats, holes: Flags) -> Floats: ...
