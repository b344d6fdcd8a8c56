"""The instruction set that the vector loops use, chosen once, at import."""

import os

cdef extern from "cpu.h":
    const char *BASELINE_NAME
    int best_level()

AVAILABLE = ("portable", BASELINE_NAME.decode(), "avx2", "avx512")[: best_level() + 1]
NAME = os.environ.get("RTBE_SIMD") or AVAILABLE[best_level()]
if NAME not in AVAILABLE:
    raise ValueError(f"RTBE_SIMD is {NAME!r}, but this CPU and build offer {', '.join(AVAILABLE)}.")
LEVEL = AVAILABLE.index(NAME)
