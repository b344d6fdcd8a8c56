"""Arrays of more dimensions give what the same rows give flat, in the same shape."""

import pickle
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import rtbe
from rtbe import evaluation
from rtbe.inputs.grids import Pixels
from tests.rounding import ESTIMATED

BANDS, GRID = ["blue", "green", "red", "infrared"], (12, 20)
RANDOM = np.random.default_rng(0)
CAUSES = RANDOM.normal(size=(640, 2))
ROWS = np.rint(1000 + 100 * CAUSES @ RANDOM.normal(size=(2, 4)) + RANDOM.normal(0, 20, (640, 4)))
COVER = np.array(["crop", "forest", "water"])[np.digitize(CAUSES[:, 0], [-0.5, 0.5])]
TRAIN, HELD, TEST = slice(200), slice(200, 400), slice(400, None)
FLAT = np.where(RANDOM.random((240, 4)) < 0.25, np.nan, ROWS[TEST])
RASTER = FLAT.reshape(*GRID, 4)


def adapted(estimator, y):
    source = make_pipeline(StandardScaler(), estimator).fit(
        pd.DataFrame(ROWS[TRAIN], columns=BANDS), y[TRAIN]
    )
    return rtbe.adapt(source, missing_values=0).calibrate(ROWS[HELD], y[HELD])


@pytest.fixture(scope="module")
def models():
    return {
        "classes": adapted(SVC(), COVER),
        "value": adapted(Ridge(), CAUSES[:, 0]),
        "values": adapted(Ridge(), CAUSES),
        "labels": adapted(MultiOutputClassifier(SVC()), np.digitize(CAUSES, [-0.5, 0.5]) + np.array([0, 5])),
    }


@pytest.fixture
def scene():
    xarray = pytest.importorskip("xarray")
    coords = {"y": np.arange(12) * -30, "x": np.arange(20) * 30, "band": BANDS, "crs": 4326}
    scene = xarray.DataArray(RASTER, coords, ("y", "x", "band"), attrs={"units": "counts"})
    return scene.assign_coords(wavelength=("band", [0.4, 0.5, 0.6, 0.8]))


def arrays(result):
    return list(result) if isinstance(result, list | tuple) else [result]


def assert_same(result, flat, grid=GRID):
    assert type(result) is type(flat) or not isinstance(flat, list | tuple)
    for found, expected in zip(arrays(result), arrays(flat), strict=True):
        assert (found.shape, found.dtype) == ((*grid, *expected.shape[1:]), expected.dtype)
        check = partial(assert_allclose, atol=ESTIMATED) if expected.dtype.kind == "f" else assert_array_equal
        check(np.asarray(found).reshape(expected.shape), expected)


CALLS = [
    *(
        (kind, name)
        for kind in ("classes", "values")
        for name in ("predict", "answer", "mask_risk", "complete")
    ),
    *(("classes", name) for name in ("decision_function", "predict_proba", "risk", "predict_set", "novelty")),
    *(("labels", name) for name in ("predict", "predict_proba", "predict_set", "decision_function")),
    ("value", "predict_interval"),
    ("values", "predict_interval"),
]


@pytest.mark.parametrize(("kind", "name"), CALLS)
def test_every_method(models, kind, name):
    method = getattr(models[kind], name)
    assert_same(method(RASTER), method(FLAT))
    assert_same(method(RASTER.reshape(3, 4, 20, 4)), method(FLAT), (3, 4, 20))
    assert_same(method(RASTER[:, :0]), method(FLAT[:0]), (12, 0))


@pytest.mark.parametrize(("kind", "name"), CALLS)
def test_every_method_keeps_coordinates_and_stays_lazy(models, scene, kind, name):
    dask, method = pytest.importorskip("dask"), getattr(models[kind], name)
    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("It was computed.")):
        lazy = method(scene.chunk(y=5, x=8, band=1))
    for result in method(scene), lazy:
        assert_same(result, method(FLAT))
        for own in arrays(result):
            assert own.dims[:2] == ("y", "x") and own.x.equals(scene.x) and own.crs == 4326
    assert all(own.chunks[:2] == ((5, 5, 2), (8, 8, 4)) for own in arrays(lazy))


@given(st.data(), st.lists(st.integers(0, 5), min_size=1, max_size=4))
def test_any_slice_of_any_layout(data, grid):
    array = np.arange(2 * np.prod(grid)).reshape(*grid, 2)
    array = np.ma.masked_where(array % 3 == 0, array).transpose(data.draw(st.permutations(range(array.ndim))))
    flat = array.reshape(np.prod(array.shape[:-1], dtype=int), array.shape[-1])
    rows = slice(data.draw(st.integers(0, len(flat) + 1)), data.draw(st.integers(0, len(flat) + 1)))
    assert Pixels(array)[rows].tolist() == flat[rows].tolist()


def test_rasters_as_people_have_them(models, tmp_path):
    model, counts = models["classes"], np.nan_to_num(RASTER).astype(np.uint16)
    np.save(tmp_path / "bands.npy", np.moveaxis(counts, -1, 0).copy())
    for raster in (
        RASTER.astype(np.float32),
        counts,
        counts.astype(">i4"),
        np.ma.array(counts + 7 * (counts == 0), mask=counts == 0),
        np.moveaxis(np.load(tmp_path / "bands.npy", mmap_mode="r"), 0, -1),
        np.asfortranarray(RASTER),
        np.where(counts, counts, None),
    ):
        assert_same(model.answer(raster), model.answer(FLAT))


