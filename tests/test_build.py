"""The build, on a copy whose only modules are two tiny ones that share a C file."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.version import Version

import rtbe

ROOT = Path(__file__).parents[1]
MODULE = """# distutils: sources = rtbe/_runtime/simd/shared.c
cdef extern int answer()
VALUE = answer()
"""
pytest.importorskip("setuptools_scm")
pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def run(folder, *command):
    environment = os.environ | {"PYTHONPATH": "", "CFLAGS": "-O0"}
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


def commit(folder):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
    run(folder, "git", *identity, "commit", "--allow-empty", "-m", "a")


def version(folder):
    return Version(run(folder, sys.executable, "setup.py", "--version").split()[-1])


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    (folder / "rtbe" / "_runtime" / "simd").mkdir(parents=True)
    (folder / "rtbe" / "__init__.py").touch()
    for name in "setup.py", "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, folder)
    return folder


def test_the_version_rises_with_every_commit_and_needs_no_history(project, tmp_path):
    plain = version(project)
    run(project, "git", "init")
    run(project, "git", "add", "setup.py", "pyproject.toml", "README.md", "LICENSE", "rtbe/__init__.py")
    commit(project)
    first = version(project)
    commit(project)
    assert Version("0.1.0") < plain < first < version(project)
    assert str(version(project)) in (project / "rtbe" / "_version.py").read_text()
    run(tmp_path, "git", "clone", "--depth=1", project.as_uri(), "shallow")
    assert plain < version(tmp_path / "shallow")


def test_a_tree_that_was_never_built_has_the_version_of_a_plain_copy(monkeypatch):
    monkeypatch.setitem(sys.modules, "rtbe._version", None)
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools_scm"]
    assert rtbe.__version__ == settings["fallback_version"]


def test_modules_may_share_a_c_file_and_a_header_rebuilds_only_its_own(project):
    simd = project / "rtbe" / "_runtime" / "simd"
    (simd / "shared.c").write_text('#include "outer.h"\nint answer(void) { return VALUE; }\n')
    (simd / "outer.h").write_text('#define LOOPS "inner.h"\n#include LOOPS\n')
    for name, text in ("first", MODULE), ("second", MODULE), ("apart", ""):
        (project / "rtbe" / f"{name}.pyx").write_text(text)
    for value, n_built in (1, 3), (2, 2):
        (simd / "inner.h").write_text(f"#define VALUE {value}\n")
        assert run(project, sys.executable, "setup.py", "build_ext", "-i").count("building 'rtbe.") == n_built
        found = run(
            project, sys.executable, "-c", "from rtbe import first, second; print(first.VALUE, second.VALUE)"
        )
        assert found.split() == [str(value)] * 2
    assert len(list(project.rglob("shared.o*"))) == 2
