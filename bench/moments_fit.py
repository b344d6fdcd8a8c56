"""Write the coefficients of `predicted_ap`, its band and its range: python -m bench.moments_fit"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from bench.moment_tasks import (
    CLASSIFIERS,
    DATA_SETS,
    PREVALENCE,
    held_out_ap,
    measure,
    measure_moments,
    task_extent,
    tasks,
)
from rtbe.dataset import Moments, PerformancePredictor
from rtbe.dataset._reliability import Extent, error_band, outside

TARGET = Path(__file__).parents[1] / "rtbe" / "dataset" / "default_predictor.json"
PREDICTOR = PerformancePredictor(Moments._fields, scale="log")
FEWEST_POSITIVES = (0, 10, 20, 60)  # of the classes that share a band
BAND_GROUPS = 6


class Measured(NamedTuple):
    """Each field has a row for each task."""

    family: np.ndarray
    extent: np.ndarray
    moments: np.ndarray
    ap: np.ndarray

    @classmethod
    def of(cls, chosen, cache, detector="closed_form"):
        return cls(
            np.array([task.family for task in chosen]),
            measure(task_extent, chosen, cache),
            measure_moments(chosen, cache, detector),
            measure(held_out_ap, chosen, cache).mean(axis=1),
        )

    def where(self, chosen):
        return Measured(*(field[chosen] for field in self))

    @property
    def positives(self):
        return self.extent[:, 0]

    @property
    def figures(self):
        return dict(zip(Extent._fields + Moments._fields, [*self.extent.T, *self.moments.T], strict=True))

    def left_out(self, predictor=PREDICTOR):
        """Each task's AP as predicted by a regression on the other families' tasks."""
        return cross_val_predict(predictor, self.moments, self.ap, groups=self.family, cv=LeaveOneGroupOut())


def band(predicted, measured):
    """The 5th and 95th percentile of the error, in equal groups of rising prediction."""
    groups = np.array_split(np.argsort(predicted), BAND_GROUPS)
    ends = [np.quantile((measured - predicted)[group], [0.05, 0.95], method="weibull") for group in groups]
    low, high = np.round(ends, 3).T
    return {
        "at": [round(predicted[group].mean(), 3) for group in groups],
        "low": np.minimum(low, 0).tolist(),
        "high": np.maximum(high, 0).tolist(),
    }


def fit(measured):
    """The predictor, the bands of its errors on families left out, and the range of the tasks."""
    predicted, sizes = measured.left_out(), np.digitize(measured.positives, FEWEST_POSITIVES) - 1
    bands = [
        {"fewest_positives": fewest, **band(predicted[sizes == i], measured.ap[sizes == i])}
        for i, fewest in enumerate(FEWEST_POSITIVES)
    ]
    ranges = {
        name: [np.floor(100 * values.min()) / 100, np.ceil(100 * values.max()) / 100]
        for name, values in measured.figures.items()
    }
    return clone(PREDICTOR).fit(measured.moments, measured.ap), bands, ranges


def judge(measured):
    """Each task's prediction, band and whether it is outside, from a `fit` that never saw its family."""
    count = len(measured.ap)
    predicted, ends, is_outside = np.empty(count), np.empty((count, 2)), np.empty(count, bool)
    figures = measured.figures
    for family in np.unique(measured.family):
        predictor, bands, ranges = fit(measured.where(measured.family != family))
        rows = np.flatnonzero(measured.family == family)
        predicted[rows] = predictor.predict(measured.moments[rows])
        for row in rows:
            ends[row] = error_band(predicted[row], measured.positives[row], bands)
            is_outside[row] = bool(outside({name: values[row] for name, values in figures.items()}, ranges))
    return predicted, ends, is_outside


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", help="a folder that keeps each task's results")
    measured = Measured.of(tasks(), parser.parse_args().cache)
    predictor, bands, ranges = fit(measured)
    shipped = {
        "written_by": "python -m bench.moments_fit",
        "prevalence": PREVALENCE,
        "classifiers": list(CLASSIFIERS),
        "data_sets": DATA_SETS,
        "tasks": len(measured.ap),
        "moments": predictor.moments,
        "scale": predictor.scale,
        "coef": predictor.coef_.round(4).tolist(),
        "intercept": round(predictor.intercept_, 4),
        "bands": bands,
        "ranges": ranges,
    }
    TARGET.write_text(json.dumps(shipped, indent=1) + "\n")
    print(f"Wrote {TARGET.name}: the moments weigh {shipped['coef']}, intercept {shipped['intercept']}")


if __name__ == "__main__":
    main()
