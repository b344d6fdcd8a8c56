"""A linear model: one vector and one bias for each output, and no rows of its own."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._runtime.types import Floats
from ._circuit import Affine
from .head import Source, check_array, is_moderate, require


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Linear(Source):
    """Its scores are ``weights @ features + biases``, in the signs of head.py."""

    scorer_kind = "linear"
    saved_floats = ("weights", "biases")
    weights: Floats
    biases: Floats

    def __post_init__(self) -> None:
        super().__post_init__()
        check_array("weights", self.weights, np.float64, (self.n_outputs, len(self.inputs.features)))
        check_array("biases", self.biases, np.float64, (self.n_outputs,))

    def __repr__(self) -> str:
        return f"<linear model of {self.weights.shape[1]} features>"

    def make_scorer(self, dtype: str) -> Affine:
        return Affine(
            self.weights, self.biases, 1e-12 * self.score_bounds(self.kept.rows if self.kept else None)
        )

    @property
    def is_smooth(self) -> bool:
        return True

    def gradients(self, rows: Floats, readouts: Floats) -> Floats:
        return readouts @ self.weights

    def check_scores(self, rows: Floats | None, dtype: str) -> None:
        require(is_moderate(self.score_bounds(rows)), "its scores could overflow")

    def score_bounds(self, rows: Floats | None = None) -> Floats:
        reach = np.ones(self.weights.shape[1]) if rows is None else np.nanmax(abs(rows), axis=0, initial=0)
        return np.asarray(abs(self.weights) @ reach)

    @property
    def known_slope(self) -> float | None:
        """Logistic regression's scores are log odds already."""
        if self.link.kind not in ("temperature", "sigmoid"):
            return super().known_slope
        # Of two classes, the margins are twice the score apart.
        is_halved = self.link.kind == "sigmoid" and self.n_classes == 2
        return float(np.abs(self.link.slopes).mean()) / (1 + is_halved) or None


def squared_loss_slope(n_classes: int, is_hinged: bool = True) -> float:
    """For a model whose scores estimate 2p - 1, as those of a squared hinge and of least squares do.

    The more classes there are, the less apart their scores lie. Least squares also pulls sure ones back to 1.
    """
    return float(0.9 * n_classes ** (0.5 if is_hinged else 0.7))
