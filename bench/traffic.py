"""`python -m bench.traffic`: learning, files without rows, the calibrated risk and the monitor."""

import re
import tempfile
import time
import tracemalloc
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import rtbe
from rtbe.model import predictor_of

from . import datasets, protocol
from .harness import run
from .tables import print_table

TABLES = "made", "digits", "satimage", "spambase", "letter", "pendigits", "wall_robot", "phoneme"
SIZES = 1000, 1500, 2000  # rows to train on, to learn from and to test on; in a small table, in proportion
N_BLOCKS, N_MASKS, N_BINS, N_DRAWS, N_HELD_OUT = 20, 12, 10, 10, 500
SOURCES = (
    *("SVC(C=10)", "PCA, SVC", "LinearSVC", "RandomForestClassifier", "text: LinearSVC"),
    *("SVR", "LinearSVR", "RandomForestRegressor", "OneClassSVM"),
)
WINDOW, N_TRIALS, N_LEARNED = 1000, 200, 20_000
LAWS = (
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.lognormal(size=n),
    lambda rng, n: rng.standard_t(3, n),
    lambda rng, n: rng.poisson(2, n),
    lambda rng, n: rng.random(n) < 0.1,
)
FOLDER = tempfile.TemporaryDirectory()
PATH = Path(FOLDER.name, "saved")


@cache
def table(name):
    if name == "made":
        return make_classification(6000, 30, n_informative=8, n_redundant=14, n_classes=3, random_state=0)
    X_train, X_test, y_train, y_test = datasets.raw_split(name)
    return np.r_[X_train, X_test].astype(float), np.r_[y_train, y_test]


def splits():
    for name in datasets.available(TABLES, made=["made"]):
        X, y = table(name)
        ends = (np.cumsum(SIZES) * min(len(y) / sum(SIZES), 1)).astype(int)
        chosen = np.split(np.random.default_rng(0).permutation(len(y)), ends)[:-1]
        yield name, *((X[own], y[own]) for own in chosen)


def holed(X, share, seed=1):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def masks(width):
    rng = np.random.default_rng(2)
    return [rng.permutation(width) >= share * width for share in np.linspace(0.1, 0.6, N_MASKS)]


def seconds(call, *arguments, n=1):
    start = time.process_time()
    for _ in range(n):
        call(*arguments)
    return (time.process_time() - start) / n


def print_with_mean(title, header, found, digits):
    found["mean"] = np.mean(list(found.values()), axis=0)
    print_table(title, header, [[name, *(f"{x:.{digits}f}" for x in own)] for name, own in found.items()])


def blocks():
    found = {}
    for name, train, (traffic, _), (X, y) in splits():
        source, rows = make_pipeline(StandardScaler(), LinearSVC(C=0.1)).fit(*train), holed(traffic, 0.1)
        (alone := rtbe.adapt(source)).save(PATH)
        for block in (parts := np.array_split(rows, N_BLOCKS)):
            rtbe.load(PATH).learn(block).save(PATH)
        models, tried = (
            (alone, alone.learn(rows), alone.learn(iter(parts)), rtbe.load(PATH)),
            masks(X.shape[1]),
        )
        scores = [[np.mean(model.predict(np.where(m, X, np.nan)) == y) for m in tried] for model in models]
        scores.append([clone(source).fit(train[0][:, m], train[1]).score(X[:, m], y) for m in tried])
        found[name] = 100 * np.mean(scores, axis=1)
    header = ["", "alone", "one block", f"{N_BLOCKS} blocks", "saved after each", "retrained for each mask"]
    print_with_mean("A linear model's accuracy in %, with 10 to 60% of the columns missing", header, found, 1)


def gains(kind, name):
    case = protocol.case(kind, name)
    models = [model := protocol.adapted(rtbe, case, "none")]
    models += [model.learn(case.table.given(count)[0]) for count in ("200", "2000")]
    tests = [case.table.under(present) for present in case.masks.values()]
    scores = [np.mean([protocol.score(kind, y, own.predict(X)) for X, y in tests]) for own in models]
    return np.subtract(scores[1:], scores[0])


def harm():
    def line(kind, names):
        found = np.array([gains(kind, name) for name in names]).T
        return [kind, len(names), *(f"{g.mean():+.1f}; {g.min():+.1f} ({names[g.argmin()]})" for g in found)]

    tables = {
        kind: datasets.available(protocol.KINDS[kind].tables, (), protocol.CONSTRUCTED) for kind in SOURCES
    }
    print_table(
        "Points gained from unlabelled rows: the mean, and the worst table",
        ["source", "tables", "200 rows", "2,000 rows"],
        (line(kind, names) for kind, names in tables.items() if names),
    )


