"""`python -m bench.pictures [PART ...]`: draw the manual's explanatory pictures into docs/images."""

from functools import wraps
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from mapie.classification import SplitConformalClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import rtbe
from rtbe import dataset, evaluation
from rtbe.model import predictor_of

from . import datasets
from .harness import run

IMAGES = Path(__file__).parents[1] / "docs" / "images"
BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"
X_TRAIN, X, Y_TRAIN, Y = train_test_split(*load_digits(return_X_y=True), train_size=700, random_state=0)
SVM = SVC(C=10).fit(X_TRAIN, Y_TRAIN)


def _figure(n_axes, width, height):
    return plt.subplots(1, n_axes, figsize=(width, height), layout="constrained")


def _completions(model, row):
    predictor = predictor_of(model)
    return predictor.fetching(predictor.blanked_row(row)).draws


def idea():
    """One digit: as it arrives, as an imputer fills it, as rtbe completes it, and as it was."""
    model, fives, present = rtbe.adapt(SVM), X[Y == 5], evaluation.random_masks(64, 0.6)[0]
    all_filled = np.where(present, fives, X_TRAIN.mean(axis=0))
    first_misread = np.argmax(SVM.predict(all_filled) != 5)
    whole, filled = fives[first_misread], all_filled[first_misread]
    row = np.where(present, whole, np.nan)
    label, risk = model.decide(row)
    panels = {
        "A row arrives": ([row], "60% is missing"),
        "An imputer fills it": ([filled], f"the SVM says {SVM.predict([filled])[0]}"),
        "rtbe weighs what it could have been": (
            _completions(model, row)[:3],
            f"the same SVM says {label}, with a risk of {risk:.1%}",
        ),
        "It was": ([whole], "a 5"),
    }
    figure = plt.figure(figsize=(9, 2.05), layout="constrained")
    parts = figure.subfigures(1, 4, width_ratios=[1, 1, 3.05, 1], wspace=0.08)
    for part, (title, (images, caption)) in zip(parts, panels.items(), strict=True):
        part.suptitle(title, fontsize=10.5)
        part.supxlabel(caption, fontsize=10.5)
        for ax, image in zip(np.atleast_1d(part.subplots(1, len(images))), images, strict=True):
            ax.imshow(
                image.reshape(8, 8), plt.get_cmap("gray_r").with_extremes(bad="#f6c9a8"), vmin=0, vmax=16
            )
            ax.set(xticks=[], yticks=[])
    return figure


def completions():
    """Two columns, of which a row has only the first. So few support vectors mislead, and data mends that."""
    random = np.random.default_rng(0)
    y = np.arange(300) % 4 > 0
    first = random.normal(2.2 * y - 1.1, 1)
    points = np.c_[first, 0.7 * first + random.normal(2.2 * y - 1.1, 0.7)]
    svm = make_pipeline(StandardScaler(), SVC(kernel="linear")).fit(points, y)
    row = np.array([-2.0, np.nan])
    grid = np.stack(np.meshgrid(np.linspace(-4, 4.5, 99), np.linspace(-4, 4, 99)), axis=-1)
    scores = svm.decision_function(grid.reshape(-1, 2)).reshape(99, 99)
    ways = {f"From {len(svm[-1].support_)} support vectors": None, "With data=(X, None)": (points, None)}
    figure, axes = _figure(2, 8.5, 3.9)
    for ax, (title, data) in zip(axes, ways.items(), strict=True):
        for label, colour, marker in (0, BLUE, "o"), (1, ORANGE, "s"):
            ax.plot(
                *points[y == label].T, marker, color=colour, alpha=0.3, ms=4, label=f"class {'AB'[label]}"
            )
        ax.contour(*grid.transpose(2, 0, 1), scores, [0], colors="0.4", linewidths=1)
        ax.plot([], color="0.4", lw=1, label="boundary")
        ax.axvline(row[0], color="0.5", ls=":", label="the row")
        draws = _completions(rtbe.adapt(svm, data=data), row)
        ax.plot(*draws.T, "_", color="black", ms=12, label="its completions")
        ax.plot(row[0], points[:, 1].mean(), "X", color=GREEN, ms=10, label="mean fill")
        ax.set(title=title, xlabel="The column that is present", xticks=[], yticks=[])
    axes[0].set_ylabel("The column that is missing")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    return figure


