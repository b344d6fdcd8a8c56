"""`python -m bench.trees [PART ...]`: default boosters and forests with holes, beside the other ways.

The tables and masks are those of protocol.py, but for the five that have over 200 columns. A model is
fitted to a table's columns as they are, and to its own holes only in `real_holes`. .bench_cache keeps
what the libraries compute, which takes some minutes the first time.
"""

from typing import NamedTuple

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from xgboost import XGBClassifier, XGBRegressor

import rtbe
from rtbe.sources.reading import read_source
from rtbe.sources.trees.reading import read_forest

from . import protocol
from .harness import remember, run
from .tables import print_table

LIBRARIES = {
    "LightGBM": (LGBMClassifier, LGBMRegressor),
    "XGBoost": (XGBClassifier, XGBRegressor),
    "random forest": (RandomForestClassifier, RandomForestRegressor),
}
WIDE = ("usps", "mfeat", "lfw", "counts", "words")
TABLES = [name for name in (*protocol.CLASSES, *protocol.VALUES) if name not in WIDE]
WITH_HOLES = ("support2", "hypothyroid", "weather_aus")
HARD = ("heavy", "top")
WAYS = ("its own rule", "median fill", "both branches", "rtbe", "rtbe with `data=`", "retrained")


class Cell(NamedTuple):
    """One library, table and family of masks."""

    library: str
    name: str
    family: str
    scores: dict  # of each way: percent right, or R² x 100
    gaps: dict  # of rtbe's two: the mean risk less the error, in points

    @property
    def place(self):
        return f"{self.name}, {self.family}"


def table(name, keeps_holes=False):
    data = protocol.table(name)
    if name not in protocol.VALUES:
        classes = np.unique(data.y_train)
        data = data._replace(y_train=classes.searchsorted(data.y_train), y=classes.searchsorted(data.y))
    if keeps_holes:
        return data
    medians = np.nanquantile(data.X_train, 0.5, axis=0, method="lower")
    return data._replace(
        **{key: np.where(np.isnan(X), medians, X) for key, X in zip(data._fields, data[:2], strict=False)}
    )


def fit(library, name, X, y):
    quiet = {"verbose": -1} if library == "LightGBM" else {}
    return LIBRARIES[library][name in protocol.VALUES](random_state=0, n_jobs=1, **quiet).fit(X, y)


@remember
def source(library, name, keeps_holes=False):
    data = table(name, keeps_holes)
    return fit(library, name, data.X_train, data.y_train)


def score(y, answers):
    return 100 * (1 - np.mean((y - answers) ** 2) / y.var() if y.dtype.kind == "f" else np.mean(answers == y))


def both_branches(forest, rows):
    """C4.5's rule: at a split on a hole a row goes both ways, in the shares that the training rows did."""
    nodes, sums = forest.nodes, np.tile(forest.biases, (len(rows), 1))
    counts, columns = nodes.counts.sum(axis=1), rows.T.copy()
    for root in forest.roots:
        level, weights = np.array([root]), np.ones((1, len(rows)), np.float32)
        while len(level):
            ends = nodes.lefts[level] < 0
            first = nodes.sums[root]
            sums[:, first : first + nodes.values.shape[1]] += weights[ends].T @ nodes.values[level[ends]]
            level, weights = level[~ends], weights[~ends]
            values, shares = columns[nodes.columns[level]], counts[nodes.lefts[level]] / counts[level]
            left = weights * np.where(
                np.isnan(values), np.c_[shares].astype("f"), values <= np.c_[nodes.thresholds[level]]
            )
            level, weights = np.r_[nodes.lefts[level], nodes.rights[level]], np.r_[left, weights - left]
    if not forest.n_classes:
        return forest.scale * sums[:, 0]
    return sums.argmax(axis=1) if sums.shape[1] > 1 else 1 * (sums[:, 0] > 0)


