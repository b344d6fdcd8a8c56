"""`complete` gives good values, and gives them back as they came."""

from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder, OrdinalEncoder, PowerTransformer, StandardScaler
from sklearn.svm import SVC

import rtbe

RANDOM = np.random.default_rng(0)
CAUSE = RANDOM.normal(size=500)
PEOPLE = pd.DataFrame(
    {
        "id": np.arange(500.0),
        "height": 170 + 10 * CAUSE,
        "weight": np.exp(4.2 + 0.2 * CAUSE + RANDOM.normal(0, 0.02, 500)),
        "shoe": np.rint(41 + 1.5 * CAUSE).astype(int),
        "tall": CAUSE > 0.3,
        "size": np.array(["small", "medium", "large"])[np.digitize(CAUSE, [-0.5, 0.5])],
    }
)
Y, NUMBERS = CAUSE + RANDOM.normal(0, 0.5, 500) > 0, ["height", "weight", "shoe", "tall"]
HOLES = (np.arange(100)[:, np.newaxis] % 7 == np.arange(6)) | (np.arange(100) % 7 == 6)[:, np.newaxis] & [
    0,
    0,
    1,
    1,
    1,
    1,
]
HOLES = HOLES.astype(bool)
TRUTH = PEOPLE[400:].set_axis([7] * 100)  # an index need not be unique


def pipeline(encoder=None, last=None, scaler=None):
    columns = make_column_transformer(
        (scaler or StandardScaler(), NUMBERS), (encoder or OneHotEncoder(), ["size"])
    )
    return make_pipeline(columns, last or SVC()).fit(PEOPLE[:400], Y[:400])


@pytest.fixture(scope="module")
def model():
    return rtbe.adapt(pipeline(), data=(PEOPLE[:400], Y[:400]), absent="missing", missing_values={"shoe": -1})


@pytest.fixture(scope="module")
def plain():
    X = PEOPLE[NUMBERS].to_numpy(float)
    return rtbe.adapt(make_pipeline(StandardScaler(), SVC()).fit(X, Y), data=(X, Y), missing_values=-1), X[
        :40
    ]


def assert_good(filled):
    """Far better than a column's mean, or its commonest category, which is right for at most 62%."""
    for i, name in list(enumerate(PEOPLE))[1:]:
        found, true = np.array(list(filled[name]))[HOLES[:, i]], TRUTH[name].to_numpy()[HOLES[:, i]]
        assert list(np.array(list(filled[name]))[~HOLES[:, i]]) == list(TRUTH[name][~HOLES[:, i]])
        if name in ("tall", "size"):
            assert np.mean(found == true) > 0.8, name
        else:
            assert np.sqrt(np.mean((found - true) ** 2)) < 0.4 * true.std(), name
    assert pd.isna(np.array(list(filled["id"]))).tolist() == HOLES[:, 0].tolist()  # the model ignores it


def test_the_error_is_below_iterative_imputers():
    X, y = load_wine(return_X_y=True)
    holes = np.random.default_rng(0).random(X[1::2].shape) < 0.3
    rows = np.where(holes, np.nan, X[1::2])
    model = rtbe.adapt(make_pipeline(StandardScaler(), SVC()).fit(X[::2], y[::2])).learn(X[::2])
    ours, theirs = (
        np.square((filled - X[1::2]) / X.std(axis=0))[holes].mean()
        for filled in (model.complete(rows), IterativeImputer().fit(X[::2]).transform(rows))
    )
    assert ours < theirs < 0.8


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (lambda: pipeline(OrdinalEncoder()), {}),
        (lambda: pipeline(OneHotEncoder(drop="first"), LogisticRegression()), {}),
        (lambda: pipeline(scaler=PowerTransformer()), {"strategy": "rtbe"}),
        (lambda: pipeline(last=HistGradientBoostingClassifier(max_iter=10)), {}),
        (lambda: pipeline(last=KNeighborsClassifier()), {}),
    ],
)
def test_each_kind_of_model(source, options):
    assert_good(rtbe.adapt(source(), data=(PEOPLE[:400], None), **options).complete(TRUTH.mask(HOLES)))


