"""Every example in the README and the docs runs, and every link leads somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest

import rtbe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
matplotlib.use("Agg")


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, request):
    blocks = examples(page)
    if any('"data/' in block for block in blocks):
        (tmp_path / "data").symlink_to(request.getfixturevalue("shared_data"))
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for number, block in enumerate(blocks, 1):
        exec(compile(block, f"{page.name}, example {number}", "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_demo_shows_every_strategy():
    output = subprocess.check_output([sys.executable, "-m", "rtbe", "demo"], text=True)
    accuracy = {name: float(value) for name, value in re.findall(r"70%\s+(\w+)\s+([\d.]+)%", output)}
    assert tuple(accuracy) == rtbe.options.STRATEGIES
    assert accuracy["conditional"] > accuracy["rtbe"] > accuracy["zero"]
