"""Rerun the experiments of Bendale and Boult, and two more: python -m bench.reproduce

It prints the tables of docs/reproduction.md and draws its pictures.
"""

import argparse
import io
import time
from pathlib import Path

import pandas as pd
from joblib import Memory
from matplotlib.figure import Figure
from PIL import Image
from sklearn.datasets import get_data_home

from bench import datasets, openml, reproduce_cases, reproduce_paper

PARTS = {
    "table1": reproduce_paper.table_1,
    "figure3": reproduce_paper.figure_3,
    "figure4": reproduce_paper.figure_4,
    "figures6and7": reproduce_paper.figures_6_and_7,
    "fusion": reproduce_cases.fusion,
    "hospitals": reproduce_cases.hospitals,
    "report": reproduce_cases.report_time,
}


class Run:
    """What every experiment needs: to know which data there is, to fit, and to show its results."""

    def __init__(self, pictures, cache):
        self.pictures, self.fit = pictures, Memory(cache, verbose=0).cache(_fit)

    def has(self, name):
        path = datasets.FOLDER / f"{'lfw_attributes_binary' if name == 'lfw' else name}.npz"
        if not path.exists():
            print(f"Skipped: there is no {path}.\n")
        return path.exists()

    def table(self, title, records):
        cells = pd.DataFrame(list(records)).fillna("")
        if len(cells):
            lines = [list(cells.columns), ["---"] * cells.shape[1], *cells.to_numpy().tolist()]
            print(
                title, "", *(f"| {' | '.join(map(str, line))} |" for line in lines), "", sep="\n", flush=True
            )

    def axes(self, n_rows, n_columns, width, height):
        figure = Figure((n_columns * width, n_rows * height), layout="constrained")
        return figure.subplots(n_rows, n_columns, squeeze=False)

    def save(self, name, axes):
        self.pictures.mkdir(parents=True, exist_ok=True)
        png = io.BytesIO()
        axes.flat[0].figure.savefig(png, dpi=90)
        small = (
            Image.open(png).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
        )
        small.save(self.pictures / f"{name}.png", optimize=True)


def _fit(estimator, X, y):
    return estimator.fit(X, y)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--data", type=Path, help="a folder of .npz files; without one, OpenML is asked")
    parser.add_argument("--pictures", type=Path, default=Path("build/reproduction"))
    parser.add_argument("--cache", help="a folder that keeps the fitted SVMs between runs")
    options = parser.parse_args(arguments)
    if options.data and not options.data.is_dir():
        parser.error(f"there is no folder {options.data}")
    datasets.FOLDER = options.data or datasets.FOLDER
    if not datasets.FOLDER.is_dir():
        datasets.FOLDER = Path(get_data_home()) / "rtbe"
        for name in openml.IDS:
            try:
                openml.fetch(name, datasets.FOLDER)
            except OSError as error:
                parser.exit(1, f"Could not fetch {name} from OpenML: {error}. Pass --data FOLDER.\n")
    run = Run(options.pictures, options.cache)
    for part in options.only:
        start = time.process_time()
        PARTS[part](run)
        print(f"({part}: {time.process_time() - start:.0f} s of CPU)\n", flush=True)


if __name__ == "__main__":
    main()
