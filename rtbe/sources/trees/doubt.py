"""How far a tree model's probabilities hold on new rows, as told by its leaves for each training row.

A booster fits some noise with every leaf, and so grows too sure. A forest's mean over noisy trees is too
unsure, while a single tree is sure of everything.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .forest import Forest


class Constants(NamedTuple):
    """`python -m bench.trees_doubt` fits these."""

    overfitting: float = 2.82  # a booster's log odds are 1 + overfitting * freedom^power times too large
    power: float = 1.15
    sharing: float = 0.93  # its freedom is divided by this power of the number of classes less one
    errors_per_leaf: float = 1.64  # of a single tree, among as many new rows as it was trained on
    fading: float = 1.52  # of the shares' floor, as this power of the number of trees
    sharpening: float = 0.43  # of a large forest's log odds, for each factor of e in the number of classes
    noise: float = 2.9  # how soon more leaves take that away


FITTED = Constants()


class Growth(NamedTuple):
    n_trees: int
    n_classes: int
    freedom: float  # the leaves of a tree, or all of a booster's times its rate, for each training row
    is_boosted: bool


def growth_of(forest: Forest, n_classes: int) -> Growth:
    sizes, n_rows = forest.nodes.counts[forest.nodes.lefts < 0, 0], float(forest.nodes.counts[0].sum())
    n_leaves = float(len(sizes))
    if forest.hessian == "logistic":
        # XGBoost adds 1 to a leaf's hessian, and doubles a softmax's. The first root has that of the biases.
        doubling, logits = 1 + (len(forest.biases) > 1), np.r_[forest.biases, 0][:n_classes]
        n_leaves = float((sizes / (abs(sizes) + 1)).sum())
        share = np.exp(logits[0] - np.logaddexp.reduce(logits))
        n_rows /= max(share * (1 - share) * doubling, 1e-9)
    each = forest.rate or 1 / len(forest.roots)
    freedom = each * n_leaves / n_rows if n_rows > 0 else 0.0
    return Growth(
        len(forest.roots), n_classes, float(np.clip(freedom, 0, 100)), forest.ending != "log_shares"
    )


def floor_of(growth: Growth, constants: Constants = FITTED) -> float:
    """What is added to each of a forest's shares. It gives a pure leaf of a single tree that tree's error."""
    n = growth.n_classes
    error = np.clip(constants.errors_per_leaf * growth.freedom, 1e-6, 0.8 * (n - 1) / n)
    return float(error / (n - 1 - n * error) / growth.n_trees**constants.fading)


def sureness(growth: Growth, constants: Constants = FITTED) -> float:
    """What the source's log odds must be multiplied by."""
    if growth.is_boosted:
        freedom = growth.freedom / (growth.n_classes - 1) ** constants.sharing
        return float(1 / (1 + constants.overfitting * freedom**constants.power))
    clarity = np.log(growth.n_classes) * np.exp(-constants.noise * growth.freedom)
    return float(1 + constants.sharpening * clarity * (1 - growth.n_trees**-0.5))
