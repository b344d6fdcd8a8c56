"""The conditional strategy for one row, in plain NumPy and SciPy, with full covariance matrices."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_t

from rtbe.strategies.conditional.mixture import FREEDOM


class ClassPosterior(NamedTuple):
    log_likelihood: float
    weights: np.ndarray  # of its components
    component_means: np.ndarray  # of the holes, warped
    completion: np.ndarray
    holes_variance: float
    whole_variance: float
    factor_covariance: np.ndarray


def warp(fitted, values, features):
    return np.array(
        [
            np.interp(v, fitted["knots"][f], fitted["warped_knots"][f])
            for v, f in zip(values, features, strict=True)
        ]
    )


def filled(fitted, row, warped_holes):
    row = row.copy()
    for value, f in zip(warped_holes, np.flatnonzero(np.isnan(row)), strict=True):
        row[f] = np.interp(value, fitted["warped_knots"][f], fitted["knots"][f])
    return row


def condition(fitted, row, left_out=-1):
    """Each class's posterior, given the row's present features and not the component `left_out`."""
    present, missing = np.flatnonzero(~np.isnan(row)), np.flatnonzero(np.isnan(row))
    seen = warp(fitted, row[present], present)
    labels = np.repeat(np.arange(len(fitted["counts"])), fitted["counts"])
    posteriors = []
    for label, count in enumerate(fitted["counts"]):
        factors, noise = fitted["factors"][label], fitted["noise"][label]
        kept = (labels == label) & ((np.arange(len(labels)) != left_out) | (count == 1))
        centres = fitted["means"][label] + fitted["centres"][kept] @ factors.T
        covariance = factors @ factors.T + np.diag(noise)
        of_present = covariance[np.ix_(present, present)]
        densities = np.zeros(len(centres))
        if len(present):
            student = multivariate_t(seen, fitted["width"] * of_present, df=FREEDOM + len(present) % 2)
            densities = np.atleast_1d(student.logpdf(centres[:, present]))
        regression = np.linalg.solve(of_present, covariance[np.ix_(present, missing)])
        means = centres[:, missing] + (seen - centres[:, present]) @ regression
        left = np.eye(factors.shape[1]) - factors[present].T @ np.linalg.solve(of_present, factors[present])
        stretches, residuals = fitted["stretches"][label], fitted["residuals"][label]
        posteriors.append(
            ClassPosterior(
                logsumexp(densities) - np.log(len(centres)),
                softmax(densities),
                means,
                filled(fitted, row, softmax(densities) @ means),
                (stretches * (np.diag(factors @ left @ factors.T) + residuals))[missing].sum(),
                stretches @ (np.diag(factors @ factors.T) + residuals),
                left,
            )
        )
    return posteriors


def class_shares(posteriors, priors, row):
    sharpness = min(1, 2 / np.sqrt(max(np.count_nonzero(~np.isnan(row)), 1)))
    return softmax(sharpness * np.array([p.log_likelihood for p in posteriors]) + np.log(priors))


def draws(fitted, priors, row, count, left_out=-1):
    posteriors, missing = condition(fitted, row, left_out), np.isnan(row)
    shares, rank = class_shares(posteriors, priors, row), fitted["centres"].shape[1]
    weights = np.concatenate([share * p.weights for share, p in zip(shares, posteriors, strict=True)])
    components = [(label, mean) for label, p in enumerate(posteriors) for mean in p.component_means]
    chosen = np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count)
    completions = []
    for component, normals in zip(chosen, fitted["normals"], strict=False):
        label, mean = components[component]
        root = np.linalg.cholesky(fitted["width"] * posteriors[label].factor_covariance)
        noise = (
            fitted["factors"][label] @ root @ normals[:rank]
            + np.sqrt(fitted["residuals"][label]) * normals[rank:]
        )
        completions.append(filled(fitted, row, mean + noise[missing]))
    return np.array(completions)


def pair_scores(svm, row):
    """Of an SVC with decision_function_shape="ovo": positive for the first class of each pair."""
    return np.ravel(svm.decision_function([row])) * (-1 if len(svm.classes_) == 2 else 1)


def margins(scores, n_classes):
    table = np.full((n_classes, n_classes), np.inf)
    for score, (i, j) in zip(scores, combinations(range(n_classes), 2), strict=True):
        table[i, j], table[j, i] = score, -score
    return table.min(axis=1)


def classify(svm, fitted, priors, row, left_out=-1):
    """The effective pairwise scores and the probabilities of a row with some features present."""
    n_classes, n_present = len(priors), np.count_nonzero(~np.isnan(row))
    posteriors = condition(fitted, row, left_out)
    shares = class_shares(posteriors, priors, row)

    leaders = np.argsort(-shares)[:2]
    weights = np.maximum(shares[leaders] - 0.03 * shares.max(), 0)
    biases = svm.intercept_ * (-1 if n_classes == 2 else 1)
    scores = 0
    for label, weight in zip(leaders, weights / weights.sum(), strict=True):
        shrinkage = np.exp(-0.5 * svm.gamma * posteriors[label].holes_variance) if svm.kernel == "rbf" else 1
        scores += weight * (shrinkage * (pair_scores(svm, posteriors[label].completion) - biases) + biases)

    own_classes = np.repeat(np.arange(n_classes), svm.n_support_)
    own_margins = [
        margins(pair_scores(svm, s), n_classes)[c]
        for s, c in zip(svm.support_vectors_, own_classes, strict=True)
    ]
    hinge = np.clip(1 - np.array(own_margins), 0, 3).mean()
    unknown = (
        shares @ [p.holes_variance for p in posteriors] / (shares @ [p.whole_variance for p in posteriors])
    )
    vote_share = unknown / (unknown + 0.01)
    slope = 0.68 * np.exp(-0.45 * hinge) * (unknown + 0.01) ** -0.2
    trust = vote_share * (2.3 if n_classes == 2 else 3.6) * n_present**-0.62
    evidence = (trust * np.array([p.log_likelihood for p in posteriors]) + unknown * np.log(priors)) / slope
    logits = margins(scores, n_classes) + evidence

    first, second = np.triu_indices(n_classes, 1)
    leads = (logits[first] - logits[second]) / 2
    scores = (1 - vote_share) * (scores + (evidence[first] - evidence[second]) / 2) + vote_share * leads
    losing = ((first == logits.argmax()) & (scores <= 0)) | ((second == logits.argmax()) & (scores >= 0))
    scores = np.where(losing, leads, scores)
    default_slope = (1.5 if n_classes == 2 else 3.5) * np.exp(-0.8 * hinge)
    return scores, vote_share * softmax(slope * logits) + (1 - vote_share) * softmax(
        default_slope * margins(scores, n_classes)
    )
