"""The completer and the three rules for one row, in plain NumPy and SciPy, with full covariance matrices."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_t, norm

from rtbe.completion.measures import INTERACTION, Weights
from rtbe.completion.mixture import FREEDOM, LEAST_ODDS
from rtbe.completion.warp import AT_MOST_ONE_HOT, DISCRETE, IN_BLOCK, ONE_HOT

LITTLE = 0.02  # the unknown share at which all else that is known has half its say
TRUSTED = 0.99  # above this trust, the source settles its own tied vote
TIED = 1.0001  # of components whose distances are within this ratio, the first is the nearest
SURE = 3  # the log odds past which a draw's margin adds nothing to the variance


class ClassPosterior(NamedTuple):
    log_likelihood: float
    weights: np.ndarray  # of its components
    component_means: np.ndarray  # of the holes, warped
    factor_covariance: np.ndarray
    score_variance: float
    whole_score_variance: float  # with nothing present
    steepness: float


class Posterior(NamedTuple):
    classes: list
    log_likelihoods: np.ndarray  # tempered
    shares: np.ndarray
    variance: float
    unknown: float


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


def factor_covariance(fitted, label, present):
    """What those features leave open of the factors."""
    factors, noise = fitted["factors"][label][present], fitted["noise"][label][present]
    left = factors.T @ np.linalg.solve(factors @ factors.T + np.diag(noise), factors)
    return np.eye(factors.shape[1]) - left


def score_variance(fitted, label, present):
    """What the holes add to the variance that would seem to be left with none."""
    axes, everything = fitted["score_axes"][label], np.ones(len(present), bool)
    added = factor_covariance(fitted, label, present) - factor_covariance(fitted, label, everything)
    return np.trace(axes @ added @ axes.T) + fitted["score_residuals"][label][~present].sum()


def condition_class(fitted, label, row, is_known):
    present, own = ~np.isnan(row), np.repeat(np.arange(len(fitted["counts"])), fitted["counts"]) == label
    seen, factors = warp(fitted, row[present], np.flatnonzero(present)), fitted["factors"][label]
    centres = fitted["means"][label] + fitted["centres"][own] @ factors.T
    covariance = factors @ factors.T + np.diag(fitted["noise"][label])
    of_present = covariance[np.ix_(present, present)]
    densities = np.zeros(len(centres))
    if len(seen):
        student = multivariate_t(seen, fitted["width"] * of_present, df=FREEDOM + len(seen) % 2)
        densities = np.atleast_1d(student.logpdf(centres[:, present]))
    if is_known and len(centres) > 1:
        power = (FREEDOM + len(seen) + 1) // 2
        densities[np.argmax(densities >= densities.max() - power * np.log(TIED))] = -np.inf
    densities += np.log(fitted["masses"][own])
    regression = np.linalg.solve(of_present, covariance[np.ix_(present, ~present)])
    return ClassPosterior(
        logsumexp(densities),
        softmax(densities),
        centres[:, ~present] + (seen - centres[:, present]) @ regression,
        factor_covariance(fitted, label, present),
        score_variance(fitted, label, present),
        score_variance(fitted, label, np.zeros_like(present)),
        softmax(densities) @ fitted["steepness"][own],
    )


def condition(fitted, priors, row, is_known=False):
    """A row that `is_known` is judged without each class's nearest component."""
    classes = [condition_class(fitted, label, row, is_known) for label in range(len(priors))]
    n_columns = np.count_nonzero(~np.isnan(row) & (fitted["kinds"] != IN_BLOCK))
    power = fitted["sharpness"] / (n_columns + fitted["sharpness"] / 2)
    log_likelihoods = power * np.array([own.log_likelihood for own in classes])
    shares = softmax(log_likelihoods + np.log(priors))
    variances, wholes, steepness = np.transpose([own[-3:] for own in classes])
    unknown = shares @ variances / (shares @ wholes) if wholes.any() else np.isnan(row).mean()
    return Posterior(classes, log_likelihoods, shares, shares @ (variances * steepness), unknown)


def mean(fitted, posterior, row):
    completions = [filled(fitted, row, own.weights @ own.component_means) for own in posterior.classes]
    weights = np.maximum(posterior.shares - LEAST_ODDS * posterior.shares.max(), 0)
    return np.average(completions, axis=0, weights=weights)


def typed(fitted, row, means, warped, normals):
    """A draw of warped values for the holes, as numbers, knots and categories."""
    missing, kinds, knots = np.flatnonzero(np.isnan(row)), fitted["kinds"], fitted["knots"]
    row = filled(fitted, row, warped)
    for value, f in zip(warped, missing, strict=True):
        if kinds[f] == DISCRETE:
            row[f] = knots[f, np.searchsorted(fitted["cuts"][f], value)]
        elif kinds[f] in (ONE_HOT, AT_MOST_ONE_HOT):
            block = np.arange(f, f + 1 + np.argmax(np.append(kinds[f + 1 :], -1) != IN_BLOCK))
            off, on = fitted["warped_knots"][block][:, [0, -1]].T
            chances = np.maximum((means[np.isin(missing, block)] - off) / (on - off), 1e-9)
            chances /= chances.sum() if kinds[f] == ONE_HOT else max(chances.sum(), 1)
            chosen = f + np.searchsorted(np.cumsum(chances), norm.cdf(normals[f]))
            row[block] = np.where(block == chosen, knots[block, -1], knots[block, 0])
    return row


