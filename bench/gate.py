"""`python -m bench.gate`: whether the default strategy does harm, and whether its risk is true.

A cell is one source, table, set of given rows and way to make holes. With `--beside CHECKOUT`, another built
checkout is judged too. A whole run trains hundreds of models, so choose some with `--kinds`. .bench_cache
keeps those, and the other checkout's figures.
"""

import argparse
import os
import pickle
import subprocess
import sys
import warnings
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import rtbe

from . import datasets, protocol
from .harness import remember
from .protocol import GIVEN, KINDS, SET_ASIDE
from .tables import print_table

# It runs in the other checkout, with that one's rtbe and this one's cases.
WORKER = """
import pickle, sys, rtbe
sys.path.insert(0, sys.argv[1])
from bench.gate import cells
pickle.dump([tuple(cell) for cell in cells(*sys.argv[2:])], sys.stdout.buffer)
"""


class Cell(NamedTuple):
    """One source, table, set of given rows and family of masks. What does not apply is NaN."""

    kind: str
    name: str
    given: str
    family: str
    score: float
    gain: float  # points above the source with its own imputer
    risk: float = np.nan  # in percent, as is the error
    error: float = np.nan
    covered: float = np.nan  # the percent of complete rows' values that lie within two std
    alarms: tuple = ()  # under each mask: false alarms over those of complete rows

    @property
    def place(self):
        return f"{self.kind}; {self.name}; {self.given}; {self.family}"


def cells(kind, name, given, strategy="auto"):
    """None where the source needs rows and gets none."""
    case = protocol.case(kind, name)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model = protocol.adapted(rtbe, case, given, strategy=strategy)
    except ValueError:
        if given != "none":
            raise
        return []
    found = []
    for family, present in case.masks.items():
        rows, y = case.table.under(present)
        answers = model.answer(rows)
        score = protocol.score(kind, y, answers[0])
        cell = Cell(kind, name, given, family, score, score - protocol.score(kind, y, case.own[family]))
        if "risk" in answers._fields:
            cell = cell._replace(risk=100 * answers.risk.mean(), error=100 * np.mean(answers.label != y))
        elif "std" in answers._fields:
            errors = abs(answers.value - np.concatenate([case.complete] * len(present)))
            cell = cell._replace(covered=100 * np.mean(errors <= 2 * answers.std + 1e-9))
        elif family == "heavy":
            ordinary = case.table.y > 0
            rates = np.mean(answers.label.reshape(len(present), -1)[:, ordinary] < 0, axis=1)
            cell = cell._replace(alarms=tuple(rates / np.mean(case.complete[ordinary] < 0)))
        found.append(cell)
    return found


@remember(ignore=["checkout"])
def _cells_there(checkout, commit, *key):
    command = [sys.executable, "-c", WORKER, Path(__file__).resolve().parents[1], *key]
    environment = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
    return pickle.loads(subprocess.check_output(command, cwd=checkout, env=environment))


def spread(found, measure, worst=min, digits=1):
    """The mean, and the worst cell with its name."""
    if not (found := [cell for cell in found if np.isfinite(measure(cell))]):
        return ""
    cell = worst(found, key=measure)
    return f"{np.mean(list(map(measure, found))):.{digits}f}; {measure(cell):.{digits}f} ({cell.place})"


def gains_from_rows(found):
    """For each source, table and set of given rows: a cell whose gain is over the same with no rows."""
    scores = defaultdict(list)
    for cell in found:
        scores[cell[:3]].append(cell.score)
    return [
        Cell(kind, name, given, "all", np.nan, np.mean(own) - np.mean(scores[kind, name, "none"]))
        for (kind, name, given), own in scores.items()
        if given != "none" and (kind, name, "none") in scores
    ]


