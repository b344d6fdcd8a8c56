"""Written by `python -m bench.default_constants`, which says how. Do not edit."""

from .trial import Corrections

FROM_SUPPORT = Corrections(
    gain=0.85, gain_power=1.41, vote=1.13, vote_power=0.62, spread=1.25, spread_power=0.86
)
FROM_DATA = Corrections(gain=0.59, gain_power=1.69, vote=1.08, vote_power=0.49, spread=0.77, spread_power=0.9)
