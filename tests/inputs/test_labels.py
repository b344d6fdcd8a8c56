"""Labels, in every container that users keep them in."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from rtbe.inputs.labels import read_targets, require_every_class

CONTAINERS = [
    list,
    np.array,
    lambda y: np.array(y, object),
    lambda y: np.array(y)[:, None],
    lambda y: pd.Series(y, index=range(len(y), 0, -1)),
    lambda y: pd.Series(y, dtype="category"),
    lambda y: pd.DataFrame({"y": y}).convert_dtypes(),
]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("classes", [[7, -1, 3], ["b", "c", "a"], [2**62 + 1, 2**62, 0]])
def test_labels_become_indices_in_the_models_order(container, classes):
    indices = [2, 0, 0, 1, 2]
    assert read_targets(container([classes[i] for i in indices]), 5, np.array(classes)).tolist() == indices


@pytest.mark.parametrize("container", CONTAINERS)
def test_regression_targets_become_floats(container):
    assert read_targets(container([1.5, 2, -3]), 3, None).tolist() == [1.5, 2, -3]


def test_equal_numbers_name_one_class():
    assert read_targets([1.0, False, Decimal(1)], 3, np.array([1, 0])).tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("y", "classes", "message"),
    [
        ([0, 1, 1], [0, 1], r"each of the 2 rows of data.*\(3,\)"),
        (["0", 1], [0, 1], "labels '0', which"),
        (["a", np.nan], ["a", "nan"], "labels nan, which"),
        (pd.Series(["a", pd.NA], dtype="string"), ["a", "b"], "labels <NA>, which"),
        ([{}, {}], [0, 1], "one label for each row"),
        (np.ma.array([0, 1], mask=[0, 1]), [0, 1], "masked"),
        *((y, [], "finite numbers") for y in (["1", "2"], [1, None], [1, np.inf], [1, 1j])),
    ],
)
def test_bad_labels_are_refused(y, classes, message):
    with pytest.raises(ValueError, match=message):
        read_targets(y, 2, np.array(classes))


def test_an_absent_class_is_named():
    with pytest.raises(ValueError, match="no row of the class 'b' in data"):
        require_every_class(np.array([0, 2, 2]), np.array(["a", "b", "c"]))
