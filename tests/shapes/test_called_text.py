"""Text in front of a model that rtbe calls, or read by the user's own code."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import rtbe
from tests.completion.fits import parts_of

from .test_text import tickets

NUMBERS = ["wait", "price"]


def note(frame):
    return frame["note"]


def numbers(frame):
    return frame[NUMBERS]


def shouted(documents):
    return [document.upper() for document in documents]


def lengths(documents):
    return np.c_[[len(document) for document in documents]]


def length_by_price(frame):
    return lengths(frame.note) * frame[["price"]].to_numpy()


def table(*branches, **settings):
    others = (StandardScaler(), NUMBERS), (OneHotEncoder(), ["desk"])
    return make_column_transformer(*branches, *others, **settings)


def forest():
    return RandomForestClassifier(20, min_samples_leaf=3, random_state=0)


def rows(seed):
    X, y = tickets(seed)
    return X.assign(note=X.note + f" unheard{seed}", desk=np.resize(list("abc"), len(X))), y


FILLED = make_pipeline(
    SimpleImputer(strategy="constant", fill_value=""), FunctionTransformer(np.ravel), TfidfVectorizer()
)
SOURCES = {
    "forest": make_pipeline(table((TfidfVectorizer(), "note"), n_jobs=2), forest()),
    "imputer, SVM": make_pipeline(table((FILLED, ["note"])), SVC()),
    "imputer, forest": make_pipeline(table((FILLED, ["note"])), forest()),
    "own tokenizer": make_pipeline(table((TfidfVectorizer(analyzer=str.split), "note")), SVC()),
    "two readers": make_pipeline(
        table((CountVectorizer(), "note"), (FunctionTransformer(lengths), "note"), sparse_threshold=0),
        GaussianNB(),
    ),
    "selectors": make_pipeline(
        make_union(make_pipeline(FunctionTransformer(note), CountVectorizer()), FunctionTransformer(numbers)),
        forest(),
    ),
    "folds": CalibratedClassifierCV(make_pipeline(table((CountVectorizer(), "note")), forest()), cv=2),
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_new_documents_get_the_sources_answers(source):
    (X, y), (fresh, truth) = rows(0), rows(1)
    holed = X.assign(note=X.note.mask(X.index % 7 == 0), wait=X.wait.mask(X.index % 9 == 0))
    model = pickle.loads(pickle.dumps(rtbe.adapt(source.fit(X, y), data=(holed, None), n_jobs=2)))
    assert_array_equal(model.predict(fresh), source.predict(fresh))
    assert model.predict_one(fresh.iloc[0].to_dict()) == source.predict(fresh)[0]
    if hasattr(source, "predict_proba"):
        assert_allclose(model.predict_proba(fresh), source.predict_proba(fresh))
    for column in "note", "wait":
        assert np.mean(model.predict(fresh.assign(**{column: None})) == truth) > 0.75
    assert model.risk(fresh.assign(note=None)).mean() > model.risk(fresh).mean()


@pytest.mark.parametrize(
    "source",
    [
        make_pipeline(CountVectorizer(), MultinomialNB()),
        make_pipeline(HashingVectorizer(n_features=64, alternate_sign=False), MultinomialNB()),
        make_pipeline(FunctionTransformer(shouted), CountVectorizer(lowercase=False), LogisticRegression()),
        VotingClassifier(
            [
                ("words", make_pipeline(CountVectorizer(), MultinomialNB())),
                ("letters", make_pipeline(TfidfVectorizer(analyzer="char"), forest())),
            ],
            voting="soft",
        ),
    ],
)
@pytest.mark.parametrize("container", [list, lambda series: series])
def test_plain_documents(source, container):
    (X, y), fresh = rows(0), list(rows(1)[0].note)
    with pytest.raises(ValueError, match="data="):
        rtbe.adapt(source.fit(X.note, y))
    model = rtbe.adapt(source, data=(container(X.note), y))
    assert_allclose(model.predict_proba(fresh), source.predict_proba(fresh))
    assert model.answer_one(None)["risk"] == pytest.approx(0.5, abs=0.15)


def test_text_that_only_the_users_code_reads():
    (X, y), fresh = rows(0), rows(1)[0].assign(note=[f"#{i}" for i in range(160, 320)])
    X = X.assign(note=[f"#{i}" for i in range(160)])
    parsed = FunctionTransformer(lambda column: column.str[1:].astype(int).to_frame() % 2)
    source = make_pipeline(table((parsed, "note")), forest()).fit(X, y)
    assert_allclose(rtbe.adapt(source, data=(X, None)).predict_proba(fresh), source.predict_proba(fresh))


def test_a_regressor():
    (X, y), fresh = rows(0), rows(1)[0]
    source = make_pipeline(table((TfidfVectorizer(), "note")), RandomForestRegressor(5, random_state=0)).fit(
        X, y
    )
    assert_allclose(rtbe.adapt(source, data=(X, None)).predict(fresh), source.predict(fresh))


@pytest.mark.parametrize(
    "steps",
    [
        table((TfidfVectorizer(), "note"), (FunctionTransformer(length_by_price), ["note", "price"])),
        make_pipeline(  # it changes no document of the data
            FunctionTransformer(lambda frame: frame.assign(note=frame.note.str.replace("42", "late"))),
            table((TfidfVectorizer(), "note")),
        ),
        make_pipeline(FunctionTransformer(lambda frame: frame.note + " " + frame.desk), TfidfVectorizer()),
    ],
)
def test_text_that_is_read_with_other_columns_is_refused_at_once(steps):
    X, y = rows(0)
    with pytest.raises(ValueError, match="takes other columns with them"):
        rtbe.adapt(make_pipeline(steps, forest()).fit(X, y), data=(X, None))


def test_a_donor_that_hides_the_users_rows_has_one_category():
    X, y = rows(0)
    source = make_pipeline(table((TfidfVectorizer(), "note")), RandomForestRegressor(2, random_state=0))
    parts = parts_of(rtbe.adapt(source.fit(X, y), data=(X, None)))
    is_category = [feature.kind == "table" for feature in parts.source.inputs.features]
    donors = parts.completer.draws(np.full((1, len(is_category)), np.nan), parts.completer.n_draws)
    assert_allclose(donors.reshape(-1, len(is_category))[:, is_category].sum(axis=1), 1)
