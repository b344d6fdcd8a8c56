"""Measure a training set: which classes will be hard, why, and which rows stand alone.

After Aghazadeh and Carlsson, "Properties of Datasets Predict the Performance of Classifiers" (2013).
"""

from ._describe import describe
from ._description import ClassDescription, Description
from ._moments import Moments, moments, shortest_paths
from ._plots import ConnectivityDisplay, PredictedAPDisplay
from ._predictor import PerformancePredictor
from ._similarity import similarity

__all__ = [
    "ClassDescription",
    "ConnectivityDisplay",
    "Description",
    "Moments",
    "PerformancePredictor",
    "PredictedAPDisplay",
    "describe",
    "moments",
    "shortest_paths",
    "similarity",
]
