"""Running a batch in chunks, on one thread or several."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from .._runtime.progress import progress_bar
from .._runtime.types import Array, Floats
from .rows import Rows

CHUNK_BYTES = 1 << 22

# A chunk of numbers, its first row's number and a stop flag -> arrays with an entry for each row.
Task = Callable[[Floats, int, bytearray], Sequence[Array]]


def run(
    rows: Rows, task: Task, *, row_bytes: int, block_rows: int, n_threads: int, progress: bool
) -> Sequence[Array]:
    """The task's arrays for all the rows, in chunks of whole blocks.

    `row_bytes` is about what a row takes while it is worked on.
    """
    n_rows, stop = len(rows), bytearray(1)
    size = CHUNK_BYTES // row_bytes
    if progress or n_threads > 1:
        size = min(size, n_rows // (100 if progress else 8 * n_threads))
    size = max(size // block_rows, 1) * block_rows
    if n_rows <= size and not progress:
        return task(rows.numbers(), 0, stop)

    empty = task(rows.numbers(0, 0), 0, stop)
    results = [np.empty((n_rows, *part.shape[1:]), part.dtype) for part in empty]
    starts = iter(range(0, n_rows, size))

    with progress_bar(progress, n_rows, "row") as advance:

        def work() -> None:
            for start in starts:  # shared: each thread takes the next chunk
                if stop[0]:
                    return
                numbers = rows.numbers(start, start + size)
                for result, part in zip(results, task(numbers, start, stop), strict=True):
                    result[start : start + size] = part
                advance(len(numbers))

        if n_threads == 1:
            work()
        else:
            _in_threads(work, min(n_threads, n_rows // size + 1), stop)
    return results


def _in_threads(work: Callable[[], None], n_threads: int, stop: bytearray) -> None:
    """Run `work` on new threads, so that none outlives the call to be lost in a fork."""
    from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait  # slow to import

    with ThreadPoolExecutor(n_threads) as pool:
        try:
            pending = {pool.submit(work) for _ in range(n_threads)}
            while pending:
                done, pending = wait(pending, 0.2, FIRST_EXCEPTION)  # Windows needs a timeout for Ctrl-C
                for future in done:
                    future.result()
        finally:
            stop[0] = 1
