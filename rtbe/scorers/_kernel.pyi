from ._scorer import Scorer
from .machine import Machine

KERNELS: tuple[str, ...]
RELATIVE_ERROR: dict[str, float]
LEAST_VALUE: dict[str, float]

class Kernel(Scorer):
    n_vectors: int
    n_slots: int
    symmetric: bool
    def __init__(self, machine: Machine, dtype: str) -> None: ...
