"""Measure a training set: which classes will be hard, what would help them, and which labels are wrong.

After Aghazadeh and Carlsson, "Properties of Datasets Predict the Performance of Classifiers" (2013).
"""

from ._classes import ClassDescription, Suspect
from ._describe import describe, forest_similarity
from ._description import Description
from ._moments import ForestMoments, Moments, moments, shortest_paths
from ._page import report
from ._plots import ConnectivityDisplay, PredictedAPDisplay
from ._predictor import PerformancePredictor
from ._similarity import similarity

__all__ = [
    "ClassDescription",
    "ConnectivityDisplay",
    "Description",
    "ForestMoments",
    "Moments",
    "PerformancePredictor",
    "PredictedAPDisplay",
    "Suspect",
    "describe",
    "forest_similarity",
    "moments",
    "report",
    "shortest_paths",
    "similarity",
]
