"""Written by `python -m bench.default_constants`, which says how. Do not edit."""

from .trial import Corrections

FROM_SUPPORT = Corrections(gain=0.85, gain_power=0.5, vote=0.95, prior=0.8, spread=0.5, spread_power=0.65)
FROM_DATA = Corrections(gain=1.0, gain_power=1.0, vote=1.0, prior=1.0, spread=1.0, spread_power=1.0)
