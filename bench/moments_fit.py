"""Write the default coefficients of `predicted_ap` and its error band: python -m bench.moments_fit"""

import argparse
import json
from pathlib import Path

import numpy as np

from bench.moment_tasks import (
    CLASSIFIERS,
    DATA_SETS,
    PREVALENCE,
    SIZES,
    held_out_ap,
    leave_each_data_set_out,
    measure,
    task_moments,
    tasks,
)
from rtbe.dataset import PerformancePredictor

TARGET = Path(__file__).parents[1] / "rtbe" / "dataset" / "default_predictor.json"
MOMENTS = ("local", "path_length")
FIRST_SEED = 1000  # bench.moments_tables reports on other tasks


def band(fewest_positives, predicted, measured, n_groups):
    """The 5th and 95th percentile of the error, in equal groups of rising prediction."""
    groups = np.array_split(np.argsort(predicted), n_groups)
    ends = [np.quantile((measured - predicted)[group], [0.05, 0.95], method="weibull") for group in groups]
    low, high = np.round(ends, 3).T
    return {
        "fewest_positives": fewest_positives,
        "at": [round(predicted[group].mean(), 3) for group in groups],
        "low": np.minimum(low, 0).tolist(),
        "high": np.maximum(high, 0).tolist(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", help="a folder that keeps the reference classifiers' results")
    cache = parser.parse_args().cache

    chosen = tasks("small", 20, FIRST_SEED) + tasks("usual", 40, FIRST_SEED) + tasks("large", 8, FIRST_SEED)
    X, ap = measure(task_moments, chosen), measure(held_out_ap, chosen, cache).mean(axis=1)
    predictor = PerformancePredictor(MOMENTS).fit(X, ap)
    predicted = leave_each_data_set_out(chosen, X, ap, MOMENTS)
    small = np.array([task.size == "small" for task in chosen])
    shipped = {
        "written_by": "python -m bench.moments_fit",
        "prevalence": PREVALENCE,
        "classifiers": list(CLASSIFIERS),
        "data_sets": DATA_SETS,
        "tasks": len(chosen),
        "moments": MOMENTS,
        "coef": predictor.coef_.round(4).tolist(),
        "intercept": round(predictor.intercept_, 4),
        "bands": [
            band(0, predicted[small], ap[small], 4),
            band(SIZES["usual"][0][0], predicted[~small], ap[~small], 7),
        ],
    }
    TARGET.write_text(json.dumps(shipped, indent=1) + "\n")
    print(f"Wrote {TARGET.name}: {MOMENTS} weigh {shipped['coef']}, intercept {shipped['intercept']}")


if __name__ == "__main__":
    main()
