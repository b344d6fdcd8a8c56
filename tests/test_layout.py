"""What import-linter cannot see: Cython's imports, and the table that the docs take from the code."""

import re
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import pytest

from rtbe import capabilities

ROOT = Path(__file__).parents[1]
CYTHON = sorted(path for path in (ROOT / "rtbe").rglob("*") if path.suffix in (".pyx", ".pxd"))


@pytest.mark.parametrize("path", CYTHON, ids=lambda path: path.name)
def test_cython_imports_go_one_way(path):
    contract, *_ = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    depth = {name: i for i, layer in enumerate(contract["layers"]) for name in re.findall(r"\w+", layer)}
    parts = path.relative_to(ROOT).with_suffix("").parts
    for relative in re.findall(r"^\s*from (\.[\w.]*) c?import", path.read_text(), re.MULTILINE):
        imported = resolve_name(relative, ".".join(parts[:-1])).split(".")[1]
        assert imported == parts[1] or depth[imported] > depth[parts[1]], relative


def test_the_reference_has_the_table_of_capabilities():
    assert capabilities.as_markdown() in (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
