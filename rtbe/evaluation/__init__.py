"""What missing data does to a model: which failures it survives, which strategy to use, when to abstain."""

from ._bias_curve import BiasCurve, bias_curve
from ._criticality import Harm, criticality
from ._curves import OperatingPoint, mret_area, mret_curve, reliability_curve, risk_threshold
from ._masks import group_masks, observed_masks, patch_masks, random_masks
from ._outages import outage_masks
from ._plots import (
    AccuracyDisplay,
    BiasDisplay,
    ClassAccuracyDisplay,
    CriticalityDisplay,
    MRETDisplay,
    ReliabilityDisplay,
)
from ._report import report
from ._results import Outcomes, Sweep
from ._sweep import sweep

__all__ = [
    "AccuracyDisplay",
    "BiasCurve",
    "BiasDisplay",
    "ClassAccuracyDisplay",
    "CriticalityDisplay",
    "Harm",
    "MRETDisplay",
    "OperatingPoint",
    "Outcomes",
    "ReliabilityDisplay",
    "Sweep",
    "bias_curve",
    "criticality",
    "group_masks",
    "mret_area",
    "mret_curve",
    "observed_masks",
    "outage_masks",
    "patch_masks",
    "random_masks",
    "reliability_curve",
    "report",
    "risk_threshold",
    "sweep",
]