def summary(found):
    ratios = [ratio for cell in found for ratio in cell.alarms]
    return {
        "points above its own imputer, with no rows": spread(
            [cell for cell in found if cell.given == "none"], lambda cell: cell.gain, digits=2
        ),
        "the same with rows": spread(
            [cell for cell in found if cell.given != "none"], lambda cell: cell.gain
        ),
        "cells that lose more than 2 points": f"{sum(cell.gain < -2 for cell in found)} of {len(found)}",
        "points that rows add": spread(gains_from_rows(found), lambda cell: cell.gain),
        "gap between mean risk and error": spread(found, lambda cell: abs(cell.risk - cell.error), max),
        "risk less error": spread(found, lambda cell: cell.risk - cell.error),
        "percent within two `std`": spread(found, lambda cell: cell.covered),
        "false alarms over the complete rows'": ratios and f"{min(ratios):.2f} to {max(ratios):.2f}",
    }


def print_summaries(runs):
    """`runs` has the cells of each checkout."""
    for group in dict.fromkeys(kind.group for kind in KINDS.values()):
        for title, is_aside in ("tables that the method was chosen on", False), ("tables set aside", True):
            columns = [
                summary(
                    [c for c in found if KINDS[c.kind].group == group and (c.name in SET_ASIDE) == is_aside]
                )
                for found in runs.values()
            ]
            lines = [[measure, *(column[measure] or "" for column in columns)] for measure in columns[0]]
            if any(lines[0][1:] + lines[1][1:]):
                heading = f"{group}, {title}: the mean, and the worst cell"
                print_table(heading, ["", *runs], [line for line in lines if any(line[1:])])


def print_sources(found):
    """The table of docs/results.md."""
    groups, lines = defaultdict(list), []
    for cell in found:
        groups[cell.kind, cell.given].append(cell)
    for key, own in groups.items():
        gains, excess = np.array([[cell.gain, cell.risk - cell.error] for cell in own]).T
        figures = gains.mean(), gains.min(), abs(excess).mean(), -excess.min(), excess.max()
        lines.append(
            [*key, len({cell.name for cell in own}), *(f"{x:.1f}".replace("nan", "") for x in figures)]
        )
    header = ["source", "rows given", "tables", "mean gain", "least gain"]
    header += ["mean gap", "risk at most too low", "risk at most too high"]
    print_table("Each source, in points", header, lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT")
    parser.add_argument("--kinds", nargs="+", default=[], help="sources or their groups; by default all")
    parser.add_argument("--tables", nargs="+", default=[])
    parser.add_argument("--given", nargs="+", choices=GIVEN, default=GIVEN, help="the rows given as data")
    parser.add_argument("--blind", action="store_true", help="leave out the tables that are set aside")
    parser.add_argument("--cells", action="store_true", help="print every cell")
    options = parser.parse_args()
    kinds = [k for k in KINDS if not options.kinds or {k, KINDS[k].group} & set(options.kinds)]
    if not kinds:
        parser.error(f"--kinds takes {'; '.join(KINDS)}")
    datasets.chosen = options.tables
    names = protocol.available(dict.fromkeys(name for kind in kinds for name in KINDS[kind].tables))
    keys = [
        (kind, name, given)
        for kind in kinds
        for name in KINDS[kind].tables
        if name in names and not (options.blind and name in SET_ASIDE)
        for given in options.given
    ]
    with threadpool_limits(1):
        runs = {"here": [cell for key in tqdm(keys, leave=False, disable=None) for cell in cells(*key)]}
    if options.beside:
        commit = subprocess.check_output(
            ["git", "rev-parse", "--short", "HEAD"], cwd=options.beside, text=True
        )
        runs[commit.strip()] = [Cell(*c) for key in keys for c in _cells_there(options.beside, commit, *key)]
    for title, found in runs.items() if options.cells else ():
        lines = [[cell.place, *(f"{value:.1f}" for value in cell[4:9])] for cell in found]
        print_table(f"Cells, {title}", ["", *Cell._fields[4:9]], lines)
    print_summaries(runs)
    print_sources(runs["here"])


if __name__ == "__main__":
    main()
