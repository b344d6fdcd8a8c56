from ._runtime.types import Floats, Indices
from .inputs.entries import Entries

class SparseEncoder:
    def __init__(
        self, blank: Floats, feature_columns: Indices, term_runs: list[tuple[int, int, int]]
    ) -> None: ...

class SparseBatch:
    def __init__(self, encoder: SparseEncoder, given: Floats, entries: Entries) -> None: ...
    def __len__(self) -> int: ...
