import numpy as np
import pytest

import rtbe
from rtbe.evaluation import _coverage, report

from ..trust.simulation import MASKS, classifier, draw, regressor


@pytest.mark.parametrize("is_classifier", [True, False])
def test_coverage_stays_and_size_grows_as_columns_go(is_classifier):
    X, y, value = draw(1500, 1)
    model, truth = (rtbe.adapt(classifier()), y) if is_classifier else (rtbe.adapt(regressor()), value)
    found = _coverage.measure(model, X, truth, dict(enumerate(MASKS)))
    assert (found.n_set_aside, found.n_tested) == (500, 1000)
    assert np.allclose(found.covered, 0.9, atol=0.05) and (np.diff(found.sizes) > 0).all()
    assert _coverage.measure(model, X[:20], truth[:20], dict(enumerate(MASKS))) is None


def test_the_report_uses_a_models_own_held_out_rows(tmp_path):
    model = rtbe.adapt(classifier()).calibrate(*draw(100, 1)[:2])
    report(model, *draw(80, 2)[:2], tmp_path / "page.html", strategies=["mean"], n_masks=1)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "Classes in a set" in page and "from 80 test rows" in page and "was calibrated on" not in page