def share_error(source, trained, gap, rng):
    y = rng.random(4000) < np.repeat([trained, 0.02], 2000)
    X = 5 + rng.normal(size=(4000, 10)) + gap * np.c_[y] / np.sqrt(10)
    model = rtbe.adapt(
        clone(source).fit(X[:2000], y[:2000]), strategy="mean", data=(holed(X[2000:], 0.1), None)
    )
    return abs(predictor_of(model).parts.shares[1] - y[2000:].mean())


def shares():
    def line(source):
        errors = ([share_error(source, *case, rng) for _ in range(N_DRAWS)] for case in cases)
        name = ", ".join(map(repr, source)) if isinstance(source, Pipeline) else source
        return [name, *(f"{np.mean(own):.3f}; {max(own):.3f}" for own in errors)]

    cases, rng = [(trained, gap) for trained in (0.02, 0.5) for gap in (2, 4)], np.random.default_rng(0)
    sources = SVC(), LinearSVC(), LogisticRegression(), RandomForestClassifier(20, random_state=0)
    sources += SVC(class_weight="balanced"), LogisticRegression(class_weight="balanced")
    sources += tuple(make_pipeline(StandardScaler(), source) for source in sources[:3])
    print_table(
        "The error in the share of a class of 2%, from 2,000 unlabelled rows: mean; worst",
        ["source", *(f"{trained:.0%} in training, {gap} std apart" for trained, gap in cases)],
        map(line, sources),
    )


def n_found(rows, numbers):
    """How many rows are some run of the numbers, up to any factor and shift."""

    def shapes(rows):
        rows = rows - rows.mean(axis=1, keepdims=True)
        return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-100)

    runs = np.lib.stride_tricks.sliding_window_view(np.nan_to_num(numbers).clip(-1e9, 1e9), rows.shape[-1])
    best = [(shapes(own) @ shapes(runs).T).max(axis=1) for own in rows]
    return int(np.sum(np.max(best, axis=0) > 1 - 1e-9))


def secrecy():
    X, y = table("cancer")
    source, lines = make_pipeline(StandardScaler(), SVC()).fit(X[:269], y[:269]), []
    rows, labels = X[269:].reshape(3, 100, -1), y[269:].reshape(3, 100)
    sought = np.array([X[269:], source[0].transform(X[269:])])
    for options in {}, {"false_positive_rate": 0.1}, {"strategy": "rtbe"}:
        model = rtbe.adapt(source, data=(rows[0], labels[0]), **options).learn(rows[1], labels[1])
        model, line = model.calibrate(rows[2], labels[2]), [options or "default"]
        for keep_rows in False, True:
            model.save(PATH, masks=masks(30), keep_rows=keep_rows)
            with np.load(PATH) as file:
                line.append(n_found(sought, np.concatenate([file[name].ravel() for name in file])))
            model.export_c(PATH, masks=masks(30), keep_rows=keep_rows)
            numbers = re.findall(r"-?\d+\.\d+(?:e[-+]\d+)?", PATH.read_text())
            line.append(n_found(sought, np.array(numbers, float)))
        lines.append(line)
    header = ["options", "file", "header", "file, keep_rows", "header, keep_rows"]
    print_table("Of 300 rows given to data, learn and calibrate, those that are found", header, lines)


def calibration_error(risks, wrong):
    bins = np.array_split((risks - wrong)[np.argsort(risks)], N_BINS)
    return np.mean([abs(own.mean()) for own in bins])


def risk():
    errors, costs, coverages = {}, {}, {}
    for name, train, *rest in splits():
        plain, (X, y) = (
            rtbe.adapt(make_pipeline(StandardScaler(), SVC(C=10)).fit(*train)),
            map(np.concatenate, zip(*rest, strict=True)),
        )
        families = protocol.families(protocol.Table(train[0], X, train[1], y, *[None] * 3))
        tried, rng, covered = np.array(masks(X.shape[1])), np.random.default_rng(3), []
        for _ in range(N_DRAWS):
            held, tested = np.split(rng.permutation(len(y)), [N_HELD_OUT])
            plain.calibrate(X[held], y[held]).save(PATH, masks=tried[1::2])
            model = rtbe.load(PATH)
            rows = np.where(tried[np.arange(len(tested)) % N_MASKS], X[tested], np.nan)
            hits = model.predict_set(rows)[model.classes_ == np.c_[y[tested]]]
            covered.append([hits[1::2].mean(), hits[::2].mean()])
        own = holed(X[tested], 0.3)
        tables = [
            np.concatenate([np.where(m, X[tested], np.nan) for m in some]) for some in families.values()
        ]
        answers = map(model.answer, [*tables, own])
        errors[name] = [calibration_error(r, a != np.resize(y[tested], len(a))) for a, r in answers]
        before, after = np.min([[seconds(one.risk, own) for one in (plain, model)] for _ in range(5)], axis=0)
        costs[name], coverages[name] = [after / before], np.mean(covered, axis=0)
    print_with_mean("Coverage at 0.9 after loading", ["", "stored masks", "other masks"], coverages, 3)
    print_with_mean("Calibration error after loading", ["", *families, "each row's own"], errors, 3)
    print_with_mean(
        "The time of a risk where each row has its own holes", ["", "over an uncalibrated one"], costs, 2
    )


