"""The scorer for completions. Those are only guesses, so it may round more than that of complete rows."""

from __future__ import annotations

import numpy as np

from ..scorers._decision import Decision
from ..scorers._scorer import Scorer
from ..scorers.head import Source
from ._completer import Completer

# Of a classifier's logits, which move a risk half as far at most; or of the std of another model's scores.
TOLERANCE = 2e-3
HEADROOM = 4  # for the rows that were not tried
LEAST_SHARE = 0.01  # of the tolerance, for the completions' own rounding


def estimator_for(
    source: Source, exact: Scorer, decision: Decision, completer: Completer
) -> tuple[Scorer, float]:
    """The quickest that is within the tolerance on rows like the model's own, and how far it may be off."""
    if not (source.is_smooth and exact.n_outputs) or source.is_sparse:
        return exact, 0.0
    holes = np.ones((1, exact.n_features), bool)
    rows = exact.snapped(completer.draws(np.where(holes, np.nan, 0), completer.n_draws)[0], holes)
    scores = exact.scores(rows)
    with np.errstate(all="ignore"):
        tolerance = TOLERANCE * float(1 / decision.slope if source.n_classes else scores.std())
        for dtype in "int16", "float32":
            try:
                quick = source.make_scorer(dtype)
            except ValueError:  # its values are too large
                break
            if (error := HEADROOM * abs(quick.scores(rows) - scores).max(initial=0)) < tolerance:
                return quick if error else exact, max(float(error), LEAST_SHARE * tolerance)
    return exact, LEAST_SHARE * tolerance