def test_a_saved_model_completes_as_before(model, tmp_path):
    model.save(tmp_path / "model.rtbe")
    assert (
        rtbe.load(tmp_path / "model.rtbe")
        .complete(TRUTH.mask(HOLES))
        .equals(model.complete(TRUTH.mask(HOLES)))
    )


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype({"size": "category", "shoe": "category"}),
        lambda frame: frame.astype({"height": "Sparse[float]"}),
        lambda frame: frame.astype(object).iloc[:, ::-1],
        lambda frame: frame.fillna({"shoe": -1}).astype({"shoe": np.int8}),
    ],
)
def test_pandas(model, convert):
    frame = convert(TRUTH.mask(HOLES))
    before, filled = frame.copy(), model.complete(frame)
    assert_good(filled)
    assert frame.equals(before) and filled.index.equals(frame.index)
    assert filled.dtypes.map(str).equals(frame.dtypes.map(str))
    assert {type(cell) for cell in filled["tall"].tolist()} == {bool}


@pytest.mark.parametrize("kind", ["String", "Categorical", "Enum"])
def test_polars(model, kind):
    polars = pytest.importorskip("polars")
    size = polars.Enum(["large", "medium", "small"]) if kind == "Enum" else getattr(polars, kind)
    frame = polars.from_pandas(TRUTH.mask(HOLES).convert_dtypes()).cast({"size": size, "shoe": polars.UInt8})
    filled = model.complete(frame)
    assert_good(filled)
    assert filled.schema == frame.schema and frame["size"].null_count() == HOLES[:, 5].sum()


def test_columns_that_are_empty_or_absent(model):
    polars, person = pytest.importorskip("polars"), {"height": [190.0], "weight": [99.0]}
    for frame in (
        pd.DataFrame(person),
        pd.DataFrame(person).assign(size=np.nan, shoe=None),
        pd.DataFrame(person).assign(size=pd.Categorical([None], ["small"])),
        polars.DataFrame(person),
        polars.DataFrame(person | {"size": [None], "shoe": [np.nan]}),
        polars.DataFrame(person | {"size": [np.nan]}),
    ):
        filled = model.complete(frame)
        assert [filled[name][0] for name in ("size", "shoe", "tall")] == ["large", 44, 1]


def test_rows_keep_their_own_types(model):
    row = {"id": None, "height": 190.0, "weight": None, "shoe": -1, "tall": True, "size": None}
    expected = list(model.complete(pd.DataFrame([row])).iloc[0])
    assert expected[3:] == [44, True, "large"]
    cells, Person = list(row.values()), namedtuple("Person", row)
    for one in (
        cells,
        tuple(cells),
        Person(*cells),
        np.array(cells, object),
        row,
        pd.Series(row, dtype=object),
    ):
        for filled in model.complete(one), model.complete([one])[0]:
            assert type(filled) is type(one)
            assert list(filled.values() if isinstance(one, dict) else filled) == pytest.approx(expected)
    assert cells == list(row.values()) and row["size"] is None
    assert model.complete({"height": 190.0, "note": "hi"}).keys() == {"note", *NUMBERS, "size"}
    assert model.complete(np.array([cells], object)).tolist() == [pytest.approx(expected)]


def test_arrays_keep_their_types(plain):
    model, X = plain[0], np.rint(plain[1])
    holes = HOLES[:40, 1:5]
    expected = model.complete(np.where(holes, np.nan, X))
    assert (
        np.isin(expected[:, 3], [0, 1]).all()
        and (expected[:, 2] % 1 == 0).all()
        and (expected[:, 0] % 1).any()
    )
    for table in (
        np.where(holes, np.nan, X).astype(np.float32),
        np.where(holes, -1, X).astype(np.int16),
        np.ma.array(X.astype(np.uint8), mask=holes, hard_mask=True),
        sparse.csc_array(np.where(holes, np.nan, X)),
    ):
        filled = model.complete(table)
        assert (type(filled), filled.dtype) == (type(table), table.dtype) and not np.ma.is_masked(filled)
        whole = np.rint(expected) if table.dtype.kind in "iu" else expected
        assert_allclose(filled.toarray() if sparse.issparse(filled) else filled, whole, rtol=1e-6)


