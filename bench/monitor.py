"""`python -m bench.monitor`: a monitor's false alerts, what it finds, its memory and its speed."""

import argparse
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rtbe

from .tables import print_table

WINDOW = 1000
BLOCK = 10_000
LAWS = (
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.lognormal(size=n),
    lambda rng, n: rng.standard_t(3, n),
    lambda rng, n: rng.poisson(2, n),
    lambda rng, n: rng.random(n) < 0.1,
)


def mixed(width, rng):
    """Normal, skewed, heavy-tailed, counted and binary columns."""
    X = np.column_stack([LAWS[i % len(LAWS)](rng, 20_000) for i in range(width)]).astype(float)
    return X, X[:, 0] + X[:, 1] + rng.logistic(size=len(X)) > 1.5


class Traffic:
    """Rows drawn from a table, with holes at random, and a linear model of it."""

    def __init__(self, X, y, rng, **options):
        self.X, self.rng = X, rng
        source = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[:2000], y[:2000])
        self.model = rtbe.adapt(source, **options)

    def rows(self, n, holes):
        rows = self.X[self.rng.integers(len(self.X), size=n)]
        return np.where(self.rng.random(rows.shape) < holes, np.nan, rows)

    def trial(self, holes):
        """With a baseline of its own: whether a window alerts, and whether each fault's column is named."""
        monitor, spreads = self.model.monitor(WINDOW), self.X.std(axis=0)
        monitor.answer(self.rows(2 * WINDOW, holes))
        is_false = bool(monitor.status()["alerts"])
        shifted, stuck, lost = columns = self.rng.choice(np.flatnonzero(spreads), 3, replace=False)
        rows = self.rows(WINDOW, np.where(np.arange(len(spreads)) == lost, 3 * holes, holes))
        rows[:, shifted] += spreads[shifted] / 2
        rows[:, stuck] = 0 * rows[:, stuck] + self.rng.choice(self.X[:, stuck])
        monitor.answer(rows)
        named = {alert["column"] for alert in monitor.status()["alerts"]}
        return [is_false, *(column in named for column in columns)]


def alerts(n_trials, rng):
    tables = {f"mixed, {width} columns": mixed(width, rng) for width in (5, 30, 300)}
    tables |= {"breast cancer": load_breast_cancer(return_X_y=True), "digits": load_digits(return_X_y=True)}
    for name, (X, y) in tables.items():
        # Completing hundreds of columns would take all of the time, and changes no column's alert.
        traffic = Traffic(X, y, rng, strategy="mean" if X.shape[1] > 30 else "auto")
        for holes in 0.01, 0.02, 0.05, 0.1:
            shares = np.mean([traffic.trial(holes) for _ in range(n_trials)], axis=0)
            yield [name, f"{holes:.0%}", *(f"{share:.1%}" for share in shares)]


def volume(traffic, n_rows):
    rows, monitor, seconds, n_done = traffic.rows(BLOCK, 0.1), traffic.model.monitor(WINDOW), 0.0, 0
    tracemalloc.start()
    for stop in n_rows // 100, n_rows // 10, n_rows:
        start = time.process_time()
        while n_done < stop:
            n_done += len(monitor.answer(rows)[0])
        seconds += time.process_time() - start
        memory = tracemalloc.get_traced_memory()[0]
        with tempfile.TemporaryDirectory() as folder:
            monitor.save(path := Path(folder, "saved"))
            yield [
                f"{n_done:,}",
                f"{memory / 1e3:,.0f}",
                f"{path.stat().st_size:,}",
                f"{n_done / seconds:,.0f}",
            ]
    tracemalloc.stop()


def one_row(traffic):
    model, row = traffic.model, traffic.rows(1, 0.1)[0]
    for name, x in {"array": row, "list": row.tolist()}.items():
        calls = model.answer_one, model.monitor().answer_one
        alone, watched = np.min([[microseconds(call, x) for call in calls] for _ in range(25)], axis=0)
        yield [name, f"{alone:.2f}", f"{watched:.2f}", f"{watched - alone:.2f}"]


def microseconds(call, x, n=2000):
    start = time.process_time()
    for _ in range(n):
        call(x)
    return 1e6 * (time.process_time() - start) / n


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--rows", type=int, default=10_000_000)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    found = ["shift named", "stuck named", "tripled holes named"]
    print_table(
        "Windows of 1,000 rows", ["table", "holes", "false alerts", *found], list(alerts(options.trials, rng))
    )
    traffic = Traffic(*mixed(30, rng), rng)
    print_table(
        "Batches of 30 columns",
        ["rows", "memory (kB)", "file (bytes)", "rows a second"],
        list(volume(traffic, options.rows)),
    )
    print_table(
        "answer_one at 30 columns",
        ["row", "model (µs)", "monitor (µs)", "overhead (µs)"],
        list(one_row(traffic)),
    )


if __name__ == "__main__":
    main()
