from .._runtime.types import Flags, Floats
from .machine import Machine

class Kernel:
    n_features: int
    n_outputs: int
    n_vectors: int
    n_slots: int
    scratch_bytes: int
    compared_bytes: int
    symmetric: bool
    rounding: Floats
    def __init__(self, machine: Machine, dtype: str) -> None: ...
    def scores(self, rows: Floats, present: Flags | None = None) -> Floats: ...
