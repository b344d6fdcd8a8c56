"""Rebuild the three tables of Aghazadeh and Carlsson's poster: python -m bench.moments_tables"""

import argparse
from functools import partial

import numpy as np
import pandas as pd

from bench.moment_tasks import (
    CLASSIFIERS,
    SIZES,
    cross_validated_ap,
    held_out_ap,
    leave_each_data_set_out,
    measure,
    n_positives,
    task_moments,
    tasks,
)
from bench.moments_fit import MOMENTS
from rtbe.dataset import Moments, PerformancePredictor, PredictedAPDisplay
from rtbe.dataset._predictor import error_band

FIELDS = dict(zip("LSGP", Moments._fields, strict=True))
# The poster's figures, on PASCAL VOC: mean correlation of each moment; RMSE of each predictor.
POSTER_CORRELATION = {"L": 0.872, "S": 0.705, "G": -0.746, "P": 0.896}
POSTER_RMSE = {
    "L": 0.079,
    "S": 0.086,
    "G": 0.077,
    "P": 0.063,
    "PL": 0.064,
    "SG": 0.080,
    "SL": 0.080,
    "GP": 0.062,
    "LSGP": 0.065,
    "number of positives": 0.171,
    "constant": 0.159,
}


def correlation(a, b):
    return np.corrcoef(a, b)[0, 1]


def errors(predicted, measured):
    return {
        "RMSE": np.sqrt(np.mean((predicted - measured) ** 2)),
        "MAE": np.mean(abs(predicted - measured)),
        "correlation": correlation(predicted, measured),
    }


def show(title, rows):
    table = pd.DataFrame(rows).T.to_string(float_format="{:.3f}".format, na_rep="")
    print(f"\n{title}\n{table}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=30, help="for each data set")
    parser.add_argument("--size", choices=SIZES, default="usual")
    parser.add_argument("--detector", choices=["closed_form", "svm"], default="closed_form")
    parser.add_argument("--cache", help="a folder that keeps the reference classifiers' results")
    parser.add_argument("--plot", help="a file for the picture of predicted against measured AP")
    arguments = parser.parse_args()

    chosen = tasks(arguments.size, arguments.tasks)
    X = measure(partial(task_moments, detector=arguments.detector), chosen)
    each = dict(zip(CLASSIFIERS, measure(held_out_ap, chosen, arguments.cache).T, strict=True))
    ap, sizes = np.mean(list(each.values()), axis=0), measure(n_positives, chosen)
    left_out = partial(leave_each_data_set_out, chosen)
    print(f"{len(chosen)} tasks; every regression is tested on a data set that it was not fitted to.")

    rows = {}
    for letter, values in zip(FIELDS, X.T, strict=True):
        row = {name: correlation(values, measured) for name, measured in each.items()}
        rows[letter] = {**row, "mean": np.mean(list(row.values())), "poster": POSTER_CORRELATION[letter]}
    show("1. Correlation of each moment with each classifier's AP", rows)

    subsets = [name for name in POSTER_RMSE if set(name) <= set(FIELDS)]
    predicted = {name: left_out(X, ap, [FIELDS[letter] for letter in name]) for name in subsets}
    predicted["number of positives"] = left_out(sizes[:, None], ap)
    predicted["constant"] = left_out(X, ap, ())
    predicted["3-fold cross-validation"] = measure(cross_validated_ap, chosen, arguments.cache).mean(axis=1)
    rows = {
        name: {**errors(values, ap), "poster RMSE": POSTER_RMSE.get(name)}
        for name, values in predicted.items()
    }
    show("2. Predicting the classifiers' mean AP", rows)

    rows = {name: errors(left_out(X, measured), measured) for name, measured in each.items()}
    show("3. Predicting one classifier's AP from all four moments", rows)

    default = left_out(X, ap, MOMENTS)
    names = np.array([task.data_set for task in chosen])
    rows = {name: errors(default[names == name], ap[names == name]) for name in dict.fromkeys(names)}
    show(f"By data set, from {MOMENTS}", rows)

    if arguments.detector == "closed_form":
        shipped = PerformancePredictor.default().predict(X)
        low, high = np.transpose(list(map(error_band, shipped, sizes)))
        row = {**errors(shipped, ap), "within the band": np.mean((low <= ap) & (ap <= high))}
        show("The shipped coefficients, which were fitted to other tasks of these data sets", {"": row})
    if arguments.plot:
        PredictedAPDisplay(default, ap).plot(s=10, alpha=0.6).figure_.savefig(arguments.plot, dpi=90)


if __name__ == "__main__":
    main()
