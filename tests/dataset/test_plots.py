import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from rtbe.dataset import ConnectivityDisplay, PredictedAPDisplay, describe


@pytest.fixture
def ax():
    return Figure().subplots()


def test_measured_ap_is_matched_by_label(described, ax):
    measured = pd.Series({label: label / 10 for label in reversed(range(10))})
    display = PredictedAPDisplay.from_description(described, measured, ax=ax)
    assert display.ax_ is ax and display.figure_ is ax.figure
    assert_allclose(display.scatter_.get_offsets(), [(described[k].predicted_ap, k / 10) for k in range(10)])
    with pytest.raises(ValueError, match=r"no AP for the classes \[0\]"):
        PredictedAPDisplay.from_description(described, measured.drop(0), ax=ax)
    with pytest.raises(ValueError, match="measured must have shape"):
        PredictedAPDisplay.from_description(described, [0.5], ax=ax)


def test_without_measurements_the_hardest_class_is_on_top(described):
    pyplot.switch_backend("agg")
    display = PredictedAPDisplay.from_description(described)
    top = min(display.ax_.get_yticklabels(), key=lambda text: text.get_position()[1])
    assert top.get_text() == str(min(described, key=lambda label: described[label].predicted_ap))
    pyplot.close(display.figure_)


def test_pictures_run_from_the_least_to_the_most_connected(digits, described, ax):
    X = digits[0]
    ConnectivityDisplay.from_description(
        described, pd.DataFrame(X), image_shape=(8, 8), labels=[8], count=2, ax=ax
    )
    rows = [*described[8].least_connected(2), *described[8].most_connected(2)[::-1]]
    assert_allclose([image.get_array().ravel() for image in ax.images], X[rows] / 16)
    with pytest.raises(ValueError, match=r"500 pictures of shape \(7, 7\)"):
        ConnectivityDisplay.from_description(described, X, image_shape=(7, 7), ax=ax)


def test_other_rows_are_shown_by_position(described, ax):
    ConnectivityDisplay.from_description(described, labels=[8], count=2, ax=ax)
    assert ax.texts[0].get_text() == "{}, {}".format(*described[8].least_connected(2))


def test_odd_labels_holes_colour_and_unmeasured_classes_are_drawn(rng):
    X = rng.random((14, 12))
    X[:, 0] = np.nan
    labels = ["$\\nothing$", "_b", "c"]
    result = describe(X, np.repeat(labels, [10, 3, 1]))
    figure = Figure()
    axes = figure.subplots(4)
    PredictedAPDisplay.from_description(result, ax=axes[0])
    ConnectivityDisplay.from_description(result, ax=axes[1])
    ConnectivityDisplay.from_description(result, X, image_shape=(2, 2, 3), ax=axes[2])
    PredictedAPDisplay.from_description(result, [0.1, 0.2, 0.3], ax=axes[3])
    figure.draw_without_rendering()
    for ax in axes[:3]:
        assert [text.get_text() for text in ax.get_yticklabels()] == labels