@remember
def without_rtbe(library, name):
    """For each family, its masks and the scores of the other ways."""
    data, model, found = table(name), source(library, name), {}
    medians = np.quantile(data.X_train, 0.5, axis=0, method="lower")
    for family, present in protocol.families(data).items():
        rows, y = data.under(present)
        answers = {
            "its own rule": model.predict(rows),
            "median fill": model.predict(np.where(np.isnan(rows), medians, rows)),
        }
        if family in HARD:
            answers["both branches"] = both_branches(read_forest(model), rows)
            answers["retrained"] = np.concatenate(
                [
                    fit(library, name, data.X_train[:, kept], data.y_train).predict(data.X[:, kept])
                    for kept in present
                ]
            )
        found[family] = present, {way: score(y, own) for way, own in answers.items()}
    return found


def cells(library, name):
    data, model = table(name), read_source(source(library, name), None, None)  # once for both
    given = dict(zip(WAYS[3:5], (None, (data.X_train, data.y_train)), strict=True))
    adapted = {way: rtbe.adapt(model, data=given[way]) for way in given}
    for family, (present, scores) in without_rtbe(library, name).items():
        (rows, y), gaps = data.under(present), {}
        for way, own in adapted.items():
            answers, risks = own.answer(rows)
            scores[way] = score(y, answers)
            if name not in protocol.VALUES:
                gaps[way] = 100 * (risks.mean() - np.mean(answers != y))
        yield Cell(library, name, family, scores, gaps)


def worst(found, measure):
    cell = min(found, key=measure)
    return f"{measure(cell):.1f} ({cell.place})"


def summary(found):
    hard = [cell for cell in found if cell.family in HARD]
    lines = {way: f"{np.mean([cell.scores[way] for cell in hard]):.1f}" for way in WAYS}
    for way in WAYS[3:5]:

        def gain(cell, way=way):
            return cell.scores[way] - max(cell.scores[other] for other in WAYS[:2])

        lines[f"{way}: least gain over the better of the first two"] = worst(found, gain)
        if found[0].gaps:
            lines[f"{way}: gap between risk and error"] = f"{np.mean([abs(c.gaps[way]) for c in found]):.1f}"
            lines[f"{way}: least risk less error"] = worst(found, lambda cell, way=way: cell.gaps[way])
    lines["rtbe: least gain over both branches"] = worst(hard, lambda c: c.scores["rtbe"] - c.scores[WAYS[2]])
    return lines


def masks():
    names = protocol.available(TABLES)
    found = [cell for name in names for library in LIBRARIES for cell in cells(library, name)]
    for title, tasks in ("Percent right", protocol.CLASSES), ("R² x 100", protocol.VALUES):
        for part, chosen in ("all tables", tasks), ("those set aside", set(tasks) & set(protocol.SET_ASIDE)):
            if own := [cell for cell in found if cell.name in chosen]:
                columns = [summary([c for c in own if c.library == library]) for library in LIBRARIES]
                lines = [[measure, *(column[measure] for column in columns)] for measure in columns[0]]
                heading = f"{title} without 30 to 70% of the columns or the most telling ones, on {part}"
                print_table(heading, ["", *LIBRARIES], lines)


def real_holes():
    names = protocol.available(WITH_HOLES)
    lines = []
    for name, library in ((name, library) for name in names for library in LIBRARIES):
        data, model = table(name, keeps_holes=True), source(library, name, keeps_holes=True)
        is_rare = data.y == np.bincount(data.y).argmin()
        models = model, rtbe.adapt(model), rtbe.adapt(model, data=(data.X_train, data.y_train))
        hits = [own.predict(data.X) == data.y for own in models]
        shown = [f"{100 * own.mean():.1f}; {100 * own[is_rare].mean():.1f}" for own in hits]
        lines.append(
            [name, library, *shown, f"{100 * (models[1].risk(data.X).mean() - 1 + hits[1].mean()):.1f}"]
        )
    header = ["", "", "the source", *WAYS[3:5], "rtbe's risk less its error"]
    print_table("Holes that training had: percent right; recall of the rarest class", header, lines)


if __name__ == "__main__":
    run(__doc__, masks, real_holes)
