"""`python -m bench.streams [PART ...]`: the figures of docs/streams.md.

A model is trained on 2,000 rows of a log's first half, and a stream follows that half as it is. Everything
is measured on the second half. With none of the public logs at hand, a simulated one stands in.
"""

import copy
import pickle
import resource
import time
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import rtbe
from rtbe.evaluation import outage_masks
from rtbe.evaluation._outages import last_readings

from . import datasets
from .harness import run
from .tables import print_table

REGRESSIONS = ("air_quality", "skab flow", "beijing_pm25", "simulated")
LOGS = ("air_quality", "skab flow", "beijing_pm25", "occupancy", "skab", "wall_robot")
PASSES = {1: 6, 10: 6, 100: 24}  # over the second half, for each length of outage
FEWER_PASSES = {1: 2, 10: 2, 100: 4}  # where the same outages are run several ways
CHANGED = "frozen, where that changed a reading"
FAULT_ROWS, FAULT_STARTS = 50, 100
DRIFT_ROWS, DRIFT_STARTS = 1000, 10


class Log(NamedTuple):
    model: rtbe.AdaptedModel
    X: np.ndarray
    times: np.ndarray
    is_regression: bool


def logs(*names):
    """Those at hand. A name's first word is its file's."""
    files = datasets.available(dict.fromkeys(name.split()[0] for name in names), otherwise=())
    return [name for name in names if name.split()[0] in files] or ["simulated"]


@cache
def load(name):
    if name == "simulated":
        arrays = dict(zip("Xy", simulated(6000, 8), strict=True))
    else:
        arrays = datasets.read(name.split()[0])
    X, y = arrays["X"].astype(float), arrays["y"]
    X = X[:, np.isnan(X).mean(axis=0) < 0.5]  # one of air_quality's sensors ends early in the log
    if name == "skab flow":
        X, y = X[:, :-1], X[:, -1]
    is_regression, half = name in REGRESSIONS, len(X) // 2
    if is_regression:
        y = (y - y[:half].mean()) / y[:half].std()
    train = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(X[:half]).any(axis=1)))[:2000]
    source = make_pipeline(StandardScaler(), SVR() if is_regression else SVC()).fit(X[train], y[train])
    return Log(rtbe.adapt(source), X, arrays.get("time", np.arange(len(X))), is_regression)


def measure(log, length, n_passes, spoil=None):
    """The errors of the last reading, the stateless model and the stream, and the stream's coverage.

    `spoil` changes the rows and times that the stream gets. It is also told which readings precede an outage.
    """
    model, X, times, is_regression = log
    half, stream = len(X) // 2, model.stream()
    stream.predict(X[:half], times=times[:half])
    X, times, parts = X[half:], times[half:], []
    complete = model.predict(X)
    for present in outage_masks(X.shape[1], len(X), length, n_masks=n_passes):
        holed, rows = np.where(present, X, np.nan), ~present.all(axis=1) & ~np.isnan(X).any(axis=1)
        given, clock = spoil(holed, times, present & ~np.roll(present, -1, 0)) if spoil else (holed, times)
        streamed, std = copy.copy(stream).answer(given, times=clock)
        last, stateless = model.predict(last_readings(model, holed)[rows]), model.predict(holed[rows])
        parts.append(
            [last - complete[rows], stateless - complete[rows], (streamed - complete)[rows], std[rows]]
        )
    *misses, std = np.hstack(parts)
    errors = [np.sqrt(np.mean(miss**2)) if is_regression else 100 * np.mean(miss != 0) for miss in misses]
    return *errors, np.mean(abs(misses[2]) <= 2 * std)


def against(error, baseline, is_regression):
    return f"{error / baseline:.2f} times" if is_regression else f"{error - baseline:+.1f} points"


def outages():
    rows = []
    for name in logs(*LOGS):
        log = load(name)
        for length, n_passes in PASSES.items():
            *errors, coverage = measure(log, length, n_passes)
            error, baseline = errors[2], min(errors[:2])
            figures = [f"{figure:.{3 if log.is_regression else 1}f}" for figure in errors]
            within = f"{coverage:.1%}" if log.is_regression else ""
            rows.append([name, length, *figures, against(error, baseline, log.is_regression), within])
    print_table(
        "Distance from the complete row's answer: RMS in the target's spreads, or percent of labels changed",
        ["log", "rows down", "last reading", "stateless", "stream", "against the better", "within 2 std"],
        rows,
    )


def wrong_times(X, times, is_last):
    random = np.random.default_rng(0)
    return X, np.where(random.random(len(times)) < 0.01, random.uniform(0, 2**32, len(times)), times)


def wild_readings(X, times, is_last):
    signs = np.random.default_rng(0).choice([-1, 1], X.shape)
    return np.where(is_last, X + 10 * signs * np.nanstd(X, axis=0), X), times


