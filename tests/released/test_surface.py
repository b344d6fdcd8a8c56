"""Every name, argument, flag and C symbol of the last release is still there. More may be added."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from sklearn.svm import SVR

import rtbe

from ..deploy.conftest import Clinic
from .surface import surface

HERE = Path(__file__).parent
LINES = (HERE / "surface.txt").read_text().splitlines()
PINNED = {name: words.split() for name, _, words in (line.partition(":") for line in LINES)}
CYTHON = """
cdef struct Answer: Py_ssize_t index; double value; double risk
ANSWERED = 0; BAD_VALUE = 1; OVERFLOWED = 2
cdef class RowPredictor:; cdef readonly Py_ssize_t n_features
cdef int predict(self, const double *row, Answer *answer) noexcept nogil
cdef int decide(self, const double *row, Answer *answer) noexcept nogil
"""


def positional(words):
    return words[: words.index("*")] if "*" in words else words


def breaks(name, old, new):
    """Whether a call or a command line that worked with `old` could fail, or change, with `new`."""
    if name.startswith("$"):
        return not set(old) <= set(new) or [w for w in old if w.isupper()] != [w for w in new if w.isupper()]
    is_required = [word for word in new if word.isidentifier() and word not in old]
    kept = {*new, *(word.partition("=")[0] for word in new), "*"}  # gaining a default breaks nothing
    order = [[word.partition("=")[0] for word in positional(words)] for words in (old, new)]
    return bool(is_required) or not set(old) <= kept or order[0] != order[1][: len(order[0])]


def test_names_arguments_and_flags():
    now = surface()
    assert PINNED.keys() - now.keys() == set()
    assert {name: now[name] for name, old in PINNED.items() if breaks(name, old, now[name])} == {}


def test_what_users_are_handed_can_be_imported(tmp_path):
    clinic = Clinic()
    model, row = rtbe.adapt(SVR().fit(clinic.X, clinic.X[:, 0])), [None, *clinic.X[0, 1:]]
    assert type(model.answer([row])) is rtbe.ValuesAndStds
    assert type(model.explain(row)) is rtbe.Explanation
    assert type(model.export_c(tmp_path / "model.h")) is rtbe.Footprint
    with pytest.raises(rtbe.InputError) as caught:
        model.predict([[float("inf")] * len(row)])
    assert caught.exconly().startswith("rtbe.InputError: Row 0")


@pytest.mark.parametrize(
    ("new", "expected"),
    [("a b=1 d=0 * c=2 e=3", False), ("a=0 b=1 c=2", False)]
    + [(new, True) for new in ("a b=1", "a b=0 * c=2", "a * b=1 c=2", "a d=0 b=1 * c=2", "a b=1 * c=2 d")],
)
def test_the_comparison_itself(new, expected):
    assert breaks("f", ["a", "b=1", "*", "c=2"], new.split()) == expected


def test_cython_declarations():
    text = re.sub(r"#.*", "", Path(rtbe.get_include(), "rtbe", "compiled.pxd").read_text())
    declared = {line.strip() for line in text.splitlines()}
    assert set(re.split(r"; |\n|(?<=:) ", CYTHON.strip())) <= declared


@pytest.mark.skipif(not shutil.which("gcc"), reason="no gcc")
@pytest.mark.parametrize(("dtype", "real"), [("float64", "double"), ("float32", "float")])
def test_c_symbols(tmp_path, dtype, real):
    clinic = Clinic()
    rtbe.adapt(clinic.source, strategy="rtbe", dtype=dtype).export_c(tmp_path / "classifier.h")
    rtbe.adapt(SVR().fit(clinic.X, clinic.X[:, 0]), strategy="rtbe", dtype=dtype).export_c(
        tmp_path / "value.h"
    )
    flags = ["-std=c99", "-fsyntax-only", "-Werror", "-Wundef", f"-DREAL={real}", f"-I{tmp_path}"]
    subprocess.run(["gcc", *flags, HERE / "surface.c"], check=True)
