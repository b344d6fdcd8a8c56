from .scorers._decision import Decision
from .scorers._kernel import Kernel
from .scorers._scorer import Scorer
from .scorers.head import Source

class Strategy:
    state_size: int
    scratch_size: int
    group_rows: int
    mixes_masks: bool
    gives_std: bool
    tolerance: float
    scorer: Scorer
    decision: Decision
    def __init__(self, scorer: Scorer, decision: Decision) -> None: ...

class Selecting(Strategy):
    def __init__(self, kernel: Kernel, decision: Decision) -> None: ...

class Completing(Strategy):
    estimator: Scorer
    def estimate_by(self, estimator: Scorer, tolerance: float) -> None: ...

def for_complete_rows(source: Source, scorer: Scorer, decision: Decision) -> Strategy: ...
