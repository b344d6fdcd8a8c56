"""Models with several outputs."""

from .model import MultiOutputModel, require_one_output

__all__ = ["MultiOutputModel", "require_one_output"]
