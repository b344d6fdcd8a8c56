"""Flash and RAM of exported models on a Cortex-M4: python -m bench.c_export

Needs Debian's gcc-arm-none-eabi and libnewlib-arm-none-eabi. Each program is linked whole, so the flash
includes what it takes from libm and libgcc. The stack is the compiler's figure for the header's functions,
all added up, and leaves out libm's.
"""

import subprocess
import tempfile
from pathlib import Path

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import rtbe
from bench import datasets

COMPILE = [
    *("arm-none-eabi-gcc", "-std=c99", "-Os", "-Wall", "-Wextra", "-Werror", "-fstack-usage"),
    *("-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"),
    *("-ffunction-sections", "-fdata-sections"),
]
LINK = ["--specs=nano.specs", "-nostartfiles", "-Wl,--gc-sections,--entry=classify"]
PROGRAM = """
#include "svm.h"
static svm_workspace workspace;
int classify(const svm_real *x, svm_real *mask_risk) { return svm_predict(x, &workspace, mask_risk); }
"""
MODELS = [("cancer", "linear"), ("cancer", "rbf"), ("digits", "rbf")]


def footprint(model):
    """Bytes of flash, of static RAM and of stack."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model.export_c(folder / "svm.h")
        (folder / "main.c").write_text(PROGRAM)
        subprocess.run([*COMPILE, "-c", "main.c"], cwd=folder, check=True)
        subprocess.run([*COMPILE, *LINK, "main.o", "-lm", "-o", "main.elf"], cwd=folder, check=True)
        sizes = subprocess.check_output(["arm-none-eabi-size", "main.elf"], cwd=folder, text=True)
        text, data, bss = map(int, sizes.splitlines()[1].split()[:3])
        stack = sum(int(line.split("\t")[1]) for line in (folder / "main.su").read_text().splitlines())
    return text + data, data + bss, stack


def main():
    print("| model | support vectors x features | precision | flash | static RAM | stack |")
    print("|---|---|---|---:|---:|---:|")
    for name, kernel in MODELS:
        X, _, y, _ = datasets.raw_split(name)
        source = make_pipeline(StandardScaler(), SVC(kernel=kernel, C=10)).fit(X, y)
        shape = "{} x {}".format(*source[-1].support_vectors_.shape)
        for dtype in ("float32", "float64"):
            sizes = footprint(rtbe.adapt(source, strategy="rtbe", dtype=dtype))
            print(f"| {name}, {kernel} | {shape} | {dtype} |", *(f"{size:,} |" for size in sizes))


if __name__ == "__main__":
    main()
