"""Every example in the README and the docs runs, and every link leads somewhere."""

import re
from pathlib import Path

import matplotlib
import pytest

import rtbe
from rtbe.cli.demo import run_demo

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
matplotlib.use("Agg")


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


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
    """The site's build checks the manual's links too, but not the README's."""
    for target, anchor in re.findall(
        r"\]\((?!https?:|#)([^)#\s]+)#?([^)]*)", page.read_text(encoding="utf-8")
    ):
        assert (page.parent / target).exists(), target
        assert not anchor or anchor in anchors(page.parent / target), f"{target}#{anchor}"


def test_the_readme_lists_every_page_but_the_sites_front():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == ["index.md"]


@pytest.mark.parametrize(("package", "page"), [(rtbe, "models"), (rtbe.evaluation, "evaluation")])
def test_the_reference_has_every_public_name(package, page):
    text = (ROOT / "docs" / "reference" / f"{page}.rst").read_text(encoding="utf-8")
    assert set(package.__all__) <= set(re.findall(r"(?:function|class):: (\w+)", text))


def test_the_demo_shows_an_answer_and_its_explanation(capsys):
    run_demo()
    output = capsys.readouterr().out
    assert "{'label': 'grower A', 'risk': 0." in output and "It came from grower A" in output
    assert re.search(r"(?m)^proline +\d+ +\d+ to \d+$", output)
    filled, adapted, risk, low = map(float, re.findall(r"([\d.]+)%", output.splitlines()[-1])[1:5])
    assert low < adapted < filled / 2 and abs(risk - adapted) < 4
