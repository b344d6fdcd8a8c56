from .._core import Engine
from .._runtime.types import Floats, Indices
from ..bias.sample import LossTerms, Sample

def mask_risk(loss: float, full_loss: float, unit: float) -> float: ...

class Assessor:
    full_loss: float
    def __init__(
        self,
        engine: Engine,
        sample: Sample,
        terms: LossTerms,
        chosen: Indices,
        complete: Floats,
        loss: str,
        unit: float,
        cache_bytes: int,
        full_loss: float | None = None,
    ) -> None: ...
    def harms(self, features: Floats, stop: bytearray) -> Floats: ...
