"""The least time that this machine could take for a row: by its arithmetic, and by its caches' bandwidth.

Only the products of matrices are counted, all in float32. The machine's limits are what its BLAS reaches.
"""

from functools import partial

import numpy as np

from rtbe.model import predictor_of
from rtbe.scorers._kernel import NARROW_PAST_BYTES

SIDE, REPEATS = 384, 50


def work(model, missing, is_new):
    """The multiplications for a row with that share of holes, and the bytes that they read."""
    predictor = predictor_of(model)
    fitted, (n_weights, n_vectors) = predictor.parts.fitted, predictor.source.machine.weights.shape
    n_classes, n_features, rank = fitted["factors"].shape
    n_centres, n_holes = len(fitted["centres"]) * fitted["centres"].any(), round(missing * n_features)
    size = min(n_holes, rank)  # of the matrix that is factored
    mixture = (n_classes * (n_features - n_holes + size) + n_centres + n_holes) * rank
    vectors = n_vectors * n_features
    products = mixture + vectors + n_vectors * n_weights + (n_classes * size + n_centres / n_classes) * rank
    read = 4 * (mixture + n_vectors * n_weights) + vectors * (2 if 4 * vectors > NARROW_PAST_BYTES else 4)
    if is_new:
        columns = n_classes * (size / 3 + rank + n_holes * (n_holes > rank)) + n_centres
        products += columns * size**2 / 2
    return products, read


def arithmetic():
    """A call of SIDE cubed multiplications."""
    square = np.ones((SIDE, SIDE), np.float32)
    return partial(np.matmul, square, square, np.empty_like(square))


def bandwidth(n_bytes):
    """A call that reads so many bytes, REPEATS times."""
    matrix = np.ones((round(n_bytes / 4 / 256), 256), np.float32)
    return partial(np.matmul, matrix, np.ones((REPEATS, 256, 1), np.float32))
