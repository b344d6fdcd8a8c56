from .._runtime.types import Array

class Grower:
    def __init__(
        self,
        bins: Array,
        is_category: Array,
        labels: Array,
        node_sizes: Array,
        votes: Array,
        n_tried: int,
        seed: int,
    ) -> None: ...
    def grow(self, fitted: Array, others: Array, leaves: Array) -> None: ...

def count_shared(leaves: Array, others: Array) -> Array: ...
