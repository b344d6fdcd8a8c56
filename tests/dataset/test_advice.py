import re
from base64 import b64decode
from io import BytesIO

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose
from scipy import sparse

from rtbe.dataset import describe, report


@pytest.mark.parametrize("shift", ["random", "next"])
def test_wrong_labels_are_found_counted_and_mended_where_few_columns_matter(shift, rng):
    X = rng.normal(size=(900, 20))
    true = np.digitize(X[:, 0], [-0.5, 0.5])
    is_flipped = rng.permutation(900) < 45
    given = (true + is_flipped * (1 if shift == "next" else rng.integers(1, 3, 900))) % 3
    result = describe(X, np.array(list("abc"))[given])
    suspects = pd.DataFrame(result.suspects(45))
    assert suspects["row"].tolist() == result.likely_mislabelled(45).tolist()
    assert np.mean(suspects["probable_label"] == np.array(list("abc"))[true[suspects["row"]]]) > 0.85
    assert 36 <= result.n_mislabelled == len(result.suspects()) <= 54
    assert f"first: {suspects['row'][0]} (probably {suspects['probable_label'][0]})" in result.advice[-1]
    assert describe(X, true).n_mislabelled < 5


@pytest.mark.parametrize("gap", [0, 1])
def test_classes_that_merely_overlap_are_not_held_mislabelled(gap, rng):
    y = np.arange(2000) % 2
    assert describe(rng.normal(size=(2000, 5)) + gap * y[:, None] / 2, y).n_mislabelled < 30


def test_the_advice_tells_a_want_of_rows_from_a_want_of_columns(rng):
    y = np.repeat(["easy", "few", "twin", "other twin"], [300, 15, 300, 300])
    X = rng.normal(size=(len(y), 30))
    X[y == "easy", 0] += 9
    X[y == "few", 1:] += 0.6
    result = describe(X, y)
    rows, columns, *_, confusion, _ = result.advice
    assert "help class few most" in rows
    assert (
        result["few"].predicted_gain > 3 * result["twin"].predicted_gain > 9 * result["easy"].predicted_gain
    )
    assert "twin, " in columns and "few" not in columns and "easy" not in columns
    assert "are other twin and twin" in confusion


def test_trees_are_advised_where_they_do_better(rng):
    X = rng.normal(size=(800, 60))
    assert re.search(
        r"matters for class True.* forest (0.9|1.0)\d, RBF SVM 0.[1-4]", str(describe(X, abs(X[:, 0]) > 1))
    )


def test_a_long_tail_does_not_hide_an_easy_class(shared_data):
    with np.load(shared_data / "tables" / "hypothyroid.npz") as arrays:
        X, y = arrays["X"][:2000], arrays["y"][:2000]
    healthy = describe(X, y)[1]
    assert healthy.classifier_ap["rbf_svm"] == pytest.approx(0.9, abs=0.1)  # by cross-validation
    assert healthy.predicted_ap > 0.55


@pytest.mark.parametrize(
    "form", [lambda X: X, pl.from_pandas, pa.Table.from_pandas, lambda X: X.to_dict("records"), np.asarray]
)
def test_the_page_shows_the_suspects_cells_and_users_text_stays_text(form, tmp_path):
    x = np.arange(60) / 8
    X, y = form(pd.DataFrame({"<i>": x, "kind": ["<u>&", "é"] * 30})), np.where(x < 4, "<script>", "$\\b$")
    y[3] = y[-1]
    report(describe(X, y), tmp_path / "page.html", X, title="<b>")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert not re.search("<(script|i|u|b)>", page) and "&lt;u&gt;&amp;" in page
    assert re.search(
        r"<tr><td>3</td><td>\$\\b\$</td><td>&lt;script&gt;</td><td>\d+%</td><td>0.375</td>", page
    )


def test_the_page_shows_suspects_as_pictures(digits, described, tmp_path):
    path, X = tmp_path / "page.html", digits[0]
    report(described, path, sparse.csr_array(X), image_shape=(8, 8))
    row, png = re.search(
        r'alt="Row (\d+)" src="data:image/png;base64,(.*?)"', path.read_text("utf-8")
    ).groups()
    assert int(row) == described.likely_mislabelled(1)[0]
    assert_allclose(imread(BytesIO(b64decode(png)))[..., 0].ravel(), X[int(row)] / 16, atol=0.01)
    before = path.read_bytes()
    for rows, shape in (X, (7, 7)), (X[:9], None):
        with pytest.raises(ValueError, match="X must"):
            report(described, path, rows, image_shape=shape)
    assert path.read_bytes() == before
