"""What a header takes of a microcontroller, and what was given up to make it fit."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from .c_source import CSource

# Upper bounds on the code and what it links from libm, in float32 on a Cortex-M4 with -Os. The tests hold
# them against the linker. Each of these constants brings in more code if it is defined and not 0.
CODE_BYTES = 2560
MORE_CODE_BYTES = {
    "N_CLASSES": 2304,
    "N_FAMILIES": 2560,
    "N_STAGES": 1536,
    "N_ANCHORS": 1536,
    "N_NEGATIVES": 1536,
    "N_STORED": 256,
    "N_TRIED": 1024,
    "HAS_CURVES": 2048,
    "HAS_TABLES": 512,
    "DRAWS_BLOCKS": 2560,
}
SIGMOID_BYTES = 1280
DOUBLE_BYTES = 2560  # for arithmetic in software, whose calls also make the rest half as long again
STACK_BYTES = 1024
HOLE_SHARE = 0.3  # of the columns, where a loss is measured with holes


class Change(NamedTuple):
    """How far a smaller model's answers lie from the whole one's.

    Attributes
    ----------
    answer : float
        The share of labels that differ, or the root mean square change in a value.
    doubt : float
        The mean change in the risk, the std or a one-class model's score.
    mask_risk : float
        The mean change in the mask risk.
    """

    answer: float
    doubt: float
    mask_risk: float


@dataclass(frozen=True, repr=False)
class Footprint:
    """The memory that an exported header needs on a 32-bit microcontroller. It prints readably.

    Attributes
    ----------
    strategy : str
        The strategy that the header answers by.
    tables, code : int
        Bytes of flash: the model's constants, and an upper bound on the code with its part of libm.
    workspace, stack : int
        Bytes of RAM: one workspace, and an upper bound on the stack.
    cuts : dict
        What ``max_flash`` or ``max_ram`` reduced, each with its number before and after.
    complete, with_holes : Change or None
        What that changed, in rows as they are and with 30% of the columns hidden. None if nothing was cut.
    measured_on : str
        The rows that those changes were measured on.
    task : str
        "classification", "regression" or "one_class".
    """

    strategy: str
    task: str
    tables: int
    code: int
    workspace: int
    stack: int = STACK_BYTES
    cuts: dict[str, tuple[int, int]] = field(default_factory=dict)
    complete: Change | None = None
    with_holes: Change | None = None
    measured_on: str = ""

    @property
    def flash(self) -> int:
        """At most so many bytes, for a program that calls every function."""
        return self.tables + self.code

    @property
    def ram(self) -> int:
        """At most so many bytes, stack included."""
        return self.workspace + self.stack

    def __repr__(self) -> str:
        lines = [
            f"strategy: {self.strategy}",
            f"flash: at most {self.flash:,} bytes ({self.tables:,} of tables, {self.code:,} for code)",
            f"RAM: at most {self.ram:,} bytes ({self.workspace:,} of workspace, {self.stack:,} for stack)",
        ]
        if self.complete and self.with_holes:
            lines += [f"{name}: cut from {old:,} to {new:,}" for name, (old, new) in self.cuts.items()]
            lines += [
                f"lost, on {self.measured_on}:",
                f"  as they are: {self._in_words(self.complete)}",
                f"  {HOLE_SHARE:.0%} missing: {self._in_words(self.with_holes)}, "
                f"mask_risk by {self.with_holes.mask_risk:.2g}",
            ]
        return "\n".join(lines)

    def _in_words(self, change: Change) -> str:
        if self.task == "regression":
            return f"values change by {change.answer:.2g}, std by {change.doubt:.2g}"
        doubt = "risk" if self.task == "classification" else "score"
        return f"{change.answer:.1%} of labels change, {doubt} by {change.doubt:.2g}"


def footprint(c: CSource, strategy: str, task: str) -> Footprint:
    code = CODE_BYTES + sum(size for name, size in MORE_CODE_BYTES.items() if c.defined.get(name))
    code += SIGMOID_BYTES * ("sigmoid" in c.chosen["KERNEL"])
    code = code if c.is_single else code * 3 // 2 + DOUBLE_BYTES
    return Footprint(strategy, task, c.constant_bytes, code, c.workspace_bytes)
