"""The conditional strategy for one row, in plain NumPy and SciPy, with full covariance matrices."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_t, norm

from rtbe.strategies.conditional._conditional import HALF_VOTE
from rtbe.strategies.conditional.mixture import AT_MOST_ONE_HOT, DISCRETE, FREEDOM, IN_BLOCK, ONE_HOT


class ClassPosterior(NamedTuple):
    log_likelihood: float
    weights: np.ndarray  # of its components
    component_means: np.ndarray  # of the holes, warped
    completion: np.ndarray
    score_variance: float
    whole_score_variance: float  # with nothing present
    holes_variance: float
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
        before = stretches * (np.diag(factors @ factors.T) + residuals)
        after = stretches * (np.diag(factors @ left @ factors.T) + residuals)
        sensitivities = fitted["sensitivities"][label]
        score_variance, unconditioned = sensitivities[missing] @ np.c_[after, before][missing]
        posteriors.append(
            ClassPosterior(
                logsumexp(densities) - np.log(len(centres)),
                softmax(densities),
                means,
                filled(fitted, row, softmax(densities) @ means),
                score_variance,
                sensitivities @ before,
                before[missing].sum() * score_variance / unconditioned if unconditioned else 0,
                left,
            )
        )
    return posteriors


def tempered(fitted, posteriors, row):
    n_columns = np.count_nonzero(~np.isnan(row) & (fitted["kinds"] != IN_BLOCK))
    power = fitted["sharpness"] * min(1, 2 / np.sqrt(max(n_columns, 1)))
    return power * np.array([p.log_likelihood for p in posteriors])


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


def draws(fitted, priors, row, count, left_out=-1):
    posteriors, missing = condition(fitted, row, left_out), np.isnan(row)
    shares, rank = softmax(tempered(fitted, posteriors, row) + np.log(priors)), fitted["centres"].shape[1]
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
        completions.append(typed(fitted, row, mean, mean + noise[missing], normals[rank:]))
    return np.array(completions)


def pair_scores(svm, row):
    """Of an SVC with decision_function_shape="ovo": positive for the first class of each pair."""
    return np.ravel(svm.decision_function([row])) * (-1 if len(svm.classes_) == 2 else 1)


def margins(scores, n_classes):
    table = np.full((n_classes, n_classes), np.inf)
    for score, (i, j) in zip(scores, combinations(range(n_classes), 2), strict=True):
        table[i, j], table[j, i] = score, -score
    return table.min(axis=1)


def classify(svm, fitted, row, left_out=-1, *, votes=True, n_draws=0):
    """The effective pairwise scores and the probabilities of a row with some features present."""
    n_classes, slope = len(svm.classes_), fitted["slope"]
    gain, vote, prior, spread, shrinkage = fitted["weights"][int(votes)]
    priors = fitted["shares"] * svm.class_weight_ / (fitted["shares"] @ svm.class_weight_)
    posteriors = condition(fitted, row, left_out)
    likelihoods = tempered(fitted, posteriors, row)
    shares = softmax(likelihoods + np.log(priors))
    variance = shares @ [p.score_variance for p in posteriors]
    unknown = variance / (shares @ [p.whole_score_variance for p in posteriors])

    if n_draws:
        drawn = [pair_scores(svm, completion) for completion in draws(fitted, priors, row, n_draws)]
        scores = np.mean(drawn, axis=0)
        averaged = np.log(np.mean([softmax(slope * margins(s, n_classes)) for s in drawn], axis=0)) / slope
    else:
        weights = np.maximum(shares - 0.02 * shares.max(), 0)
        completions = np.array([p.completion for p in posteriors])
        mean = np.average(completions, axis=0, weights=weights)
        distance = np.average(np.square(completions - mean).sum(axis=1), weights=weights)
        distance += shares @ [p.holes_variance for p in posteriors]
        kept = 1 - shrinkage * (1 - np.exp(-svm.gamma * distance)) if svm.kernel == "rbf" else 1
        biases = svm.intercept_ * (-1 if n_classes == 2 else 1)
        scores = kept * (pair_scores(svm, mean) - biases) + biases
        averaged = margins(scores, n_classes)

    say = unknown**2 / (unknown**2 + HALF_VOTE**2)
    blurred = slope * gain**say / np.sqrt(1 + spread * slope**2 * variance)
    logits = averaged + (say * vote * likelihoods + unknown**3 * prior * np.log(priors)) / blurred
    evidence = logits - margins(scores, n_classes)

    first, second = np.triu_indices(n_classes, 1)
    is_decided = say > 0.5 or margins(scores, n_classes).max() > 0
    leads = (logits[first] - logits[second]) / 2
    scores = (1 - say) * (scores + (evidence[first] - evidence[second]) / 2) + say * leads
    losing = ((first == logits.argmax()) & (scores <= 0)) | ((second == logits.argmax()) & (scores >= 0))
    scores = np.where(losing & is_decided, leads, scores)
    both = softmax(
        blurred * np.array([logits, margins(scores, n_classes)]) - np.log(svm.class_weight_), axis=1
    )
    probabilities, posterior = [say, 1 - say] @ both, softmax(likelihoods + np.log(fitted["shares"]))
    top = probabilities.argmax()
    most = 1 - min(unknown**3 * (1 - posterior[top]), 0.5)
    if probabilities[top] > most:
        probabilities += (
            (probabilities[top] - most) / (probabilities[top] - posterior[top]) * (posterior - probabilities)
        )
    return scores, probabilities


def regress(svm, fitted, row):
    """The value and std of an RBF SVR by its gradient, for which this takes central differences."""
    (posterior,), missing = condition(fitted, row), np.isnan(row)
    shrinkage, spread = fitted["weights"]
    score = svm.predict([posterior.completion])[0]
    lost = shrinkage * (1 - np.exp(-svm.gamma * posterior.holes_variance))
    steps = 1e-5 * np.eye(len(row))[missing]
    gradient = (svm.predict(posterior.completion + steps) - svm.predict(posterior.completion - steps)) / 2e-5
    gradient *= np.sqrt(fitted["stretches"][0, missing])
    factors, residuals = fitted["factors"][0, missing], fitted["residuals"][0, missing]
    variance = gradient @ (factors @ posterior.factor_covariance @ factors.T + np.diag(residuals)) @ gradient
    return score - lost * (score - svm.intercept_[0]), np.sqrt(
        spread * (variance + posterior.score_variance) / 2
    )
