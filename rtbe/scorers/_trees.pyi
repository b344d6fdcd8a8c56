from ._scorer import Scorer
from .trees import Layout, Trees

ENDINGS: tuple[str, ...]

class TreeScorer(Scorer):
    def __init__(self, trees: Trees, layout: Layout) -> None: ...
