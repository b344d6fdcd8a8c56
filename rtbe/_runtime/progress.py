"""The progress bar of long calls."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(show: bool, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances a bar on standard error, or does nothing unless `show`."""
    if not show:
        yield lambda count: None
        return
    try:
        from tqdm.auto import tqdm
    except ImportError as error:
        raise ImportError("A progress bar needs tqdm: install rtbe's 'progress' extra.") from error
    with tqdm(total=total, unit=unit) as bar:
        yield bar.update