def test_a_view_is_never_copied_whole(monkeypatch):
    monkeypatch.setattr("rtbe.inputs.batch.CHUNK_BYTES", 1 << 16)
    model = rtbe.adapt(make_pipeline(StandardScaler(), LogisticRegression()).fit(ROWS, CAUSES[:, 0] > 0))
    window = np.moveaxis(np.resize(ROWS, (4, 400, 700)), 0, -1)[:, :600]
    tracemalloc.start()
    labels = model.predict(window)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < window.nbytes / 10
    assert_array_equal(labels.ravel(), model.predict(window.reshape(-1, 4)))


def test_bands_are_matched_by_name(models, scene):
    model, shuffled = models["classes"], scene.isel(band=[2, 0, 3, 1, 1]).drop_vars("wavelength")
    shuffled["band"] = [*shuffled.band.values[:4], "quality"]
    assert_same(model.answer(shuffled), model.answer(FLAT))
    assert model.decide(shuffled[0, 1]) == model.decide(FLAT[1])
    assert_allclose(model.complete(shuffled).sel(band=BANDS), model.complete(RASTER))
    assert model.complete(shuffled).attrs == scene.attrs
    assert_array_equal(
        model.predict_proba(scene).idxmax("label"), model.classes_[model.predict_proba(RASTER).argmax(2)]
    )
    assert model.answer(scene).risk.name == "risk"
    with pytest.raises(ValueError, match="no column 'blue'"):
        model.predict(scene[..., 1:].chunk())


def test_an_absent_band_is_a_hole_if_allowed(scene):
    source = SVC().fit(pd.DataFrame(ROWS, columns=BANDS), COVER)
    model = rtbe.adapt(source, absent="missing")
    assert_same(model.answer(scene[..., 1:]), model.answer(FLAT * [np.nan, 1, 1, 1]))
    assert_allclose(model.complete(scene[..., 1:]), model.complete(RASTER * [np.nan, 1, 1, 1])[..., 1:])


def test_errors_name_the_pixel_and_the_way_out(models, scene):
    model, bad = models["classes"], scene.copy()
    bad[7, 11, 2] = np.inf
    for raster in bad.values, bad.chunk(y=5, x=8):
        with pytest.raises(rtbe.InputError, match=r"row at \[7, 11\], column 'red' is infinity"):
            np.asarray(model.predict(raster))
    with pytest.raises(ValueError, match="moveaxis"):
        model.predict(np.moveaxis(RASTER, -1, 0))
    with pytest.raises(ValueError, match=r"must have the shape \(12, 20\), not \(20, 12\)"):
        model.calibrate(RASTER, COVER[TEST].reshape(GRID).T)


def test_a_lazy_result_can_go_to_other_processes(models, scene):
    lazy = pickle.loads(pickle.dumps(models["classes"].risk(scene.chunk(y=6))))
    assert_same(lazy, models["classes"].risk(FLAT))


def test_labelled_rasters(models, scene):
    model, y = models["classes"], COVER[TEST]
    truth = scene[..., 0].copy(data=y.reshape(GRID))
    for X, labels in (RASTER, y.reshape(GRID)), (scene.chunk(y=5), truth.T):
        assert model.score(X, labels) == model.score(FLAT, y)
        assert_allclose(model.calibrate(X, labels).risk(FLAT), model.calibrate(FLAT, y).risk(FLAT))
        assert_allclose(model.learn(iter([(X, labels)])).risk(FLAT), model.learn(FLAT, y).risk(FLAT))
    with pytest.raises(ValueError, match="align"):
        model.learn(scene, truth[::-1])
    swept = [
        evaluation.sweep(model, X, labels, strategies="mean") for X, labels in ((scene, truth), (FLAT, y))
    ]
    assert_array_equal(*(result.outcomes().wrong for result in swept))


def test_views_monitors_and_limits(models):
    model, view = models["classes"], models["classes"].for_mask([False, True, True, True])
    assert_same(view.decision_function(RASTER[..., 1:]), view.decision_function(FLAT[:, 1:]))
    assert_same(*(model.risk_limit(0.2, present=~np.isnan(X)) for X in (RASTER, FLAT)))
    monitors = [model.monitor(baseline=X) for X in (RASTER, FLAT)]
    assert_same(monitors[0].answer(RASTER), monitors[1].answer(FLAT))
    monitors[0].add_labels(RASTER, COVER[TEST].reshape(GRID))
    monitors[1].add_labels(FLAT, COVER[TEST])
    assert monitors[0].status() == monitors[1].status()


@pytest.mark.parametrize(
    ("estimator", "y"),
    [(rtbe.RTBEClassifier, 1 * (CAUSES[TEST, 0] > 0)), (rtbe.RTBERegressor, CAUSES[TEST, 0])],
)
def test_estimators(estimator, y, scene):
    flat, gridded = (
        estimator(use_data=True).fit(FLAT, y),
        estimator(use_data=True).fit(RASTER, y.reshape(GRID)),
    )
    assert_same(gridded.predict(RASTER), flat.predict(FLAT))
    assert gridded.score(RASTER, y.reshape(GRID)) == pytest.approx(flat.score(FLAT, y))
    assert estimator().fit(scene, y.reshape(GRID)).feature_names_in_.tolist() == BANDS
    assert_same(
        rtbe.adapt(flat.estimator_, data=(RASTER, y.reshape(GRID))).predict(RASTER), flat.predict(FLAT)
    )
