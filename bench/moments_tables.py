"""Judge `predicted_ap`, and rebuild the tables of Aghazadeh and Carlsson: python -m bench.moments_tables"""

import argparse

import numpy as np
import pandas as pd

from bench.moment_tasks import CLASSIFIERS, KEPT_ASIDE, SIZES, cross_validated_ap, held_out_ap, measure, tasks
from bench.moments_fit import Measured, judge
from rtbe.dataset import Moments, PerformancePredictor, PredictedAPDisplay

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


def judge_default(chosen, cache, plot):
    measured = Measured.of(chosen, cache)
    predicted, ends, is_outside = judge(measured)
    ap, validated = measured.ap, measure(cross_validated_ap, chosen, cache).mean(axis=1)
    names, sizes = np.array([task[:2] for task in chosen]).T

    def figures(rows):
        return {
            "tasks": rows.sum(),
            "RMSE": errors(predicted[rows], ap[rows])["RMSE"],
            "bias": np.mean((predicted - ap)[rows]),
            "in band": np.mean(((ends[:, 0] <= ap) & (ap <= ends[:, 1]))[rows]),
            "band width": np.ptp(ends[rows], axis=1).mean(),
            "cross-validation": errors(validated[rows], ap[rows])["RMSE"],
        }

    is_aside, is_usual = np.isin(names, KEPT_ASIDE), sizes == "usual"
    groups = {"all": np.ones(len(ap), bool)} | {size: sizes == size for size in SIZES}
    groups |= {"development": ~is_aside, "development, usual": ~is_aside & is_usual}
    groups |= {
        "kept aside": is_aside,
        "kept aside, usual": is_aside & is_usual,
        "said to be outside": is_outside,
    }
    show("predicted_ap", {title: figures(rows) for title, rows in groups.items()})
    for title in "all", "usual":
        rows = {name: figures(groups[title] & (names == name)) for name in dict.fromkeys(names)}
        show(f"By data set, {title} tasks", rows | {"mean": pd.DataFrame(rows).mean(axis=1)})
    if plot:
        display = PredictedAPDisplay(predicted, ap).plot(s=6, alpha=0.35, linewidths=0)
        display.figure_.savefig(plot, dpi=90)


def poster_tables(chosen, cache, detector):
    measured = Measured.of(chosen, cache, detector)
    each = dict(zip(CLASSIFIERS, measure(held_out_ap, chosen, cache).T, strict=True))

    rows = {}
    for letter, values in zip(FIELDS, measured.moments.T, strict=True):
        row = {name: correlation(values, ap) for name, ap in each.items()}
        rows[letter] = {**row, "mean": np.mean(list(row.values())), "poster": POSTER_CORRELATION[letter]}
    show(f"1. Correlation of each moment with each classifier's AP, on {len(chosen)} usual tasks", rows)

    predicted = {
        name: measured.left_out(PerformancePredictor([FIELDS[letter] for letter in name], scale="log"))
        for name in POSTER_RMSE
        if set(name) <= set(FIELDS)
    }
    predicted["LSGP, linear scale"] = measured.left_out(PerformancePredictor())
    by_size = measured._replace(moments=measured.positives[:, None])
    predicted["number of positives"] = by_size.left_out(PerformancePredictor())
    predicted["constant"] = measured.left_out(PerformancePredictor(()))
    rows = {
        name: {**errors(values, measured.ap), "poster RMSE": POSTER_RMSE.get(name)}
        for name, values in predicted.items()
    }
    show("2. Predicting the classifiers' mean AP", rows)

    rows = {name: errors(measured._replace(ap=ap).left_out(), ap) for name, ap in each.items()}
    show("3. Predicting one classifier's AP from all four moments", rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, help="only the poster's tables, on so many tasks of each set")
    parser.add_argument("--detector", choices=["closed_form", "svm"], default="closed_form")
    parser.add_argument("--cache", help="a folder that keeps each task's results")
    parser.add_argument("--plot", help="a file for the picture of predicted against measured AP")
    arguments = parser.parse_args()

    print("Every prediction and band is tested on a family of data sets that it was not fitted to.")
    if arguments.detector == "closed_form" and arguments.tasks is None:
        judge_default(tasks(), arguments.cache, arguments.plot)
    poster_tables(tasks(["usual"], arguments.tasks), arguments.cache, arguments.detector)


if __name__ == "__main__":
    main()