def test_one_row_of_numbers(plain):
    polars, model = pytest.importorskip("polars"), plain[0]
    cells = [190.0, 99.0, None, 1.0]
    for row in (
        pd.Series(cells, dtype="Int64"),
        polars.Series(cells),
        np.ma.masked_invalid(np.array(cells, np.float32)),
        sparse.coo_array(np.array(cells, float)),
    ):
        filled = model.complete(row)
        assert (type(filled), filled.dtype) == (type(row), row.dtype)
        assert list(filled.toarray() if sparse.issparse(row) else filled) == [190, 99, 44, 1]


def test_a_whole_number_is_never_the_marker():
    X = np.random.default_rng(0).choice([-2, -1, 1, 2], (200, 2))
    model = rtbe.adapt(SVC().fit(X, X[:, 0] > 0), data=(X, None), missing_values=0)
    assert model.complete(X * [1, 0]).all()


@given(st.lists(st.lists(st.booleans(), min_size=4, max_size=4), max_size=12))
def test_a_row_is_completed_alone_and_once(plain, holes):
    model, holes = plain[0], np.array(holes, bool).reshape(-1, 4)
    X = np.where(holes, np.nan, plain[1][: len(holes)])
    filled = model.complete(X)
    assert np.isfinite(filled).all()
    assert_array_equal(filled[~holes], X[~holes])
    assert_array_equal(model.complete(filled), filled)
    assert_allclose(np.reshape([model.complete(row) for row in X], X.shape), filled)


def test_a_model_that_stays_sparse():
    X = sparse.random_array((200, 50_000), density=0.001, format="csr", random_state=0)
    X = sparse.hstack([np.full((200, 1), 3.0), X], format="csr")
    model, rows = rtbe.adapt(SVC().fit(X, np.arange(200) % 2)), X[:3].copy()
    rows[1, 0] = np.nan
    assert abs(model.complete(rows) - X[:3]).max() < 1e-9


def test_a_document_stays_missing():
    frame = PEOPLE.assign(size=PEOPLE["size"] + " person")
    columns = make_column_transformer((StandardScaler(), NUMBERS), (TfidfVectorizer(), "size"))
    model = rtbe.adapt(make_pipeline(columns, SVC()).fit(frame, Y), data=(frame, Y))
    filled = model.complete(frame[:2].assign(height=np.nan, size=[frame["size"][0], None]))
    assert filled["size"].isna().tolist() == [False, True]
    assert_allclose(filled["height"], frame["height"][:2], atol=3)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_what_a_booster_never_asks_for_is_not_made_up(library):
    module = pytest.importorskip(library)
    options = {"enable_categorical": True} if library == "xgboost" else {"verbose": -1, "min_split_gain": 1}
    booster = (getattr(module, "XGBClassifier", None) or module.LGBMClassifier)(n_estimators=2, **options)
    X = PEOPLE[["height", "id", "size"]].astype({"size": "category"}).round()
    model, row = rtbe.adapt(booster.fit(X, X["height"] > 172)), dict.fromkeys(X)
    filled = model.complete(row)
    assert 160 < filled["height"] < 180 and filled["id"] is filled["size"] is None
    assert [guess.value for guess in model.explain(row).guesses.values()][1:] == [None, None]
    assert 200 < model.learn(X).complete(row)["id"] < 300


def test_outputs_that_read_different_columns():
    xarray, X = pytest.importorskip("xarray"), PEOPLE[NUMBERS].astype(float)
    outputs = MultiOutputClassifier(make_pipeline(SelectKBest(k=1), SVC()))
    model = rtbe.adapt(outputs.fit(X, np.c_[X["tall"] != (PEOPLE["id"] < 5), X["weight"] > 55]))
    raster = xarray.DataArray(np.full((1, 1, 4), np.nan), {"band": NUMBERS[::-1]}, ("y", "x", "band"))
    for filled in model.complete(raster)[0, 0], model.complete(raster[0, 0]):
        assert filled.sel(band="tall") in (0, 1) and 160 < filled.sel(band="height") < 180


def test_refusals(plain):
    model, X = plain
    with pytest.raises(ValueError, match="Row 1, column 0 is infinity"):
        model.complete(np.where(np.arange(40)[:, np.newaxis] == 1, np.inf, X))
    with pytest.raises(ValueError, match="expecting 4 features"):
        model.complete(X[:, :3])
    with pytest.raises(ValueError, match="does not know the columns' units"):
        rtbe.adapt(make_pipeline(Normalizer(), SVC()).fit(X, Y[:40])).complete(X)
