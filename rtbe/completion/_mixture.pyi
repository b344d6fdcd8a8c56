from collections.abc import Mapping

import numpy as np

from .._runtime.types import Array, Floats, Indices
from ._completer import Completer

class Mixture(Completer):
    dtype: np.dtype[np.floating]
    def __init__(
        self, fitted: Mapping[str, Array], n_features: int, priors: Floats, is_for_means: bool = False
    ) -> None: ...
    def imputed(self, features: Floats, classes: Indices) -> Floats: ...
    def log_likelihoods(self, features: Floats, sharpnesses: Floats) -> Floats: ...
