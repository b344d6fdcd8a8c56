from collections.abc import Mapping

from ..._runtime.types import Array, Floats

class Mixture:
    n_features: int
    n_classes: int
    n_draws: int
    state_size: int
    scratch_size: int
    def __init__(self, fitted: Mapping[str, Array], n_features: int, priors: Floats) -> None: ...
    def draws(self, features: Floats, count: int) -> Floats: ...
    def by_class(self, features: Floats) -> tuple[Floats, Floats]: ...
