"""`read_libsvm`, the name that `read_model` had when it read one format."""

from .files.formats import read_model as read_libsvm

__all__ = ["read_libsvm"]
