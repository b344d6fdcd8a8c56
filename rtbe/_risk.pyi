from ._core import Engine
from ._types import Floats, Indices
from .reference import Members, Reference

def mask_risk(loss: float, full_loss: float, unit: float) -> float: ...

class Assessor:
    full_loss: float
    def __init__(
        self,
        engine: Engine,
        reference: Reference,
        members: Members,
        sample: Indices,
        complete: Floats,
        loss: str,
        unit: float,
        cache_bytes: int,
        full_loss: float | None = None,
    ) -> None: ...
    def harms(self, features: Floats, stop: bytearray) -> Floats: ...
