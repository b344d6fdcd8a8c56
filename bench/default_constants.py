"""`python -m bench.default_constants`: writes rtbe/strategies/conditional/constants.py.

A model's trial is run on rows that it was trained on, and without data on its hardest rows at that. The
corrections carry the weights found there over to fresh rows. They minimise the mean logarithm of each
model's log loss, on the protocol's classifiers. The data sets that are set aside are never read.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from rtbe.strategies.conditional import assembly, constants
from rtbe.strategies.conditional.trial import Corrections, Observed, Weights
from rtbe.strategies.population import log_softmax
from scipy.optimize import minimize

import rtbe
from rtbe.model import predictor_of

from .default_cases import CLASSES, CLASSIFIERS, SET_ASIDE, masks, source, table

ROWS = {"light": 400, "heavy": 900, "top": 400}


class Trial(NamedTuple):
    """One model's weights as it measured them, and fresh rows."""

    measured: Weights
    seen: Observed
    classes: np.ndarray
    slope: float
    log_priors: np.ndarray
    offsets: np.ndarray

    def logits(self, corrections):
        weights = corrections.of(self.measured)
        margins, likelihoods, priors = self.seen.terms(weights, self.slope, self.log_priors)
        gains = np.c_[weights.gain**self.seen.says]
        return gains * margins + weights.vote * likelihoods + weights.prior * priors

    def loss(self, corrections):
        logs = log_softmax(self.logits(corrections) + self.offsets)
        return -np.maximum(logs[np.arange(len(logs)), self.classes], -9).mean()


def trial(name, kind, with_data):
    data, rng = table(name), np.random.default_rng(0)
    given = (data.X_train, data.y_train) if with_data else None
    predictor = predictor_of(rtbe.adapt(source(name, kind), data=given))
    parts, rows, labels = predictor.parts, [], []
    for family, count in ROWS.items():
        X, y = data.under(masks(name)[family])
        chosen = np.sort(rng.permutation(len(y))[:count])
        rows.append(X[chosen])
        labels.append(y[chosen])
    return Trial(
        Weights(*parts.fitted["weights"][1]),
        Observed(*predictor.engine.strategy.observe(predictor.encoder.features(np.concatenate(rows)))),
        np.searchsorted(predictor.classes, np.concatenate(labels)),
        parts.decision.slope,
        np.log(assembly.priors(parts)),
        parts.fitted["offsets"],
    )


def best_corrections(trials):
    def loss(values):
        # The 0.1 keeps a model that is never wrong from deciding everything.
        return np.mean([np.log(0.1 + each.loss(Corrections(*values))) for each in trials])

    start = Corrections()
    found = minimize(loss, start, method="L-BFGS-B", bounds=[(0.01, 4)] * len(start), options={"ftol": 1e-6})
    return Corrections(*np.round(found.x, 2).tolist())


def main():
    constants.FROM_SUPPORT = constants.FROM_DATA = Corrections()
    lines = ['"""Written by `python -m bench.default_constants`, which says how. Do not edit."""', ""]
    lines += ["from .trial import Corrections", ""]
    for title, with_data in ("FROM_SUPPORT", False), ("FROM_DATA", True):
        names = [name for name in CLASSES if name not in SET_ASIDE]
        trials = [trial(name, kind, with_data) for name in names for kind in CLASSIFIERS]
        lines.append(f"{title} = {best_corrections(trials)}")
        print(lines[-1], flush=True)
    Path(constants.__file__).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
