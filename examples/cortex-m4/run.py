"""Train a model, run it on an emulated Cortex-M4, and compare its answers with Python's."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import rtbe

TICKS_PER_INSTRUCTION = 2**7 / 40  # QEMU gives an instruction 2^7 ns, and the timer ticks every 40


class Run(NamedTuple):
    answers: np.ndarray  # class indices or values
    doubts: np.ndarray  # risks or standard deviations
    instructions: np.ndarray
    flash: int
    ram: int  # with the most stack that was used


def emulate(header: Path, rows: np.ndarray, **settings: Any) -> Run:
    """The header's names start with "model", and the rows have its type. `settings` are the Makefile's."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for source in "Makefile", "link.ld", "main.c", "board.c", "board.h":
            shutil.copy(Path(__file__).with_name(source), folder)
        shutil.copy(header, folder / "model.h")
        rows.tofile(folder / "rows.bin")
        make = ["make", "-s", "run", *(f"{key.upper()}={value}" for key, value in settings.items())]
        subprocess.run(make, cwd=folder, check=True)
        fields = [("answer", rows.dtype), ("doubt", rows.dtype), ("ticks", "u4"), ("stack", "u4")]
        reports = np.fromfile(folder / "answers.bin", fields)
        listing = subprocess.check_output(["arm-none-eabi-size", "-A", "firmware.elf"], cwd=folder, text=True)
    sizes = {words[0]: int(words[1]) for words in map(str.split, listing.splitlines()[2:]) if words}
    return Run(
        reports["answer"],
        reports["doubt"],
        np.rint(reports["ticks"] / TICKS_PER_INSTRUCTION).astype(int),
        flash=sum(sizes.get(section, 0) for section in (".text", ".ARM.exidx", ".data")),
        ram=sizes[".data"] + sizes[".bss"] + int(reports["stack"].max()),
    )


def main() -> None:
    X, rows, y, _ = train_test_split(*load_breast_cancer(return_X_y=True), test_size=0.4, random_state=0)
    model = rtbe.adapt(make_pipeline(StandardScaler(), SVC(C=10)).fit(X, y), dtype="float32")
    rows[np.random.default_rng(0).random(rows.shape) < 0.3] = np.nan
    with tempfile.TemporaryDirectory() as folder:
        print(model.export_c(header := Path(folder) / "model.h"))
        run = emulate(header, rows.astype(np.float32))
    labels, risks = model.answer(rows)
    print(f"The firmware took {run.flash:,} bytes of flash and {run.ram:,} of RAM.")
    print(f"{np.sum(model.classes_[run.answers.astype(int)] == labels)} of {len(rows)} labels are Python's.")
    print(f"The risks differ by at most {abs(run.doubts - risks).max():.1e}.")
    print(f"A row with holes of its own took {np.median(run.instructions):,.0f} instructions.")


if __name__ == "__main__":
    main()
