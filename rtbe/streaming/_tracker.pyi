from .._runtime.types import Floats
from .layout import Layout

class Tracker:
    layout: Layout
    state: list[Floats]
    n_sensors: int
    def __init__(self, layout: Layout, memory: float, drop_faulty: bool) -> None: ...
    def health(self) -> list[tuple[int, float, bool, bool]]: ...
    def follow(self, rows: Floats, steps: Floats) -> Floats: ...
