"""Write the constants of `predicted_ap`, `predicted_gain` and their bands: python -m bench.moments_fit"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from bench import datasets
from bench.harness import remember
from bench.moment_tasks import CLASSIFIERS, DATA_SETS, findings, measure, mmi_moments, tasks, truth
from rtbe.dataset import Moments, PerformancePredictor
from rtbe.dataset._forecast import Extent, Trial, ap_terms, band_terms, estimates, forecast, gain_terms

TARGET = Path(__file__).parents[1] / "rtbe" / "dataset" / "default_predictor.json"
COVERAGE = 0.9
FAMILIES_COVERED = 0.95  # a user has one data set, so a band that holds only on average would mislead


class Measured(NamedTuple):
    """Each field has a row for each task."""

    family: np.ndarray
    trials: np.ndarray
    extent: np.ndarray
    moments: np.ndarray
    ap: np.ndarray
    gain: np.ndarray

    @classmethod
    def of(cls, chosen):
        found = map(np.array, zip(*measure(findings, chosen), strict=True))
        return cls(
            np.array([task.family for task in chosen]),
            *found,
            *np.transpose(measure(remember(truth), chosen)),
        )

    def where(self, chosen):
        return Measured(*(field[chosen] for field in self))

    @property
    def trial(self):
        return Trial(*self.trials.T)


def fit_quantile(terms, errors, level):
    """Linear quantile regression by reweighted least squares, which is much faster than a linear program."""
    weights = np.ones(len(errors))
    for _ in range(50):
        found = np.linalg.lstsq(terms.T * weights @ terms, terms.T * weights @ errors)[0]
        misses = errors - terms @ found
        weights = np.where(misses > 0, level, 1 - level) / np.maximum(abs(misses), 1e-4)
    return found


def fit_band(terms, errors, family):
    """The weights of both ends, widened until the band holds in most families and not just over all."""
    ends = np.array([fit_quantile(terms, errors, (1 + side * COVERAGE) / 2) for side in (-1, 1)])
    needed = abs(errors) / np.maximum(np.where(errors < 0, -terms @ ends[0], terms @ ends[1]), 1e-9)
    by_family = [np.quantile(needed[family == name], COVERAGE) for name in np.unique(family)]
    return ends * np.quantile(by_family, FAMILIES_COVERED)


def fit(measured):
    mean, terms = ap_terms(measured.trial)
    weights = measured.trial.positives.clip(max=300) ** 0.5  # a small class's figures are noisy
    constants = {"ap": np.linalg.lstsq(terms * weights[:, None], (measured.ap - mean) * weights)[0]}

    has_gain = ~np.isnan(measured.gain)
    growth, terms = gain_terms(measured.where(has_gain).trial)
    start = np.linalg.lstsq(terms, np.log(measured.gain[has_gain].clip(0.005) / growth))[0]
    constants["gain"] = least_squares(lambda w: growth * np.exp(terms @ w) - measured.gain[has_gain], start).x

    ap, gain = estimates(measured.trial, constants)
    terms = band_terms(measured.trial, ap, gain)
    constants["ap_band"] = fit_band(terms, measured.ap - ap, measured.family)
    constants["gain_band"] = fit_band(
        terms[has_gain], (measured.gain - gain)[has_gain], measured.family[has_gain]
    )
    return constants


def fit_moments(moments, ap):
    return PerformancePredictor(Moments._fields, scale="log").fit(moments, ap)


def judge(measured):
    """Each task's AP and gain with their bands, and its AP by its moments, from fits without its family."""
    forecasts, by_moments = np.empty((2, 3, len(measured.ap))), np.empty(len(measured.ap))
    for family in np.unique(measured.family):
        is_own = measured.family == family
        own, others = measured.where(is_own), measured.where(~is_own)
        forecasts[..., is_own] = forecast(own.trial, fit(others))
        by_moments[is_own] = fit_moments(others.moments, others.ap).predict(own.moments)
    return *forecasts, by_moments


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mmi", action="store_true", help="also fit K_MMI's predictor again, which is slow")
    arguments = parser.parse_args()
    datasets.require(DATA_SETS)  # fewer would replace the constants with worse ones
    chosen = tasks(DATA_SETS)
    measured = Measured.of(chosen)
    shipped = {
        "written_by": "python -m bench.moments_fit",
        "classifiers": list(CLASSIFIERS),
        "data_sets": DATA_SETS,
        "tasks": len(chosen),
        **{name: weights.round(4).tolist() for name, weights in fit(measured).items()},
        "ranges": {
            name: [np.floor(100 * values.min()) / 100, np.ceil(100 * values.max()) / 100]
            for name, values in zip(Extent._fields, measured.extent.T, strict=True)
        },
        "mmi": json.loads(TARGET.read_text())["mmi"],
    }
    moments = {"forest": measured.moments}
    if arguments.mmi:
        moments["mmi"] = measure(mmi_moments, chosen)
    for similarity, values in moments.items():
        predictor = fit_moments(values, measured.ap)
        shipped[similarity] = {
            "coef": predictor.coef_.round(4).tolist(),
            "intercept": round(predictor.intercept_, 4),
        }
    TARGET.write_text(json.dumps(shipped, indent=1) + "\n")
    print(f"Wrote {TARGET.name}")


if __name__ == "__main__":
    main()
