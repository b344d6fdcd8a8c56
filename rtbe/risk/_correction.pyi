from .._core import Corrector
from .._runtime.types import Floats, Indices
from ..inputs._encoder import Encoder
from .anchors import Anchors

class Correction(Corrector):
    def __init__(
        self, encoder: Encoder, columns: Indices, anchors: Anchors, parameters: Floats, floor: float
    ) -> None: ...
