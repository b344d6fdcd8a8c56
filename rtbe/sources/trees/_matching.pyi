from ..._runtime.types import Array, Floats, Indices

class Matcher:
    def __init__(self, splits: Array, roots: Indices, sets: Array, holes: Array, wanted: Floats) -> None: ...
    def sweep(
        self, levels: Array, groups: Array, weights: Floats, offers: Array, allowances: Floats
    ) -> Array: ...
