import numpy as np
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import rtbe
from rtbe.evaluation import bias_curve, criticality, report, sweep

MASK = np.array([1, 0, 1, 1, 0, 1], bool)


def test_baselines_match_scikit_learn(three):
    _, X, y, train = three
    source = LogisticRegression(tol=1e-10, max_iter=1000).fit(*train)
    result = sweep(source, X, y, {"one": MASK}, train=train)
    assert result.strategies == ["conditional", "mean", "zero", "knn", "refit"]
    refitted = clone(source).fit(train[0][:, MASK], train[1])
    outcomes = result.outcomes("refit")
    assert np.array_equal(outcomes.predicted, refitted.predict(X[:, MASK]))
    assert np.corrcoef(outcomes.risk, 1 - refitted.predict_proba(X[:, MASK]).max(axis=1))[0, 1] > 0.98
    imputer = make_pipeline(StandardScaler(), KNNImputer()).fit(train[0])
    filled = imputer[0].inverse_transform(imputer.transform(np.where(MASK, X, np.nan)))
    assert np.array_equal(result.outcomes("knn").predicted, source.predict(filled))


@pytest.mark.parametrize(
    "steps",
    [[RandomForestClassifier(10, random_state=0)], [PCA(), LogisticRegression()]],
    ids=["forest", "pca"],
)
def test_a_report_speaks_of_the_users_columns(clinic, steps, tmp_path):
    _, X, y, train = clinic
    columns = make_column_transformer((StandardScaler(), ["age", "pulse"]), (OneHotEncoder(), ["pain"]))
    source = make_pipeline(columns, *steps).fit(*train)
    assert criticality(rtbe.adapt(source, data=train))[0].name == "pain"
    result = report(source, X, y, tmp_path / "page.html", train=train)
    assert {result["as given", strategy]["accuracy"] for strategy in result.strategies} == {
        source.score(X, y)
    }
    assert "afford to lose “pain”" in (tmp_path / "page.html").read_text("utf-8")


def test_what_they_do_not_allow(binary):
    _, X, y, train = binary
    source = LogisticRegression().fit(*train)
    with pytest.raises(ValueError, match=r"rtbe.adapt\(source, data"):
        sweep(source, X, y)
    with pytest.raises(ValueError, match="needs support vectors"):
        sweep(source, X, y, train=train, strategies=["rtbe"])
    with pytest.raises(TypeError, match="for SVM classifiers"):
        bias_curve(rtbe.adapt(source, data=train), X, y, MASK)
