"""The choice of an instruction set, on CPUs that lack one extension."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

SIMD = Path(__file__).parents[2] / "rtbe" / "_runtime" / "simd"
PROGRAM = """
#include <string.h>
static const char *absent;
#define __builtin_cpu_supports(extension) (strcmp(extension, absent) != 0)
#include "cpu.h"
int main(int argc, char **argv) { absent = argv[1]; return best_level() == LEVEL_AVX512; }
"""


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("gcc") or not SIMD.is_dir(),
    reason="needs the sources, and gcc on x86-64",
)
def test_avx512_needs_every_extension_that_it_is_compiled_for(tmp_path):
    (tmp_path / "level.c").write_text(PROGRAM)
    subprocess.run(["gcc", f"-I{SIMD}", "level.c", "-o", "level"], cwd=tmp_path, check=True)
    (target,) = re.findall(r'BEGIN_TARGET\("(avx512.*)"\)', (SIMD / "levels.h").read_text())
    for absent in ["nothing", "avx512vl", *target.split(",")]:
        assert subprocess.run([tmp_path / "level", absent]).returncode == (absent == "nothing"), absent


@pytest.mark.skipif(not shutil.which("gcc") or not SIMD.is_dir(), reason="needs the sources, and gcc")
def test_the_portable_loops_use_nothing_that_microsofts_compiler_lacks(tmp_path):
    lacked = ["restrict", "__attribute__", "__asm__", "__typeof__", "_Alignas", "_Static_assert", "_Generic"]
    lines = [f"#include <{name}.h>" for name in ("float", "math", "stddef", "stdint", "stdlib", "string")]
    lines += ["#undef __GNUC__", f"#pragma GCC poison {' '.join(lacked)}"]
    (tmp_path / "microsoft.h").write_text("\n".join(lines) + "\n")
    flags = ["-std=c99", "-pedantic-errors", "-Werror=vla", "-fsyntax-only", "-include", "microsoft.h"]
    subprocess.run(["gcc", *flags, *SIMD.glob("*.c")], cwd=tmp_path, check=True)
