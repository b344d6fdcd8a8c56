"""Measure a training set: which classes will be hard, why, and which rows stand alone.

After Aghazadeh and Carlsson, "Properties of Datasets Predict the Performance of Classifiers" (2013).
"""

from rtbe.dataset._describe import describe
from rtbe.dataset._description import ClassDescription, Description
from rtbe.dataset._moments import Moments, moments, shortest_paths
from rtbe.dataset._plots import ConnectivityDisplay, PredictedAPDisplay
from rtbe.dataset._predictor import PerformancePredictor
from rtbe.dataset._similarity import similarity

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
