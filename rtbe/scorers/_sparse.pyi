from ._scorer import Scorer
from .sparse import SparseMachine

SPARSE_KERNELS: tuple[str, ...]

class SparseKernel(Scorer):
    def __init__(self, machine: SparseMachine) -> None: ...
