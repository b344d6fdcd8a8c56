"""Written by `python -m bench.default_constants`, which says how. Do not edit."""

from .trial import Corrections

FROM_SUPPORT = Corrections(
    gain=0.89, gain_power=1.12, vote=1.15, vote_power=0.73, spread=0.84, spread_power=0.99
)
FROM_DATA = Corrections(
    gain=0.63, gain_power=1.47, vote=1.15, vote_power=0.49, spread=0.79, spread_power=0.83
)
