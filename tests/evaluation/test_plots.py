import numpy as np
import pytest

from rtbe import evaluation


@pytest.fixture(scope="module")
def result(binary):
    return evaluation.sweep(*binary[:3], strategies=["rtbe", "knn"], train=binary.train)


def test_accuracy(result, ax):
    display = evaluation.AccuracyDisplay.from_sweep(
        result, result.masks[::-1], metric="false_accept_rate", ax=ax
    )
    records = [result[name, "knn"] for name in result.masks]
    expected = [[100 * r["fraction_missing"], 100 * r["false_accept_rate"]] for r in records]
    assert np.allclose(display.lines_[1].get_xydata(), expected)
    assert (display.ax_, display.figure_, ax.get_ylabel()) == (ax, ax.figure, "Class 0 taken for class 1 (%)")
    with pytest.raises(ValueError, match="metric must be one of"):
        evaluation.AccuracyDisplay.from_sweep(result, metric="rmse", ax=ax)
    with pytest.raises(ValueError, match="no masks '5%'"):
        evaluation.AccuracyDisplay.from_sweep(result, "5%", ax=ax)


def test_class_accuracy(result, ax):
    display = evaluation.ClassAccuracyDisplay.from_sweep(result, "50% missing", ax=ax)
    assert np.allclose(display.lines_[0].get_xdata(), 100 * result.class_accuracy("rtbe", "50% missing"))


def test_mret_has_the_papers_axes_and_each_risk_that_exists(result, ax):
    display = evaluation.MRETDisplay.from_sweep(result, strategies=["rtbe", "knn"], ax=ax)
    assert len(display.lines_) == 5
    outcomes = result.outcomes()
    mrfar, mrmdr, _ = evaluation.mret_curve(outcomes.wrong, outcomes.mask_risk)
    assert np.allclose(display.lines_[1].get_data(), [mrmdr, mrfar])
    area = evaluation.mret_area(outcomes.wrong, outcomes.mask_risk)
    assert display.lines_[1].get_label() == f"bias correction, mask risk ({area:.2f})"


def test_reliability(result, ax):
    display, outcomes = evaluation.ReliabilityDisplay.from_sweep(result, ax=ax), result.outcomes()
    assert np.allclose(
        display.lines_[0].get_data(), evaluation.reliability_curve(outcomes.wrong, outcomes.risk)[:2]
    )


def test_bias(binary, ax):
    display = evaluation.BiasDisplay.from_estimator(*binary[:3], np.arange(6) > 1, ax=ax)
    assert np.array_equal(display.lines_[1].get_ydata(), display.curve.mask_risk)


def test_criticality_keeps_names_as_text(binary, ax):
    groups = {r"$\oops$": [0, 1, 2], "b" * 500: [3, 4, 5]}
    display = evaluation.CriticalityDisplay.from_estimator(binary.source, groups, ax=ax)
    ax.figure.draw_without_rendering()
    assert [bar.get_width() for bar in display.bars_] == [harm.mask_risk for harm in display.harms]
    assert sorted(len(text.get_text()) for text in ax.get_yticklabels()) == [7, 40]


def test_without_axes_a_figure_is_made():
    from matplotlib import pyplot

    display = evaluation.MRETDisplay.from_predictions([0, 1], [0.1, 0.9], name="mine")
    assert display.lines_[0].get_label() == "mine (0.00)"
    assert pyplot.fignum_exists(display.figure_.number)
    pyplot.close(display.figure_)