def draws(fitted, posterior, row, count):
    classes, missing, rank = posterior.classes, np.isnan(row), fitted["centres"].shape[1]
    weights = np.concatenate(
        [share * own.weights for share, own in zip(posterior.shares, classes, strict=True)]
    )
    components = [(label, centre) for label, own in enumerate(classes) for centre in own.component_means]
    chosen = np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count)
    completions = []
    for component, normals in zip(chosen, fitted["normals"], strict=False):
        label, centre = components[component]
        root = np.linalg.cholesky(fitted["width"] * classes[label].factor_covariance)
        noise = fitted["factors"][label] @ root @ normals[:rank]
        noise += np.sqrt(fitted["residuals"][label]) * normals[rank:]
        completions.append(typed(fitted, row, centre, centre + noise[missing], normals[rank:]))
    return np.array(completions)


def distance(fitted, row):
    """The squared Mahalanobis distance from the nearest component, for a row within the knots."""
    present, found = ~np.isnan(row), []
    labels = np.repeat(np.arange(len(fitted["counts"])), fitted["counts"])
    for label, centre in zip(labels, fitted["centres"], strict=True):
        factors = fitted["factors"][label][present]
        gap = warp(fitted, row[present], np.flatnonzero(present)) - fitted["means"][label][present]
        gap -= factors @ centre
        found.append(
            gap @ np.linalg.solve(factors @ factors.T + np.diag(fitted["noise"][label][present]), gap)
        )
    return min(found)


def completions(fitted, posterior, row):
    """Those that the rule scores."""
    count = int(fitted["n_draws"])
    return draws(fitted, posterior, row, count) if count else [mean(fitted, posterior, row)]


def pair_scores(svm, row):
    """Of an SVC with decision_function_shape="ovo": positive for the first class of each pair."""
    return np.ravel(svm.decision_function([row])) * (-1 if len(svm.classes_) == 2 else 1)


def margins(scores, n_classes):
    table = np.full((n_classes, n_classes), np.inf)
    for score, (i, j) in zip(scores, combinations(range(n_classes), 2), strict=True):
        table[i, j], table[j, i] = score, -score
    return table.min(axis=1)


def classify(svm, fitted, row, *, votes=True, is_known=False):
    """The effective pairwise scores and the probabilities of a row with some features present."""
    n_classes, slope, weights = len(svm.classes_), fitted["slope"], Weights(*fitted["weights"][int(votes)])
    priors = fitted["shares"] * svm.class_weight_ / (fitted["shares"] @ svm.class_weight_)
    posterior = condition(fitted, priors, row, is_known)
    each = np.array([pair_scores(svm, completion) for completion in completions(fitted, posterior, row)])
    scores, variance, excess = each.mean(axis=0), posterior.variance, 0
    if fitted["n_draws"]:
        drawn, of_mean = np.array([margins(own, n_classes) for own in each]), margins(scores, n_classes)
        variance = drawn[:, of_mean.argmax()].clip(-SURE / slope, SURE / slope).var()
        excess = np.log(softmax(slope * drawn, axis=1).mean(axis=0)) / slope - of_mean
    scores = scores + posterior.unknown * fitted["drift"]

    trust = 1 / (1 + weights.spread * slope**2 * variance)
    weight = np.sqrt(trust) * (trust + (1 - trust) * weights.gain)
    vote = weights.vote / (1 + weights.fade * posterior.unknown)
    say = posterior.unknown**2 / (posterior.unknown**2 + LITTLE**2)
    evidence = say * (1 - trust) / slope * (vote * posterior.log_likelihoods + weights.prior * np.log(priors))
    evidence += weight * excess
    pooled = weight * margins(scores, n_classes) + evidence
    first, second = np.triu_indices(n_classes, 1)
    moved = weight * scores + (evidence[first] - evidence[second]) / 2
    if margins(scores, n_classes).max() > 0 or trust <= TRUSTED:  # the likeliest class wins its pairs
        is_lost = ((first == pooled.argmax()) & (moved <= 0)) | ((second == pooled.argmax()) & (moved > 0))
        moved = np.where(is_lost, (pooled[first] - pooled[second]) / 2, moved)
    return moved, softmax(slope * pooled - np.log(svm.class_weight_))


def regress(svm, fitted, row):
    """The value and its std."""
    posterior, weights = condition(fitted, [1], row), Weights(*fitted["weights"][1])
    scores = svm.predict(completions(fitted, posterior, row))
    variance = scores.var() if fitted["n_draws"] else posterior.variance
    value = scores.mean() + posterior.unknown * (fitted["drift"][0] + (weights.gain - 1) * scores.mean())
    return value, np.sqrt(weights.spread * variance + (value - scores.mean()) ** 2)


def inlier_score(svm, fitted, row):
    for repeated in fitted["repeated"]:
        if np.allclose(np.where(np.isnan(row), repeated, row), repeated, rtol=1e-6, atol=0):
            return svm.decision_function([repeated])[0]
    scores = svm.decision_function(completions(fitted, condition(fitted, [1], row), row))
    overlaps = INTERACTION * fitted["tried_masks"] @ (fitted["hole_weights"] * np.isnan(row))
    return scores.mean() - fitted["drops"] @ np.expm1(overlaps)
