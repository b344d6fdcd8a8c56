"""Checks of plain arguments."""

import math
from numbers import Integral, Real
from typing import Any


def check_count(name: str, value: Any, lowest: int, highest: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, got {value!r}.")
    if not lowest <= int(value) <= highest:
        bounds = f"at least {lowest}" if highest == math.inf else f"from {lowest} to {highest:,}"
        raise ValueError(f"{name} must be {bounds}, got {value}.")


def check_share(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must be a number above 0 and below 1, such as 0.9 for 90%, not {value!r}.")


def exactly(kind: Any, value: Any) -> Any:
    """For a value from a file, which may be damaged."""
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind}, found {value!r:.40}")
    return value
