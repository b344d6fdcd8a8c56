"""The baseline "own", for an imputer that rtbe bypasses and cannot stand in for."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, SVR

import rtbe
from rtbe import evaluation

from ..core.samples import blobs

NUMBERS, Y = blobs(2, 3, 120)
X = pd.DataFrame(NUMBERS, columns=list("abc")).assign(kind=np.where(NUMBERS[:, 0] > 0, "p", "q"), note="x")
MASKS = {"lost": [False, True, True, False, True]}


def fitted(svm, y, marker=np.nan):
    categories = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    steps = make_column_transformer((KNNImputer(missing_values=marker), list("abc")), (categories, ["kind"]))
    return make_pipeline(steps, svm).fit(X, y)


@pytest.mark.parametrize("marker", [np.nan, -99])
@pytest.mark.parametrize(("svm", "y"), [(SVC(), np.array(["no", "yes"])[Y]), (SVR(), NUMBERS[:, 0])])
def test_it_is_the_users_own_pipeline(svm, y, marker):
    source = fitted(svm, y, marker)
    expected = source.predict(X.assign(a=marker, kind=pd.Series(np.nan, X.index, object)))
    for model, options in (source, {}), (rtbe.adapt(source), {"source": source}):
        result = evaluation.sweep(model, X, y, MASKS, strategies=["own"], **options)
        assert_array_equal(result.outcomes().predicted, expected)


def test_the_report_has_it(tmp_path):
    result = evaluation.report(fitted(SVC(), Y), X, Y, tmp_path / "page.html", n_masks=1, strategies="own")
    assert "own" in result.strategies and "Without rtbe" in (tmp_path / "page.html").read_text()


def test_without_the_source_a_sweep_says_how_to_get_it():
    model = rtbe.adapt(fitted(SVC(), Y))
    result = evaluation.sweep(model, X, Y, MASKS)
    assert "own" not in result.strategies and any("source=" in note for note in result.notes)
    with pytest.raises(TypeError, match="the estimator that was adapted"):
        evaluation.sweep(model, X, Y, MASKS, source=model)
