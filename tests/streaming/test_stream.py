"""What `model.stream()` promises."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, OneClassSVM
from sklearn.tree import DecisionTreeClassifier

import rtbe
from tests.rounding import ESTIMATED

from .logs import down, fitted, linear_model, plant, rms, slow, with_outages

X, Y = plant()
HOLED = with_outages(X)
DATA = X[::5], Y[::5] > 0


def grades(y):
    return np.array(["low", "middle", "high"])[np.digitize(y, [-1, 1])]


KINDS = {
    "regression": lambda: rtbe.adapt(fitted()),
    "regression by bias": lambda: rtbe.adapt(fitted(), strategy="rtbe"),
    "two classes": lambda: rtbe.adapt(fitted(SVC(), lambda y: y > 0)),
    "three classes": lambda: rtbe.adapt(fitted(SVC(), grades), strategy="mean"),
    "one class": lambda: rtbe.adapt(fitted(OneClassSVM(nu=0.3))),
    "a rate": lambda: rtbe.adapt(fitted(SVC(), lambda y: y > 0), data=DATA, false_positive_rate=0.05),
    "calibrated": lambda: model_of("two classes").calibrate(*DATA),
    "calibrated regression": lambda: model_of("regression").calibrate(X[::5], Y[::5]),
    "linear": lambda: rtbe.adapt(fitted(LogisticRegression(), grades)),
    "a projection": lambda: rtbe.adapt(fitted(make_pipeline(PCA(4), SVR()))),
    "a called regressor": lambda: rtbe.adapt(fitted(KNeighborsRegressor()), data=(X[::5], Y[::5])),
    "a callback": lambda: rtbe.adapt(fitted(KNeighborsClassifier(), lambda y: y > 0), data=DATA),
    "a tree": lambda: rtbe.adapt(fitted(DecisionTreeClassifier(random_state=0), lambda y: y > 0)),
}


@cache
def model_of(kind):
    return KINDS[kind]()


@pytest.fixture(params=KINDS)
def model(request):
    return model_of(request.param)


def assert_same(first, second):
    for a, b in zip(first, second, strict=True):
        if np.asarray(a).dtype.kind == "f":
            np.testing.assert_allclose(a, b, rtol=1e-7, atol=ESTIMATED)
        else:
            np.testing.assert_array_equal(a, b)


def state_of(stream):
    return stream.__reduce__()[2]


def warmed(model, rows=X[:1000], **options):
    stream = model.stream(**options)
    stream.predict(rows)
    return stream


def test_complete_rows_get_the_models_answer(model):
    answers, complete = model.stream().answer(HOLED[:600]), ~np.isnan(HOLED[:600]).any(axis=1)
    expected = model.answer(HOLED[:600][complete])
    assert type(answers) is type(expected)
    assert_same([part[complete] for part in answers], expected)


def test_a_fresh_stream_answers_as_the_model_does(model):
    for row in HOLED[100], HOLED[210], np.full(6, np.nan):
        assert model.stream().answer_one(row) == pytest.approx(model.answer_one(row))
        assert model.stream().predict_one(row) == pytest.approx(model.predict_one(row))


def test_a_sensor_that_was_never_seen_is_left_to_the_model(model):
    rows = down(X[:300], slice(None), 4)
    assert_same(model.stream().answer(rows), model.answer(rows))


def test_it_comes_closer_to_the_complete_row_than_the_model_does(model):
    complete, holed = model.predict(X), np.isnan(HOLED).any(axis=1)
    stateless, streamed = (each.predict(HOLED) for each in (model, model.stream()))
    if complete.dtype.kind == "f":
        assert rms((streamed - complete)[holed]) < 0.7 * rms((stateless - complete)[holed])
    else:
        assert np.mean(streamed != complete) < 0.8 * np.mean(stateless != complete)


def test_rows_one_at_a_time_and_in_any_batches_give_the_same_answers(model):
    rows, times = HOLED[:330], np.cumsum(np.where(np.arange(330) % 17, 1.0, 4.0))
    whole, stream = model.stream().answer(rows, times=times), model.stream()
    one_by_one = [stream.answer_one(x, time) for x, time in zip(rows, times, strict=True)]
    assert_same([[answer[field] for answer in one_by_one] for field in whole._fields], whole)
    stream.reset()
    parts = [
        stream.answer(rows[part], times=times[part]) for part in np.split(np.arange(330), [1, 1, 50, 211])
    ]
    assert_same(map(np.concatenate, zip(*parts, strict=True)), whole)


def test_long_batches_and_the_other_methods_agree():
    model = model_of("two classes")
    stream, (labels, risks) = model.stream(), model.stream().answer(HOLED)
    assert_same(zip(*map(stream.decide, HOLED), strict=True), (labels, risks))
    assert (model.stream().predict(HOLED, progress=True) == labels).all()
    regressor = model_of("regression")
    assert_same(regressor.stream().predict(HOLED, return_std=True), regressor.stream().answer(HOLED))
    with pytest.raises(TypeError, match="decide is for classifiers"):
        regressor.stream().decide(X[0])
    with pytest.raises(TypeError, match="return_std is for regression"):
        stream.predict(X, return_std=True)


def test_no_answer_depends_on_a_later_row():
    model = model_of("regression")
    other = np.vstack([HOLED[:410], 3 * HOLED[:-411:-1]])
    assert_same(*([part[:410] for part in model.stream().answer(rows)] for rows in (HOLED, other)))


def test_it_passes_smoothly_from_the_model_to_its_own_answer():
    model, rows = linear_model([1, 1]), [3, 0] + 0.02 * slow(100, 2)
    hidden = [np.nan, 0]
    values = np.array([warmed(model, rows[:seen]).predict_one(hidden) for seen in range(100)])
    assert values[0] == pytest.approx(model.predict_one(hidden)) and abs(values[0]) < 0.5
    assert abs(values[-1] - 3) < 0.05
    assert abs(np.diff(values)).max() < 0.8


@pytest.mark.parametrize("labelled", [False, True])
def test_it_leans_on_the_model_where_that_does_better(labelled):
    """The sensors always stand at one of a few places, which the model knows and a linear filter cannot."""
    random = np.random.default_rng(0)
    places, place = random.normal(size=(12, 4)), random.integers(12, size=3000)
    rows, y = places[place] + 0.01 * random.normal(size=(3000, 4)), place % 2
    model = rtbe.adapt((SVC if labelled else SVR)(C=100).fit(rows[:300], y[:300]), data=(rows[:300], y[:300]))
    hidden = np.arange(1000, 3000, 10)
    holed = down(rows, hidden, hidden // 10 % 4)
    stateless, streamed = (rms((each.predict(holed) - y)[hidden]) for each in (model, model.stream()))
    assert streamed < stateless + 0.05 < 0.3


def test_std_grows_through_an_outage_and_holds_the_complete_value():
    model, rows = linear_model([1, 1, 1]), slow(12_000, 3)
    hidden = (np.arange(1000, 12_000, 200)[:, np.newaxis] + np.arange(50)).ravel()
    value, std = model.stream().answer(down(rows, hidden[:, np.newaxis], [0, 1]))
    by_age = std[hidden].reshape(-1, 50).mean(axis=0)
    assert (np.diff(by_age[[0, 1, 2, 4, 8, 16, 32, 49]]) > 0).all() and by_age[-1] > 3 * by_age[0]
    assert 0.9 < np.mean(abs(value - model.predict(rows))[hidden] < 2 * std[hidden]) < 0.995


def test_risk_grows_through_an_outage():
    hidden = np.arange(500, 3000, 100)[:, np.newaxis] + np.arange(40)
    risk = model_of("two classes").stream().answer(down(X, hidden.reshape(-1, 1), [0, 1, 4])).risk[hidden]
    complete = model_of("two classes").risk(X)[hidden]
    assert risk[:, -10:].mean() > risk[:, :2].mean() + 0.03
    assert abs(risk[:, 0] - complete[:, 0]).mean() < 0.05


def test_a_sensor_that_is_gone_for_good_goes_back_to_the_model():
    model, rows = model_of("regression"), down(X, slice(200, None), 4)
    assert_same([part[-100:] for part in model.stream(memory=100).answer(rows)], model.answer(rows[-100:]))


def test_streams_share_a_model_without_touching_it_or_each_other():
    model = model_of("regression")
    before, logs = model.answer(HOLED), [with_outages(X, seed)[:800] for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda rows: model.stream().answer(rows), logs))
    for rows, answers in zip(logs, together, strict=True):
        assert_same(answers, model.stream().answer(rows))
    assert_same(model.answer(HOLED), before)


def test_threads_take_turns_at_one_stream():
    stream, row = warmed(model_of("regression")), down(X[:50], slice(None), 2)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(stream.predict, [row] * 20))
    assert stream.health()[2].down == 1000


def test_a_gap_in_time_is_as_many_empty_rows():
    model, rows = linear_model([1, 1]), slow(1001, 2, keeps=0.9)
    last = [np.nan, rows[-1, 1]]
    timed, padded = model.stream(), warmed(model, rows[:992])
    timed.predict(rows[:992], times=60 * np.arange(992))
    next_step = copy.copy(timed).answer_one(last, 60 * 992)
    padded.predict(np.full((20, 2), np.nan))
    after_gap = timed.answer_one(last, 60 * 1012 + 5)
    assert after_gap == pytest.approx(padded.answer_one(last))
    assert after_gap["std"] > 1.5 * next_step["std"]
    assert timed.health()[0].down == 21


def test_times_come_in_many_forms():
    model, minutes = model_of("regression"), np.cumsum(np.where(np.arange(250) % 9, 1, 5))
    start = datetime(2024, 3, 31, tzinfo=UTC)
    moments = [start + timedelta(minutes=int(minute)) for minute in minutes]
    expected = model.stream().answer(HOLED[:250], times=minutes)
    assert not np.allclose(expected.std, model.stream().answer(HOLED[:250]).std)
    zoned = pd.Series(moments).dt.tz_convert("Europe/Paris")
    naive = zoned.dt.tz_convert(None)
    for times in moments, zoned, naive, naive.to_numpy(), list(naive), minutes.astype("m8[m]"), minutes / 7:
        assert_same(model.stream().answer(HOLED[:250], times=times), expected)
    assert_same(model.stream(step=timedelta(minutes=1)).answer(HOLED[:250], times=moments), expected)


def test_equal_times_and_rows_without_one_are_a_step_each():
    stream, row = model_of("regression").stream(step=10), down(X[:1], 0, 0)[0]
    with pytest.warns(UserWarning, match="same as the last"):
        for time in 0, 0, None, None, 50:
            stream.predict_one(row, time)
    assert stream.health()[0].down == 7


INFINITE = np.where(np.arange(6) == 3, np.inf, X[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.predict_one(X[0], "noon"), "must be a number, a datetime"),
        (lambda s: s.predict(X[:3], times=[1000]), "one time for each of the 3 rows"),
        (lambda s: s.predict_one(INFINITE, 1000), "column 3 is infinity"),
        (lambda s: s.predict(np.vstack([X[:1500], INFINITE])), "Row 1500, column 3 is infinity"),
        (lambda s: s.predict_one(X[0, :5]), "5 features"),
        (lambda s: s.predict_one([1, 2, "warm", 4, 5, 6]), "should hold a number"),
        (lambda s: s.predict_one(np.full(6, 1e200)), "overflows"),
    ],
)
def test_a_refused_call_leaves_the_stream_as_it_was(call, message):
    stream = rtbe.adapt(fitted(SVR(kernel="poly"))).stream()
    stream.predict(HOLED[:1000], times=np.arange(1000))
    before = state_of(stream)
    with pytest.raises((ValueError, TypeError), match=message):
        call(stream)
    assert state_of(stream) == before


class Touchy(GaussianNB):
    calls = []  # noqa: RUF012

    def predict_proba(self, X):
        Touchy.calls.append(np.array(X))
        if len(Touchy.calls) > getattr(Touchy, "limit", np.inf):
            raise KeyboardInterrupt
        return super().predict_proba(X)


def test_a_callback_gets_blocks_of_values_that_it_can_take_and_may_fail(monkeypatch):
    counts = np.round(20 + 5 * slow(1000, 3)).astype(int)
    labels = counts.sum(axis=1) > 60
    stream = rtbe.adapt(Touchy().fit(counts, labels), data=(counts, labels)).stream()
    Touchy.calls.clear()
    stream.predict(with_outages(counts + 0.0))
    assert 0 < len(Touchy.calls) < 30
    assert all((block == np.round(block)).all() for block in Touchy.calls)
    before = state_of(stream)
    monkeypatch.setattr(Touchy, "limit", 0, raising=False)
    for call in stream.predict_one, lambda row: stream.predict([row]):
        with pytest.raises(KeyboardInterrupt):
            call([20, np.nan, 20])
    assert state_of(stream) == before


def test_a_wild_reading_does_not_spoil_what_was_learned():
    model, wild = linear_model([1, 1]), slow(1100, 2)
    calm = warmed(model, wild)
    wild[1000, 0] = 1e12
    assert warmed(model, wild).answer_one([np.nan, 0]) == pytest.approx(
        calm.answer_one([np.nan, 0]), abs=0.03
    )


@pytest.mark.parametrize("power", ["box-cox", "yeo-johnson"])
def test_frames_with_categories_markers_and_a_power_transform(power):
    flow, mode = np.exp(2 * slow(1500, 1)[:, 0]), np.array(["eco", "boost", "off"])[np.arange(1500) // 90 % 3]
    frame = pd.DataFrame({"id": np.arange(1500), "flow": flow, "mode": mode})
    y = np.log(flow) + 5 * (mode == "boost")
    columns = make_column_transformer((PowerTransformer(power), ["flow"]), (OneHotEncoder(), ["mode"]))
    model = rtbe.adapt(make_pipeline(columns, SVR(C=10)).fit(frame[::5], y[::5]), missing_values={"flow": -1})
    holed, rows = frame.copy(), np.arange(510, 1500, 45)
    holed.loc[rows, "mode"], holed.loc[rows, "flow"] = None, -1
    values, stream = model.stream().predict(holed), model.stream()
    assert rms((values - model.predict(frame))[rows]) < 0.25 * rms((model.predict(holed) - y)[rows])
    np.testing.assert_allclose(
        [stream.predict_one(row) for row in holed[:511].to_dict("records")], values[:511]
    )
    assert stream.health() == {"flow": (1, False, False), "mode": (1, False, False)}
    assert repr(stream) == "Stream of 2 sensors, with a memory of 1,000 rows\n  down: 'flow', 'mode'"


def test_a_hole_that_means_something_to_the_source_stays_a_hole():
    rows = with_outages(slow(1000, 3))
    y = np.where(np.isnan(rows[:, 0]), 5, rows[:, 0]) + np.nan_to_num(rows[:, 1])
    source = make_pipeline(SimpleImputer(add_indicator=True), SVR(C=10)).fit(rows[::3], y[::3])
    log = slow(700, 3, seed=1)
    streams = [rtbe.adapt(source, learned_missing=choice).stream() for choice in ([0], False)]
    assert streams[0].predict_one([np.nan, 0, 0]) == pytest.approx(source.predict([[np.nan, 0, 0]])[0])
    kept, bridged = (stream.predict(down(down(log, -1, 0), -1, 1))[-1] for stream in streams)
    assert kept == pytest.approx(source.predict(down(log, -1, 0)[-1:])[0], abs=0.4)
    assert bridged == pytest.approx(source.predict(log[-1:])[0], abs=0.6)
    assert abs(kept - bridged) > 2 and streams[0].health()[0].down == 1


def test_a_category_that_keeps_changing_is_left_to_the_model():
    random = np.random.default_rng(0)
    rows = np.c_[random.integers(3, size=1000), slow(1000, 1)]
    encoder = make_column_transformer((OneHotEncoder(), [0]), remainder=StandardScaler())
    model = rtbe.adapt(make_pipeline(encoder, SVR()).fit(rows[:300], rows[:300].sum(axis=1)))
    holed = down(rows, slice(500, None, 10), 0)
    assert_same(model.stream().answer(holed), model.answer(holed))


def test_hundreds_of_sensors_work_in_memory_that_grows_in_proportion():
    rows = slow(700, 200)
    model = rtbe.adapt(SVR().fit(rows[:300:3], rows[:300:3].mean(axis=1) * 5))
    holed, stream = down(rows, slice(695, None), slice(None, None, 3)), model.stream()
    size, complete = len(state_of(stream)), model.predict(rows)
    assert rms(stream.predict(holed) - complete) < 0.5 * rms(model.predict(holed) - complete)
    assert len(state_of(stream)) == size < 200 * 6000


def test_a_wide_sparse_model_is_followed_in_the_columns_that_count(monkeypatch):
    monkeypatch.setattr("rtbe.streaming.layout.MAX_SENSORS", 32)
    rng, readings = np.random.default_rng(0), np.sin(np.arange(900)[:, np.newaxis] / [9, 14, 23])
    rows = np.c_[0.1 * (rng.random((900, 5000)) < 0.002), readings]
    model = rtbe.adapt(SVR(epsilon=0, gamma=0.3).fit(csr_matrix(rows[:600]), readings[:600].sum(axis=1)))
    assert "sparse support vectors" in repr(model)
    holed, stream = down(rows, slice(895, None), [7, 5001])[700:], model.stream()
    errors = np.array([stream.predict(holed)[-5:], model.predict(holed[-5:])]) - model.predict(rows[-5:])
    assert rms(errors[0]) < 0.3 * rms(errors[1])
    assert len(stream.health()) == 32 and stream.health()[5001].down == 5


def test_readings_beside_a_document_are_bridged_and_the_document_is_left_to_the_model():
    level = np.sin(np.arange(400) / 15)
    notes = np.random.default_rng(0).choice(["all well", "odd noise", "a leak"], 400)
    log = pd.DataFrame({"level": level, "note": notes})
    steps = make_column_transformer((StandardScaler(), ["level"]), (TfidfVectorizer(), "note"))
    model = rtbe.adapt(make_pipeline(steps, SVR()).fit(log, level + (notes == "a leak")))
    stream = model.stream()
    assert stream.predict(log[:-2]) == pytest.approx(model.predict(log[:-2]))
    silent, blind = {"level": level[-2], "note": None}, {"level": None, "note": notes[-1]}
    assert stream.predict_one(silent) == pytest.approx(model.predict_one(silent))
    assert stream.health() == {"level": (0, False, False), "note": (1, False, False)}
    whole = model.predict(log[-1:])[0]
    assert abs(copy.copy(stream).predict_one(blind) - whole) < 0.2 * abs(model.predict_one(blind) - whole)


def test_a_stream_of_documents_alone_answers_as_its_model():
    notes = ["dry cough and fever", "fever at night", "itching rash", "a rash on the arm"]
    model = rtbe.adapt(make_pipeline(TfidfVectorizer(), LinearSVC()).fit(notes, [0, 0, 1, 1]))
    rows, stream = [*notes, None] * 30, model.stream(drop_faulty=True)
    assert np.array(stream.answer(rows)) == pytest.approx(np.array(model.answer(rows)))
    assert stream.decide("a rash") == pytest.approx(model.decide("a rash"))


@pytest.mark.parametrize(
    "options",
    [{"memory": 5}, {"memory": 100.5}, {"memory": None}, {"step": 0}, {"step": "1s"}, {"step": np.nan}],
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} must be"):
        model_of("regression").stream(**options)


def test_a_restart_loses_nothing(model, tmp_path):
    times, stream = np.arange(500) * 2.5, model.stream(drop_faulty=True)
    stream.predict(HOLED[:310], times=times[:310])
    stream.save(tmp_path / "state")
    restarted = pickle.loads(pickle.dumps(model)).stream(drop_faulty=True)
    restarted.restore(tmp_path / "state")
    twins = restarted, copy.copy(stream), copy.deepcopy(stream), pickle.loads(pickle.dumps(stream))
    with pytest.warns(UserWarning, match="earlier"):
        copy.copy(restarted).predict_one(X[0], 0)
    expected = stream.answer(HOLED[310:500], times=times[310:])
    for twin in twins:
        assert_same(twin.answer(HOLED[310:500], times=times[310:]), expected)


def test_a_bad_file_is_refused_and_changes_nothing(tmp_path):
    stream, path = warmed(model_of("regression")), tmp_path / "state"
    good = state_of(stream)
    flipped = good[:999] + bytes([good[999] ^ 1]) + good[1000:]
    for content, message in [
        (b"", "not a stream's state"),
        (good.replace(b"stream 2", b"stream 9"), "another release"),
        (good[:20], "damaged"),
        (good[:-1], "damaged"),
        (good + b"\0", "damaged"),
        (flipped, "damaged"),
        (good.replace(b"[[0, 1", b"[[9, 1"), "other columns"),
        (state_of(linear_model([1, 1]).stream()), "other columns"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=f"Cannot restore a stream from .*state: .*{message}"):
            stream.restore(path)
    assert state_of(stream) == good


@pytest.mark.filterwarnings("ignore:A row's time")
@pytest.mark.parametrize("seed", range(5))
def test_no_numbers_in_a_state_can_crash_or_hang_it(seed):
    stream, random = warmed(model_of("regression"), HOLED[:110]), np.random.default_rng(seed)
    for array in stream._runner.state:
        wild = random.choice([np.nan, np.inf, -np.inf, -1, 0, 1e300, -1e300, 1e18], len(array))
        array[:] = np.where(random.random(len(array)) < 0.3, wild, array)
    assert len(stream.predict(HOLED[:200], times=np.arange(200) ** 2 % 91)) == 200
