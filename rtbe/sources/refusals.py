"""Why a source cannot be taken apart."""

from .._runtime.errors import InputError


class Unsupported(ValueError):
    """A part of a source that rtbe cannot take apart. It can still be called whole."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(problem, remedy)
        self.problem, self.remedy = problem, remedy


class NeedsData(InputError):
    """A source that `adapt` would take if it were given `data`."""