SPOILS = {
    "1% of times wrong": wrong_times,
    "last reading -9999": lambda X, times, is_last: (np.where(is_last, -9999, X), times),
    "last reading 10 std off": wild_readings,
    "last reading lost": lambda X, times, is_last: (np.where(is_last, np.nan, X), times),
}


def spoiled():
    rows = []
    for name in logs(*LOGS):
        for length, n_passes in FEWER_PASSES.items():
            _, stateless, clean, _ = measure(load(name), length, n_passes)
            errors = [measure(load(name), length, n_passes, spoil)[2] for spoil in SPOILS.values()]
            ratios = [*(error / clean for error in errors), max(errors) / stateless]
            rows.append([name, length, *(f"{ratio:.2f}" for ratio in ratios)])
    print_table(
        "The stream's error, against that on the clean log and at worst against the model's",
        ["log", "rows down", *SPOILS, "against the model"],
        rows,
    )


def shuffled():
    rows = []
    for name in logs(*LOGS):
        log = load(name)
        log = log._replace(X=np.random.default_rng(0).permutation(log.X))
        errors = [measure(log, length, n_passes)[1:3] for length, n_passes in PASSES.items()]
        rows.append([name, *(against(stream, stateless, log.is_regression) for stateless, stream in errors)])
    print_table(
        "Rows shuffled: the stream's error against the stateless model's",
        ["log", *(f"{length} down" for length in PASSES)],
        rows,
    )


def flags_after_each(stream, X, times):
    """For each row, which sensors are flagged once it has been answered."""
    for x, moment in zip(X, times.tolist(), strict=True):
        stream.predict_one(x, moment)
        yield [sensor.stuck or sensor.disagrees for sensor in stream.health().values()]


def faults():
    rows, random = [], np.random.default_rng(0)
    for name in logs("air_quality", "occupancy", "skab", "wall_robot"):
        model, X, times, _ = load(name)
        half, spreads = len(X) // 2, np.nanstd(X, axis=0)
        flagged = np.any(list(flags_after_each(model.stream(), X, times)), axis=1)
        stream, done, found = model.stream(), 0, {"frozen": [], CHANGED: [], "shifted": []}
        for start in np.linspace(half, len(X) - FAULT_ROWS, FAULT_STARTS).astype(int):
            stream.predict(X[done:start], times=times[done:start])
            done, span = start, slice(start, start + FAULT_ROWS)
            for sensor in np.flatnonzero(np.isnan(X[span]).mean(axis=0) < 0.5):
                true, past = X[span, sensor], X[:start, sensor]
                frozen = np.where(np.isnan(true), np.nan, past[~np.isnan(past)][-1])
                shifted = true + random.choice([-3, 3]) * spreads[sensor]
                for kind, readings in ("frozen", frozen), ("shifted", shifted):
                    faulty = X[span].copy()
                    faulty[:, sensor] = readings
                    trial = flags_after_each(copy.copy(stream), faulty, times[span])
                    found[kind].append(any(flags[sensor] for flags in trial))
                if not np.array_equal(frozen, true, equal_nan=True):  # a lamp frozen at 0 all night is right
                    found[CHANGED].append(found["frozen"][-1])
        shares = [f"{np.mean(trials):.1%}" for trials in found.values()]
        rows.append([name, *shares, f"{flagged[half:].mean():.2%}", f"{flagged[:half].mean():.2%}"])
    print_table(
        f"Faults flagged within {FAULT_ROWS} rows, and healthy rows with any flag",
        ["log", *found, "healthy rows", "the same in the first half"],
        rows,
    )


