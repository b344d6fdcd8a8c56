"""Judge `rtbe.dataset` beside its peers: python -m bench.moments [labels] [rows] [ap] [speed] [pictures]"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import csgraph_from_dense, floyd_warshall
from threadpoolctl import threadpool_limits

from bench import datasets
from bench import moment_trials as trials
from bench.moment_tasks import KEPT_ASIDE, as_frame, cross_validated_ap, measure, pooled, tasks
from bench.moments_fit import Measured, judge
from rtbe import dataset

IMAGES = Path(__file__).parents[1] / "docs" / "images"
VALIDATED_SEEDS = 20  # of each data set's usual tasks; cross-validation is the slow part


def show(title, table):
    print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format, na_rep='')}", flush=True)


def by_data_set(title, records, summarise=pd.DataFrame.mean):
    """Show a line for each data set, for those kept aside while rtbe was designed, and for all."""
    frame = pd.DataFrame(records).set_index("data set")
    groups = dict(list(frame.groupby(level=0, sort=False)))
    groups |= {"kept aside": frame[frame.index.isin(KEPT_ASIDE)], "all": frame}
    show(title, pd.DataFrame({name: summarise(group) for name, group in groups.items()}).T)


def labels(cache):
    """Precision is among as many suspects as there are flipped labels."""
    for n_rows in 1500, 6000:
        names = [
            n for n in trials.TABLES if n_rows < 3000 or (len(pooled(n)[1]) > 3000 and pooled(n)[1].max() < 4)
        ]
        for towards in "random", "similar":
            cases, records = [trials.Flipped(name, towards, n_rows) for name in names], []
            for case, peer in zip(cases, measure(trials.cleanlab_suspects, cases, cache), strict=True):
                _, given, true = case.draw()
                n_flipped, record = np.sum(given != true), {"data set": case.data_set}
                for name, (rows, probable, count) in {
                    "rtbe": trials.our_suspects(case),
                    "cleanlab": peer,
                }.items():
                    rows, probable = np.array(rows[:n_flipped]), np.array(probable[:n_flipped])
                    is_found = given[rows] != true[rows]
                    record[f"{name} precision"] = is_found.mean()
                    record[f"{name} right label"] = np.mean((probable == true[rows])[is_found])
                    record[f"{name} share held wrong"] = count / len(given)
                records.append(record)
            by_data_set(f"5% of up to {n_rows:,} labels flipped, to a {towards} class", records)


def rows(cache):
    names = [name for name in trials.TABLES if np.sum(np.bincount(pooled(name)[1]) >= 220) > 1]
    cases, records = [trials.Scarce(name, seed) for name in names for seed in range(40)], []
    for case, (gains, recalls, sizes) in zip(
        cases, measure(trials.measured_gains, cases, cache), strict=True
    ):
        choices = {
            "highest predicted_gain": np.argmax(trials.predicted_gains(case)),
            "lowest recall": np.argmin(recalls),
            "smallest": np.argmin(sizes),
            "best in hindsight": np.argmax(gains),
        }
        record = {name: 100 * gains[choice] for name, choice in choices.items()}
        records.append({"data set": case.data_set, **record, "any": 100 * gains.mean()})
    by_data_set("Points of an RBF SVM's balanced accuracy from 100 more rows, by the class chosen", records)


def ap(cache):
    """Each family of data sets is judged by constants that were fitted without it."""
    chosen = tasks()
    measured = Measured.of(chosen, cache)
    (predicted, low, high), (gain, gain_low, gain_high), by_moments = judge(measured)
    validated = [task for task in chosen if task.size == "usual" and task.seed < VALIDATED_SEEDS]
    expected = dict(zip(validated, measure(cross_validated_ap, validated, cache), strict=True))
    peer_error = np.array([expected.get(task, np.nan) for task in chosen]) - measured.ap
    has_gain = np.where(np.isnan(measured.gain), np.nan, 1)
    frame = pd.DataFrame(
        {
            "data set": [task.data_set for task in chosen],
            "RMSE": predicted - measured.ap,
            "in band": (low <= measured.ap) & (measured.ap <= high),
            "width": high - low,
            "RMSE, moments alone": by_moments - measured.ap,
            "RMSE, 3-fold": peer_error,
            "RMSE, same tasks": np.where(np.isnan(peer_error), np.nan, predicted - measured.ap),
            "RMSE of gain": gain - measured.gain,
            "RMSE of mean gain": np.nanmean(measured.gain) - measured.gain,
            "gain in band": has_gain * ((gain_low <= measured.gain) & (measured.gain <= gain_high)),
        }
    )

    def summarise(group):
        return group.mean().where(
            ~group.columns.str.startswith("RMSE"), (group.astype(float) ** 2).mean() ** 0.5
        )

    sizes = np.array([task.size for task in chosen])
    by_data_set("Predicted AP and gain on the usual tasks", frame[sizes == "usual"], summarise)
    show("By kind of task", frame.drop(columns="data set").groupby(sizes).apply(summarise))


def cpu_seconds(function, *arguments, **options):
    start = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start


def speed(_):
    """LightGBM takes minutes on many classes or on images, so those get 1,000 rows."""
    records = {}
    for name in trials.TABLES:
        X, y, is_category = pooled(name)
        kept = np.random.default_rng(0).permutation(len(y))[: 1000 if y.max() >= 9 else None]
        table, y = as_frame(X[kept], is_category), y[kept]
        ours, theirs = (
            cpu_seconds(dataset.describe, table, y),
            cpu_seconds(trials.booster_probabilities, table, y),
        )
        records[name] = {"describe": ours, "5-fold LightGBM": theirs, "ratio": ours / theirs}
    show("Seconds of CPU time, on one thread", pd.DataFrame(records).T)

    X, _, y, _ = datasets.raw_split("mnist")
    print(f"\nAll of MNIST: {cpu_seconds(dataset.describe, X, y):.1f} s")
    K = dataset.similarity(X[y == 5][:1000], X[y != 5][:2000])
    ours = cpu_seconds(dataset.moments, K)
    theirs = cpu_seconds(floyd_warshall, csgraph_from_dense(1 - K, null_value=np.inf))
    print(f"The moments of 1,000 rows: {ours:.3f} s. SciPy's path costs alone: {theirs:.3f} s")


def pictures(_):
    X, _, y, _ = datasets.split("mnist", max_train=3000, max_test=1)
    display = dataset.ConnectivityDisplay.from_description(dataset.describe(X, y), X, image_shape=(28, 28))
    display.figure_.savefig(IMAGES / "connectivity.png", dpi=80)


def main():
    parts = {part.__name__: part for part in (labels, rows, ap, speed, pictures)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="by default all but pictures, which redraws the manual's")
    parser.add_argument("--cache", help="a folder that keeps the peers' results, and each task's")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"choose among {', '.join(parts)}, not {', '.join(unknown)}")
    with threadpool_limits(1):
        for name in arguments.parts or list(parts)[:-1]:
            parts[name](arguments.cache)


if __name__ == "__main__":
    main()
