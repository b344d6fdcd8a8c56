"""A weighted vote gives the source's label, also where only the rounding of its weights settles it."""

from itertools import product

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

import rtbe

from ..device.headers import Compiled, needs


def election(weights, n_classes):
    """Each member votes as its own columns say, and the rows hold every way in which they can vote."""
    ways = np.array(list(product(range(n_classes), repeat=len(weights))))
    own = np.arange(len(weights) * n_classes).reshape(-1, n_classes)
    members = [
        (f"m{i}", make_pipeline(make_column_transformer(("passthrough", columns)), RidgeClassifier()))
        for i, columns in enumerate(own)
    ]
    y = np.arange(30) % n_classes
    source = VotingClassifier(members, weights=weights).fit(np.tile(np.eye(n_classes)[y], len(weights)), y)
    return source, np.eye(n_classes)[ways].reshape(len(ways), -1)


@settings(max_examples=12, deadline=None)
@given(st.lists(st.integers(1, 7).map(lambda n: n / 10), min_size=3, max_size=5), st.integers(2, 3))
@example([0.1, 0.2, 0.3], 2)
@example([1, 1 + 1e-14], 2)
@example([1, 2, 3], 3)
@example([10**7, 10**7 + 1], 2)
def test_every_way_of_voting(weights, n_classes):
    source, rows = election(weights, n_classes)
    model = rtbe.adapt(source, data=(rows, None), strategy="mean")
    assert "called" not in repr(model)
    assert_array_equal(model.predict(rows), source.predict(rows))


@needs("gcc", "g++")
@pytest.mark.parametrize(("dtype", "n_classes"), [("float32", 2), ("float32", 3), ("float64", 2)])
def test_in_a_file_and_in_a_header(tmp_path, dtype, n_classes):
    source, rows = election([0.1, 0.2, 0.3, 0.4, 0.2], n_classes)
    model = rtbe.adapt(source, data=(rows, None), dtype=dtype)
    model.save(tmp_path / "saved")
    assert_array_equal(rtbe.load(tmp_path / "saved").predict(rows), source.predict(rows))
    assert_array_equal(Compiled(model, tmp_path, dtype).run(rows)[0], source.predict(rows))


def test_negative_weights_are_left_to_the_source():
    source, rows = election([1, -3, 1], 3)
    assert_array_equal(rtbe.adapt(source, data=(rows, None)).predict(rows), source.predict(rows))
