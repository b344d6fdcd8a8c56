"""Users' rows and labels -> features and holes. Nothing else reads either."""

from .schema import Column, Feature, Inputs

__all__ = ["Column", "Feature", "Inputs"]  # pickles of the first release look for them here
