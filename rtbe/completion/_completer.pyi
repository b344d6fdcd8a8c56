from .._runtime.types import Floats

class Completer:
    n_features: int
    n_classes: int
    n_draws: int
    state_size: int
    scratch_size: int
    def draws(self, features: Floats, count: int) -> Floats: ...
    def means(self, features: Floats) -> Floats: ...

class Donors(Completer):
    def __init__(self, donors: Floats) -> None: ...
