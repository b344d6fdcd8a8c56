"""Every public function and method lists its parameters and its result, and its examples run."""

import doctest
import inspect
import re

import pytest
from sklearn.svm import SVC

import rtbe
from rtbe import dataset, evaluation

MADE_BY_RTBE = ("AdaptedModel", "MaskedModel", "Monitor", "Stream", "Sweep", "Description", "InputError")


def public():
    exported = [getattr(package, name) for package in (rtbe, evaluation, dataset) for name in package.__all__]
    for value in dict.fromkeys(exported):
        yield pytest.param(value, id=value.__name__)
        for name, member in inspect.getmembers(value, callable) if inspect.isclass(value) else ():
            if not name.startswith("_") and str(getattr(member, "__module__", "")).startswith("rtbe"):
                yield pytest.param(member, id=f"{value.__name__}.{name}")


def described(value, heading):
    """The names in one section of a NumPy-style docstring, if they have a description under them."""
    section = re.search(rf"(?ms)^{heading}\n-+\n(.*?)(?:^\w[\w ]*\n---|\Z)", inspect.getdoc(value))
    entries = re.findall(r"(?m)^(\S.*?)(?: : .*)?\n    \S", section[1]) if section else []
    return {name.lstrip("*") for entry in entries for name in entry.split(", ")}


@pytest.mark.parametrize("value", list(public()))
def test_docstring(value, tmp_path, monkeypatch):
    signature = inspect.signature(value)
    names = set(signature.parameters) - {"self"}
    if not inspect.isclass(value):
        assert described(value, "Parameters") == names
        assert bool(described(value, "Returns")) == (signature.return_annotation not in ("None", None))
    elif value.__name__ not in MADE_BY_RTBE:
        assert described(value, "Parameters") | described(value, "Attributes") >= names
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(value), {}, value.__name__, None, None)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed


def test_help_on_the_compiled_methods_lists_their_parameters():
    model = rtbe.adapt(SVC().fit([[0], [1]], [0, 1]))
    assert described(model.predict_one, "Parameters") == described(model.decide, "Parameters") == {"x"}
