import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rtbe
from rtbe.evaluation import group_masks, observed_masks, patch_masks, random_masks


@given(st.integers(1, 70), st.floats(0, 1), st.sampled_from([None, 1, 7]))
def test_random_masks_lose_exactly_the_fraction(n, fraction, n_rows):
    masks = random_masks(n, fraction, n_masks=3, n_rows=n_rows)
    assert masks.dtype == bool
    assert masks.shape == ((3, n) if n_rows is None else (3, n_rows, n))
    assert ((~masks).sum(axis=-1) == round(fraction * n)).all()


def test_every_column_is_equally_likely_to_be_lost():
    lost = ~random_masks(10, 0.3, n_masks=1, n_rows=5000)[0]
    assert abs(lost.mean(axis=0) - 0.3).max() < 0.03


@pytest.mark.parametrize(
    "make", [lambda **k: random_masks(64, 0.5, **k), lambda **k: patch_masks((8, 8), 3, **k)]
)
def test_the_seed_decides(make):
    assert np.array_equal(make(), make())
    assert not np.array_equal(make(), make(random_state=1))


@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 3)])
def test_a_patch_is_one_square_anywhere_inside(shape):
    corners = set()
    for mask in patch_masks(shape, 3, n_masks=2, n_rows=150).reshape(300, *shape):
        top, left = np.argwhere(~mask)[0, :2]
        expected = np.ones(shape, bool)
        expected[top : top + 3, left : left + 3] = False
        assert np.array_equal(mask, expected)
        corners.add((top, left))
    assert corners == {(top, left) for top in range(3) for left in range(5)}


def test_groups_are_lost_whole(clinic):
    groups = {"form": ["age", "pain"], "monitor": "pulse"}
    for masks in group_masks(clinic.source, groups), group_masks(rtbe.adapt(clinic.source, groups=groups)):
        assert {name: mask.tolist() for name, mask in masks.items()} == {
            "without form": [True, False, False, True],
            "without monitor": [True, True, True, False],
        }
    assert list(group_masks(clinic.source, groups, n_lost=2)) == ["without form and monitor"]


def test_observed_masks_are_real_rows_holes(binary):
    X = binary.X[:3].copy()
    X[0, 1], X[1, [2, 3]] = np.nan, -9999
    masks = observed_masks(rtbe.adapt(binary.source, missing_values=-9999), X, n_masks=1, n_rows=60)
    assert {tuple(np.flatnonzero(~mask)) for mask in masks[0]} == {(1,), (2, 3), ()}
    assert X[1, 2] == -9999


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: random_masks(10, 30), "0.3 for 30%"),
        (lambda s: random_masks(10, np.nan), "fraction must"),
        (lambda s: random_masks(10, 0.3, n_masks=0), "n_masks"),
        (lambda s: random_masks(10**6, 0.3, n_rows=10**6), "limit"),
        (lambda s: patch_masks((8, 8), 9), "size must be from 0 to 8"),
        (lambda s: patch_masks(64, 2), "image_shape"),
        (lambda s: group_masks(s), "no groups"),
        (lambda s: group_masks(s, {"a": ["agee"]}), "group 'a' names the column 'agee'"),
        (lambda s: group_masks(s, {"a": []}), "no columns"),
        (lambda s: group_masks(s, dict.fromkeys(range(40), "age"), n_lost=20), "limit"),
    ],
)
def test_bad_requests(clinic, call, message):
    with pytest.raises(ValueError, match=message):
        call(clinic.source)
