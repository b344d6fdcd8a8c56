"""A slow, obvious twin of the tracker, for numeric sensors that are all healthy.

It keeps every row, and filters in the textbook covariance form, where the compiled code keeps running sums
and solves for the holes alone.
"""

import numpy as np

HORIZONS = [1, 4, 16, 64, 256]


def filter_step(F, Q, mean, covariance, row):
    """Condition (the last row, this row) on what this row has. Returns both means, and this covariance."""
    n = len(row)
    means = np.r_[mean, F @ mean]
    joint = np.block([[covariance, covariance @ F.T], [F @ covariance, F @ covariance @ F.T + Q]])
    seen = n + np.flatnonzero(~np.isnan(row))
    gain = np.linalg.solve(joint[np.ix_(seen, seen)], joint[seen]).T
    means = means + gain @ (row[seen - n] - means[seen])
    holes = np.isnan(row)
    return means[:n], means[n:], (joint - gain @ joint[seen])[n:, n:] * np.outer(holes, holes)


def fit(Z, weights, inflation):
    """F, Q and the ridge's inflation, from rows of (a row less its levels, the change to the next)."""
    n, arrived, Z = Z.shape[1] // 2, ~np.isnan(Z), np.nan_to_num(Z)
    counts, squares = weights @ arrived, weights @ Z**2
    prior = np.exp(-counts)
    variances = squares / (counts + prior)
    variances[n:] += (prior / (counts + prior))[n:] * variances[:n]
    matched = (weights * Z.T**2) @ arrived + variances[:, np.newaxis]
    correlations = (weights * Z.T) @ Z / np.sqrt(matched * matched.T)
    inflation = max(1, inflation / 1.25)
    while True:
        ridge = inflation * n / 4 / (counts + 1)
        np.fill_diagonal(correlations, 1 + ridge)
        if np.linalg.eigvalsh(correlations - np.diag(ridge / 2))[0] > 0:
            break
        inflation *= 2
    S = correlations * np.sqrt(np.outer(variances, variances))
    slopes = np.linalg.solve(S[:n, :n], S[:n, n:]).T
    return np.eye(n) + slopes, S[n:, n:] - slopes @ S[:n, n:], inflation


def settle(sums):
    """For each horizon and sensor, the three fills' weights, their blend's excess, and the usual variance."""
    settled, shorter = [], np.array([1 / 3, 1 / 3, 1 / 3, 1, 0])
    for *errors, squared, expected, count in sums.transpose(0, 2, 1):
        with np.errstate(invalid="ignore"):
            shares = np.nan_to_num(np.min(errors, axis=0) / errors, nan=1) ** 8
            own = np.c_[(shares / shares.sum(axis=0)).T, np.nan_to_num(squared / expected, nan=1)]
            own = np.c_[own, np.nan_to_num(expected / count)]
        trust = (count / (count + 8))[:, np.newaxis]
        settled.append(shorter := trust * own + (1 - trust) * shorter)
    return np.array(settled)


def follow(X, steps, memory):
    """The mean and variance of every hole. The first 32 rows must be complete."""
    n = X.shape[1]
    level, last, recent, mean = X[0].copy(), X[0].copy(), X[0].copy(), X[0].copy()
    F, Q, inflation, covariance = np.eye(n), 1e-60 * np.eye(n), 1, np.zeros((n, n))
    Z, weights, n_whole, seen, age = [], np.empty(0), 0, np.ones(n), np.zeros(n)
    trials = {(h, j): (0, 0, 0, X[0, j], X[0, j]) for h in range(len(HORIZONS)) for j in range(n)}
    sums = np.zeros((len(HORIZONS), n, 6))
    settled, out = settle(sums), np.full((2, *X.shape), np.nan)
    for t in range(1, len(X)):
        row, arrived, age = X[t], ~np.isnan(X[t]), age + steps[t]
        mean = mean - level
        for _ in range(0 if arrived.all() else int(steps[t]) - 1):
            _, mean, covariance = filter_step(F, Q, mean, covariance, np.full(n, np.nan))
        was_unsure = np.diag(covariance)
        before, mean, covariance = filter_step(F, Q, mean, covariance, row - level)
        for j in np.flatnonzero(~arrived):
            position = np.log(age[j] / 0.6) / np.log(4) if age[j] > 1 else 0
            *blend, excess, usual = [
                np.interp(position, range(len(HORIZONS)), part) for part in settled[:, j].T
            ]
            variance = excess * covariance[j, j] + max(1 - excess, 0) * max(covariance[j, j] - usual, 0)
            out[:, t, j] = np.dot(blend, [mean[j] + level[j], last[j], recent[j]]), variance

        precision = np.linalg.inv(Q)
        leak = (precision**2 / np.outer(np.diag(precision), np.diag(precision)))[~arrived].sum(axis=0)
        for i in np.flatnonzero(was_unsure):
            pull = F[:, i] @ precision
            leak += pull**2 / np.diag(precision) / (1 / was_unsure[i] + pull @ F[:, i])
        limit = 10 * np.nanstd(X[: t + 1], axis=0)
        for (h, j), (length, error, variance, its_last, its_recent) in list(trials.items()):
            alone, length = np.arange(n) == j, length + steps[t]
            _, guess, spread = filter_step(
                F, Q, before + error * alone, np.diag(variance * alone), np.where(alone, np.nan, mean)
            )
            errors = np.clip(
                [guess[j] - mean[j], its_last - row[j], its_recent - row[j]], -limit[j], limit[j]
            )
            trials[h, j] = length, errors[0], min(spread[j, j], limit[j] ** 2), its_last, its_recent
            if arrived[j] and leak[j] < 0.25 and HORIZONS[h] / 4 < length <= HORIZONS[h]:
                squared = (settled[h, j, :3] @ errors) ** 2
                sums[h, j] += *abs(errors), squared, max(trials[h, j][2], squared / 400), 1
            if length >= HORIZONS[h]:
                del trials[h, j]

        Z.append(np.r_[X[t - 1] - level, row - X[t - 1] if steps[t] == 1 else np.full(n, np.nan)])
        weight = max(1 - n_whole / (20 * n), 0.1) ** 2 if np.isnan(Z[-1]).any() else 1
        mean, weights, seen = mean + level, np.r_[weights, weight], seen + arrived
        for j in np.flatnonzero(arrived):
            level[j] += (row[j] - level[j]) / min(seen[j], memory / 4)
            recent[j] += (row[j] - recent[j]) * min(max(1 / seen[j], age[j] / 8), 1)
            last[j], age[j] = row[j], 0
            for h in range(len(HORIZONS)):
                trials.setdefault((h, j), (0, 0, 0, last[j], recent[j]))
        if (t + 1) % (4 if t < 32 else 32) == 0:
            (F, Q, inflation), settled = fit(np.array(Z), weights, inflation), settle(sums)
            if t >= 31:
                weights, sums = weights * np.exp(-32 / memory), sums * np.exp(-32 / memory)
            n_whole = weights @ ~np.isnan(Z).any(axis=1)
    return out
