from collections.abc import Sequence

from .._strategy import Strategy
from .rates import Indicator
from .stored import StoredMasks

class Recalling(Strategy):
    def __init__(self, inner: Strategy, stored: StoredMasks, indicators: Sequence[Indicator]) -> None: ...