def risk():
    """Whether the stated risk comes true, and what abstaining buys."""
    masks = {share: evaluation.random_masks(64, share, n_masks=10) for share in (0.3, 0.5, 0.7)}
    outcomes = evaluation.sweep(SVM, X, Y, masks, strategies=["conditional"], mask_risk=False).outcomes()
    stated, observed, _ = evaluation.reliability_curve(outcomes.wrong, outcomes.risk, n_bins=30)
    figure, (left, right) = _figure(2, 8.5, 3.5)
    left.axline((0, 0), slope=1, color="0.75", lw=1)
    left.plot(100 * stated, 100 * observed, "o", color=BLUE, ms=5)
    left.set(title="Does the risk come true?", xlabel="Stated risk (%)", ylabel="Labels that were wrong (%)")
    wrong = outcomes.wrong[np.argsort(outcomes.risk)]
    count = np.arange(1, len(wrong) + 1)
    right.plot(100 * count / len(wrong), 100 * np.cumsum(wrong) / count, color=BLUE)
    right.set(
        title="What does abstaining buy?",
        xlabel="Rows answered, the lowest risks first (%)",
        ylabel="Answers that were wrong (%)",
    )
    return figure


def coverage():
    """Sets that are made for each mask, beside sets that are made once, on complete rows."""
    held_out, rows, truth = (X[:500], Y[:500]), X[500:], Y[500:]
    source = make_pipeline(SimpleImputer(), CalibratedClassifierCV(SVC(C=10), ensemble=False))
    source.fit(X_TRAIN, Y_TRAIN)
    model, usual = rtbe.adapt(source).calibrate(*held_out), SplitConformalClassifier(source, 0.9)
    usual.conformalize(*held_out)
    ways = {
        "rtbe": (model.predict_set, BLUE, "o"),
        "MAPIE, with an imputer": (lambda holed: usual.predict_set(holed)[1][..., 0], ORANGE, "s"),
    }
    shares = np.linspace(0, 0.9, 10)
    figure, (left, right) = _figure(2, 8.5, 3.3)
    for name, (predict_set, colour, marker) in ways.items():
        sets = np.array(
            [[predict_set(np.where(m, rows, np.nan)) for m in evaluation.random_masks(64, s)] for s in shares]
        )
        holds = sets[:, :, np.arange(len(truth)), truth].mean(axis=(1, 2))
        left.plot(100 * shares, 100 * holds, color=colour, marker=marker, label=name)
        right.plot(100 * shares, sets.sum(axis=3).mean(axis=(1, 2)), color=colour, marker=marker)
    left.axhline(90, color="0.5", ls=":", label="asked for")
    left.legend(frameon=False)
    left.set(xlabel="Pixels missing (%)", ylabel="Sets that hold the true digit (%)")
    right.set(xlabel="Pixels missing (%)", ylabel="Digits in a set", ylim=(0, None))
    return figure


def connectivity():
    X, _, y, _ = datasets.split("mnist", max_train=3000, max_test=1)
    display = dataset.ConnectivityDisplay.from_description(dataset.describe(X, y), X, image_shape=(28, 28))
    return display.figure_


def saving(draw, dpi=130):
    @wraps(draw)
    def part():
        with plt.rc_context({"axes.titlesize": "medium"}):
            draw().savefig(path := IMAGES / f"{draw.__name__}.png", dpi=dpi)
        print(path)

    return part


if __name__ == "__main__":
    run(__doc__, *map(saving, (idea, completions, risk, coverage)), saving(connectivity, dpi=80))
