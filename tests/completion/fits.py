"""Mixtures of plain arrays, and the inside of a model."""

import numpy as np

from rtbe.completion import mixture
from rtbe.inputs.schema import Inputs
from rtbe.model import predictor_of
from rtbe.reference.picture import Reference


def fit(rows, classes, n_classes, inputs=None, has_common_units=True):
    """For a source whose score is the sum of the features."""
    reference, inputs = Reference.of(rows, n_classes, classes), inputs or Inputs.plain(rows.shape[1], None)
    return mixture.Fitter(reference, n_classes, inputs, has_common_units, np.ones(rows.shape)).arrays()


def parts_of(model):
    return predictor_of(model).parts