def mixed(width):
    """Normal, skewed, heavy-tailed, counted and binary columns."""
    rng = np.random.default_rng(0)
    X = np.column_stack([LAWS[i % len(LAWS)](rng, 20_000) for i in range(width)]).astype(float)
    return X, X[:, 0] + X[:, 1] + rng.logistic(size=len(X)) > 1.5


def linear(X, y, **options):
    return rtbe.adapt(
        make_pipeline(StandardScaler(), LogisticRegression()).fit(X[:2000], y[:2000]), **options
    )


def trial(model, X, holes, rng):
    """Whether a window of unchanged rows alerts, and whether each fault's column is then named."""
    monitor, spreads = model.monitor(WINDOW), X.std(axis=0)
    monitor.answer(holed(rng.choice(X, 2 * WINDOW), holes, rng))
    is_false = bool(monitor.status()["alerts"])
    shifted, stuck, lost = columns = rng.choice(np.flatnonzero(spreads), 3, replace=False)
    rows = holed(rng.choice(X, WINDOW), np.where(np.arange(len(spreads)) == lost, 3 * holes, holes), rng)
    rows[:, shifted] += spreads[shifted] / 2
    rows[:, stuck] = 0 * rows[:, stuck] + rng.choice(X[:, stuck])
    monitor.answer(rows)
    named = {alert["column"] for alert in monitor.status()["alerts"]}
    return [is_false, *(column in named for column in columns)]


def alerts():
    def lines(rng):
        for name, (X, y) in tables.items():
            alone = linear(X, y, strategy="zero")  # completing would take all the time, and change no column
            for holes in 0.01, 0.02, 0.1:
                taught = alone.learn(holed(rng.choice(X, N_LEARNED), holes, rng))
                for baseline, model in ("first window", alone), (f"{N_LEARNED:,} learned", taught):
                    found = np.mean([trial(model, X, holes, rng) for _ in range(N_TRIALS)], axis=0)
                    yield [name, f"{holes:.0%}", baseline, *(f"{share:.1%}" for share in found)]

    tables = {f"{width} columns": mixed(width) for width in (5, 30, 300)}
    tables |= {name: table(name) for name in ("cancer", "digits")}
    header = ["", "holes", "baseline", "false alerts", "shift named", "stuck named", "tripled holes named"]
    print_table(f"Windows of {WINDOW:,} rows", header, lines(np.random.default_rng(0)))


def volume():
    def learn(tables):
        model.learn(tables).save(PATH)

    def watch(tables):
        monitor = model.monitor()
        for rows in tables:
            monitor.answer(rows)
        monitor.save(PATH)

    def line(job, count):
        tracemalloc.start()
        taken = seconds(job, (block * (1 + 1e-6 * i) for i in range(count // len(block))))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return [
            job.__name__,
            *(f"{x:,.0f}" for x in (count, count / taken, peak / 1e6, PATH.stat().st_size / 1e3)),
        ]

    model, block = linear(*(X := mixed(30))), holed(X[0], 0.1)
    header = ["", "rows", "rows a second", "peak MB", "file kB"]
    print_table("30 columns", header, (line(job, n) for job in (learn, watch) for n in (10**6, 10**7)))


def one_row():
    model, lines = linear(*(X := mixed(30))), []
    for name, x in ("array", row := holed(X[0][:1], 0.1)[0]), ("list", row.tolist()):
        calls = model.answer_one, model.monitor().answer_one
        alone, watched = 1e6 * np.min(
            [[seconds(call, x, n=2000) for call in calls] for _ in range(25)], axis=0
        )
        lines.append([name, f"{alone:.2f}", f"{watched:.2f}", f"{watched - alone:.2f}"])
    print_table("answer_one at 30 columns, in µs", ["row", "model", "monitor", "difference"], lines)


if __name__ == "__main__":
    run(__doc__, blocks, harm, shares, secrecy, risk, alerts, volume, one_row)
