"""Build the Cython modules side by side. One that has vector loops names their C file in its first line."""

import copy
import os
import re
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SIMD = Path("rtbe/_runtime/simd")
# Contraction turns a * b + c into one instruction where the instruction set has it.
FLAGS = ["/O2"] if os.name == "nt" else ["-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno"]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
}
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS = min(CORES, 8)  # each takes a few hundred megabytes, and a container may show all its host's cores


class BuildApart(build_ext):
    """Gives each module a folder for its objects, since two may compile the same C file at once."""

    def initialize_options(self):
        super().initialize_options()
        self.parallel = WORKERS  # not as an option of setup(), which an editable install forgets

    def build_extension(self, extension):
        own = copy.copy(self)
        own.build_temp = os.path.join(self.build_temp, extension.name)
        build_ext.build_extension(own, extension)


def headers_of(sources):
    """Those that these C files name, and so on, so that a change rebuilds only what it reaches."""
    found, unread = set(), list(map(Path, sources))
    while unread:
        names = re.findall(rb'(?m)^ *#.*"(\w+\.h)"', unread.pop().read_bytes())
        new = {SIMD / name.decode() for name in names} & set(SIMD.iterdir()) - found
        found |= new
        unread += new
    return sorted(header.as_posix() for header in found)


def modules():
    extensions = [
        Extension(
            ".".join(source.with_suffix("").parts),
            [source.as_posix()],
            include_dirs=[SIMD.as_posix(), numpy.get_include()],
            define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
            extra_compile_args=FLAGS,
        )
        for source in sorted(Path("rtbe").rglob("*.pyx"))
    ]
    extensions = cythonize(
        extensions, nthreads=WORKERS, build_dir="build/cython", compiler_directives=DIRECTIVES
    )
    for extension in extensions:
        extension.depends = headers_of(extension.sources)
    return sorted(extensions, key=lambda extension: -len(extension.sources))  # vector loops take longest


if __name__ == "__main__":  # Cython's workers may import this file
    setup(ext_modules=modules(), cmdclass={"build_ext": BuildApart})
