"""Slow, plain statements of what rtbe.dataset computes."""

from math import ceil

import numpy as np

from rtbe.dataset._detectors import BACKGROUND_SHARE, LIFT, RIDGE, SOFTENING


def max_min_product(scores):
    return np.array([np.minimum(row, scores).max(axis=1) for row in scores])


def shortest_paths(weights):
    """Cheapest costs, and the fewest edges that reach them. Exact for whole-number weights."""
    weights = weights * (1 - np.eye(len(weights), dtype=int))
    within = [weights]  # the cheapest walks of at most 1, 2, ... edges
    while len(within) < 2 or (within[-1] != within[-2]).any():
        within.append(np.array([(row[:, None] + weights).min(axis=0) for row in within[-1]]))
    hops = 1 + np.argmax(np.array(within) == within[-1], axis=0)
    np.fill_diagonal(hops, 0)
    return within[-1], hops


def closed_form_scores(positives, negatives):
    """Scores on positives and on negatives, whitening afresh without each negative that is involved."""
    m, width = negatives.shape
    ridge = RIDGE * negatives.var(axis=0).mean()

    def distance(a, b, left_out=()):
        rest = np.delete(negatives, list(left_out), axis=0)
        mean = rest.mean(axis=0)
        covariance = (rest - mean).T @ (rest - mean) / m + ridge * np.eye(width)
        pair = np.array([a, b]) - mean
        gram = pair @ np.linalg.solve(covariance, pair.T) + LIFT
        return np.sqrt(1 + SOFTENING - gram[0, 1] / np.sqrt(gram[0, 0] * gram[1, 1]))

    def background(distances):
        return np.sort(distances)[:, : ceil(BACKGROUND_SHARE * m)].mean(axis=1)

    between = np.array([[distance(p, x) for x in positives] for p in positives])
    across = np.array([[distance(p, negatives[j], [j]) for j in range(m)] for p in positives])
    among = [[distance(negatives[i], negatives[j], [i, j]) for j in range(m) if j != i] for i in range(m)]
    return background(across) - between, background(among) - across