def drifts():
    rows, random = [], np.random.default_rng(0)
    for name in logs("air_quality", "occupancy", "skab", "beijing_pm25", "wall_robot"):
        model, X, times, _ = load(name)
        stream, done, found, spreads = model.stream(), 0, [], np.nanstd(X, axis=0)
        for start in np.linspace(len(X) // 2, len(X) - DRIFT_ROWS, DRIFT_STARTS).astype(int):
            stream.predict(X[done:start], times=times[done:start])
            done, span = start, slice(start, start + DRIFT_ROWS)
            for sensor, spread in enumerate(spreads):
                trial, faulty, flags = copy.copy(stream), X[span].copy(), []
                faulty[:, sensor] += np.linspace(0, random.choice([-3, 3]) * spread, DRIFT_ROWS)
                for part in np.split(np.arange(DRIFT_ROWS), DRIFT_ROWS // 25):
                    trial.predict(faulty[part], times=times[span][part])
                    flags.append(trial.health()[sensor].disagrees)
                found.append(any(flags))
        by_sensor = np.reshape(found, (DRIFT_STARTS, -1)).mean(axis=0)
        rows.append([name, f"{by_sensor.mean():.0%}", " ".join(f"{100 * share:.0f}" for share in by_sensor)])
    print_table(
        f"Drifts of three standard deviations over {DRIFT_ROWS:,} rows that are flagged by then",
        ["log", "flagged", "percent for each sensor"],
        rows,
    )


def simulated(n_rows, n_sensors):
    """Noisy sensors that follow a few slow causes, and a value that follows the sensors."""
    random, n_causes = np.random.default_rng(0), max(n_sensors // 5, 2)
    causes = lfilter([np.sqrt(1 - 0.98**2)], [1, -0.98], random.normal(size=(n_rows, n_causes)), axis=0)
    X = causes[:, random.integers(n_causes, size=n_sensors)] + 0.3 * random.normal(size=(n_rows, n_sensors))
    y = X @ random.normal(size=n_sensors)
    return X, y / y.std() + 0.3 * random.normal(size=n_rows)


def microseconds(decide, rows):
    start = time.process_time()
    for x in rows:
        decide(x)
    return 1e6 * (time.process_time() - start) / len(rows)


def timed(model, X, n_rounds=40):
    """`decide` of the model and of a stream on complete rows, and then through an outage of 30% of them."""
    stream, present = model.stream(), outage_masks(X.shape[1], 1, 1, n_masks=1)[0, 0]
    stream.predict(X[:-320])
    cases = list(X[-320:]), list(np.where(present, X[-320:], np.nan))
    rounds = [
        [[microseconds(each.decide, rows) for each in (model, copy.copy(stream))] for rows in cases]
        for _ in range(n_rounds)
    ]
    return np.min(rounds, axis=0)


def speed():
    cases = {name: load(name)[:2] for name in datasets.available(["occupancy", "skab"], otherwise=())}
    for n_sensors, n_rows in (30, 200), (30, 2000):
        X, y = simulated(4000, n_sensors)
        source = SVC().fit(X[:2000][:: 2000 // n_rows], y[:2000][:: 2000 // n_rows] > 0)
        cases[f"simulated, {n_rows:,} training rows"] = rtbe.adapt(source), X
    rows = []
    for name, (model, X) in cases.items():
        complete, holed = timed(model, X)
        figures = [f"{figure:.1f}" for figure in (*complete, *holed)]
        rows.append([name, X.shape[1], *figures])
    print_table(
        "Microseconds for `decide`",
        [
            "rows",
            "sensors",
            "model, complete",
            "stream, complete",
            "model, 30% down",
            "stream, 30% down",
        ],
        rows,
    )


def long():
    """The same rows, a million from zero, a hundred times over: a trend in the answers would be drift."""
    X, y = simulated(100_000, 8)
    X += 1e6
    model = rtbe.adapt(make_pipeline(StandardScaler(), SVR(epsilon=0.5)).fit(X[::500], y[::500]))
    present = outage_masks(8, len(X), 10, n_masks=1)[0]
    holed, down, complete = np.where(present, X, np.nan), ~present.all(axis=1), model.predict(X)
    stream, turns, rows = model.stream(), [], []
    for turn in range(1, 101):
        value, std = stream.answer(holed)
        turns.append([np.sqrt(np.mean((value - complete)[down] ** 2)), std[down].mean()])
        if turn in (10, 50, 100):
            ranges = [
                f"{min(figures):.4f} to {max(figures):.4f}" for figures in zip(*turns[-9:], strict=True)
            ]
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            rows.append([f"{turn * len(X):,}", *ranges, f"{peak:.1f}"])
    print_table(
        "A long stream, over its last nine passes",
        ["rows", "error", "mean std", "peak memory of the process, MB"],
        rows,
    )


def wide():
    X, y = simulated(6000, 500)
    classifier, regressor = (
        rtbe.adapt(svm.fit(X[:3000:3], t[:3000:3])) for svm, t in [(SVC(), y > 0), (SVR(), y)]
    )
    complete, holed = timed(classifier, X, 7)
    *errors, coverage = measure(Log(regressor, X, np.arange(len(X)), True), 10, 1)
    size = len(pickle.dumps(classifier.stream().__reduce__()[2]))
    print_table(
        "500 sensors",
        ["", "model", "stream"],
        [
            ["`decide` on a complete row, microseconds", *(f"{figure:.0f}" for figure in complete)],
            ["`decide` with 30% down, microseconds", *(f"{figure:.0f}" for figure in holed)],
            [f"SVR's error, 10 rows down (last reading {errors[0]:.3f})", *(f"{e:.3f}" for e in errors[1:])],
            ["within 2 std", "", f"{coverage:.1%}"],
            ["state, MB", "", f"{size / 1e6:.1f}"],
        ],
    )


if __name__ == "__main__":
    run(__doc__, long, outages, spoiled, shuffled, faults, drifts, speed, wide)
