"""Pipelines with categories, imputers and selectors."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_selection import SelectPercentile, VarianceThreshold
from sklearn.impute import IterativeImputer, KNNImputer, MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVC

import rtbe
from tests.rounding import ESTIMATED

from .samples import blobs, clinic, clinic_steps
from .test_sklearn_sources import assert_same_answers

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
flags = st.booleans()
imputers = st.one_of(
    st.just("passthrough"),
    st.builds(SimpleImputer, add_indicator=flags),
    st.builds(KNNImputer, add_indicator=flags),
)
scalers = st.one_of(
    st.builds(pre.StandardScaler, with_mean=flags, with_std=flags),
    st.builds(pre.RobustScaler, with_centering=flags, with_scaling=flags),
    st.builds(pre.MinMaxScaler, st.sampled_from([(0, 1), (-2, 3)]), clip=flags),
    st.builds(pre.MaxAbsScaler, **({"clip": flags} if "clip" in pre.MaxAbsScaler().get_params() else {})),
    st.just("passthrough"),
)
curves = st.sampled_from(
    [None, None, pre.PowerTransformer(), pre.PowerTransformer("box-cox"), pre.FunctionTransformer(np.log1p)]
)
encoders = st.one_of(
    st.builds(
        pre.OneHotEncoder,
        drop=st.sampled_from([None, "first", "if_binary"]),
        handle_unknown=st.sampled_from(["error", "ignore", "infrequent_if_exist"]),
        min_frequency=st.sampled_from([None, 12]),
        sparse_output=st.just(False),
    ),
    st.builds(pre.OrdinalEncoder, max_categories=st.sampled_from([None, 3])),
    st.builds(pre.OrdinalEncoder, handle_unknown=st.just("use_encoded_value"), unknown_value=st.just(-1)),
)
selectors = st.sampled_from([None, VarianceThreshold(1e-4), SelectPercentile(percentile=70)])


@settings(max_examples=60)
@given(st.data())
def test_generated_pipelines_give_their_own_answers(data):
    draw = data.draw
    imputer, curve, encoder = draw(imputers), draw(curves), draw(encoders)
    has_holes = imputer != "passthrough" and curve is None
    X, y = clinic(holes=0.1 * has_holes)
    numbers = draw(st.sampled_from([["age", "dose"], [0, 1], slice(0, 2), make_column_selector("age|dose")]))
    text = make_pipeline(SimpleImputer(strategy="constant") if has_holes else None, encoder, draw(scalers))
    branches = [
        ("numbers", make_pipeline(imputer, curve, draw(scalers), draw(scalers)), numbers),
        ("text", text, ["pain", "ward"]),
        (
            "grade",
            draw(st.sampled_from([make_pipeline(SimpleImputer(strategy="median"), encoder), "drop"])),
            ["grade"],
        ),
        ("note", "drop", ["note"]),
        ("nothing", pre.StandardScaler(), []),
    ]
    columns = ColumnTransformer(
        draw(st.permutations(branches)), transformer_weights={"text": draw(st.sampled_from([1, 2]))}
    )
    source = clone(make_pipeline(columns, draw(selectors), draw(scalers), SVC())).fit(X, y)

    fresh = clinic(60, seed=1)[0].assign(age=lambda frame: frame.age * 1.3)
    if encoder.handle_unknown != "error":
        fresh.loc[:5, "pain"], fresh.loc[3:9, "grade"] = "new", 7
    model = assert_same_answers(source, fresh, strategy="rtbe")
    assert_array_equal([model.predict_one(row) for row in fresh.to_dict("records")], source.predict(fresh))


@pytest.fixture(scope="module")
def source():
    return make_pipeline(clinic_steps(drop="first"), SVC()).fit(*clinic(holes=0.1))


def test_a_missing_category_masks_its_block_and_indicators_keep_their_meaning(source):
    X = clinic(seed=1)[0].assign(age=np.nan)
    names = source[0].get_feature_names_out()
    masked = np.array(["pain" in name or name.endswith("__age") for name in names])
    assert masked.sum() == 4
    features = np.where(masked, np.nan, source[0].transform(X))
    X["pain"] = None
    expected = rtbe.adapt(source[-1], strategy="rtbe").decision_function(features)
    model = rtbe.adapt(source, strategy="rtbe")
    assert_allclose(model.decision_function(X), expected, atol=1e-10)
    view = model.for_mask(~X.columns.isin(["pain", "age"]))
    assert_allclose(view.decision_function(X[["ward", "grade", "dose"]]), expected, atol=1e-10)
    assert_array_equal(model.for_mask(X.iloc[0].notna()[::-1]).bias, view.bias)
    assert model.mask_risk([[None] * 5 + ["a note"]]) == 1


def test_every_form_of_a_mixed_row(source):
    X, model = clinic(seed=1, holes=0.3)[0], rtbe.adapt(source)
    expected = model.risk(X)
    for rows in (
        X.astype({"pain": "category"}),
        X.convert_dtypes(),
        pl.from_pandas(X),
        X.to_numpy(),
        X.iloc[:, :5],
    ):
        assert_allclose(model.risk(rows), expected)
    for rows in X.to_dict("records"), X.itertuples(index=False, name=None), X.itertuples():
        assert_allclose([model.decide(row)[1] for row in rows], expected, atol=ESTIMATED)


def test_an_unknown_category_is_refused_if_the_encoder_refuses_it(source):
    X, model = clinic()[0], rtbe.adapt(source)
    with pytest.raises(ValueError, match=r"Row 0, column 'pain' holds the unknown category 'Sharp'.*'sharp'"):
        model.predict(X.assign(pain="Sharp"))
    with pytest.raises(ValueError, match="column 'grade' holds the unknown category 15"):
        model.predict_one(X.assign(grade=15).iloc[0])
    with pytest.raises(ValueError, match="column 'pain' holds the unknown category 1"):
        model.predict(np.ones((1, 6)))


def test_printing_says_what_was_found_and_bypassed(source):
    text = str(rtbe.adapt(source))
    assert "found: ColumnTransformer, StandardScaler, OneHotEncoder, SVC" in text
    assert "bypassed: SimpleImputer" in text


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("kind", [SimpleImputer, KNNImputer, IterativeImputer])
def test_an_imputers_marker_and_its_empty_column(kind, keep):
    X, y = blobs()
    training = np.where((np.arange(6) == 2) | (X > 2), -1, X)
    source = make_pipeline(kind(missing_values=-1, keep_empty_features=keep), SVC()).fit(training, y)
    model = assert_same_answers(source, X)
    assert_array_equal(model.risk(np.where(X > 1, -1, X)), model.risk(np.where(X > 1, np.nan, X)))


def test_a_text_marker_and_a_union_with_an_indicator():
    X, y = clinic(holes=0.1)
    X = X[["pain", "ward"]].fillna("?").astype(object)
    categories = make_pipeline(
        SimpleImputer(missing_values="?", strategy="most_frequent"), pre.OneHotEncoder()
    )
    source = make_pipeline(make_union(categories, MissingIndicator(missing_values="?")), SVC()).fit(X, y)
    model = assert_same_answers(source, clinic()[0][["pain", "ward"]].astype(object))
    assert model.decide(["?", "east"]) == model.decide([None, "east"]) != model.decide(["mild", "east"])


@pytest.mark.parametrize("encoder", [pre.OneHotEncoder(), pre.OrdinalEncoder(), pre.TargetEncoder()], ids=str)
def test_an_indicator_that_is_encoded_with_its_category(encoder):
    X, y = clinic(holes=0.1)
    steps = make_pipeline(
        SimpleImputer(strategy="most_frequent", add_indicator=True), encoder, pre.MaxAbsScaler()
    )
    source = make_pipeline(make_column_transformer((steps, ["pain"]), sparse_threshold=0), SVC()).fit(X, y)
    model = assert_same_answers(source, X.dropna(), strategy="project")
    row = X[X.pain.isna()][:1]
    features = np.where(
        ["indicator" in name for name in source[0].get_feature_names_out()], source[0].transform(row), np.nan
    )
    assert_allclose(
        model.decision_function(row), rtbe.adapt(source[-1], strategy="project").decision_function(features)
    )


def test_a_sparse_pipeline_with_a_remainder():
    X, y = clinic()
    columns = make_column_transformer(
        (pre.OneHotEncoder(), ["note", "pain", "ward"]), remainder="passthrough", sparse_threshold=1
    )
    assert_same_answers(make_pipeline(columns, pre.MaxAbsScaler(), SVC()).fit(X, y), X)


def test_a_value_outside_a_transforms_range():
    X, y = blobs()
    model = rtbe.adapt(make_pipeline(pre.FunctionTransformer(np.log), SVC()).fit(np.exp(X), y))
    with pytest.raises(ValueError, match=r"column 1 holds -2\.0, which is outside the range"):
        model.predict_one([1, -2, 1, 1, 1, 1])


class Shifted(pre.StandardScaler):
    def transform(self, X):
        return super().transform(X) + 1


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([pre.PolynomialFeatures()], "PolynomialFeatures"),
        ([pre.FunctionTransformer(np.tanh)], r"FunctionTransformer\(tanh\).*yourself"),
        ([Shifted()], "Shifted"),
        ([pre.StandardScaler(), SimpleImputer(missing_values=0)], "before the scaler"),
        ([pre.MinMaxScaler(), pre.OrdinalEncoder()], "OrdinalEncoder.*own columns"),
    ],
)
def test_steps_are_refused_by_name(steps, message):
    with pytest.raises(ValueError, match=message):
        rtbe.adapt(make_pipeline(*steps, SVC()).fit(*blobs()))


def test_the_estimator_takes_a_frame_with_holes():
    X, y = clinic(holes=0.1)
    columns = make_column_transformer(
        (pre.StandardScaler(), ["age", "dose"]), (pre.OneHotEncoder(), ["pain"])
    )
    fitted = rtbe.RTBEClassifier(make_pipeline(columns, SVC())).fit(X, pd.Series(y))
    assert fitted.estimator_[0].transformers_[1][1].categories_[0].tolist() == [
        "mild",
        "none",
        "rare",
        "sharp",
    ]
    assert fitted.score(*clinic(seed=1, holes=0.2)) > 0.7
