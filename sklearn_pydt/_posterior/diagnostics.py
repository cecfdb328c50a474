"""Whether chains agree, and how many independent draws they are worth (Vehtari et al., 2021)."""

import math

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from .._jit import Array

PARAMETERS = ("theta", "alpha", "c", "noise")
FEWEST_DRAWS = 4  # of each chain, so that each of its halves has a variance


def diagnose(traces: dict[str, Array], n_models: int) -> dict[str, Array]:
    """Summarise the second halves of (chains, sweeps) traces, whose rows come model by model.

    Only the chains of one model can be expected to agree, so the worst model counts.
    """
    rows = []
    for name in PARAMETERS:
        by_model = list(map(second_halves, np.array_split(traces[name], n_models)))
        quantiles = np.quantile(np.concatenate(by_model, axis=None), [0.5, 0.05, 0.95])
        worst = np.fmax.reduce([r_hat(x) for x in by_model])
        rows.append([*quantiles, worst, np.fmin.reduce([bulk_ess(x) for x in by_model])])
    columns = dict(zip(("median", "low", "high", "r_hat", "ess"), np.transpose(rows), strict=True))
    return {"parameter": np.array(PARAMETERS, object)} | columns


def worst_r_hat(traces: dict[str, Array], n_models: int) -> float:
    """Return the highest R-hat of the parameters that have one, or else NaN."""
    return float(np.fmax.reduce(diagnose(traces, n_models)["r_hat"]))


def second_halves(traces: Array) -> Array:
    """Return equally many last draws of chains that NaN pads: half of the shortest one."""
    chains = [trace[~np.isnan(trace)] for trace in traces]
    n = math.ceil(min(map(len, chains)) / 2)
    return np.array([chain[-n:] for chain in chains])


def r_hat(draws: Array) -> float:
    """Return the rank-normalised split R-hat of (chains, draws), or NaN if they are few or fixed.

    That is the greater of two: for the draws, and for their distances from the median.
    """
    if not _can_diagnose(draws):
        return math.nan
    halves, ratios = _split(draws), []
    for scores in map(_normal_scores, (halves, np.abs(halves - np.median(halves)))):
        within, between = scores.var(axis=1, ddof=1).mean(), scores.mean(axis=1).var(ddof=1)
        ratios.append(1 - 1 / halves.shape[1] + between / (within + 1e-300))
    return math.sqrt(max(ratios))


def bulk_ess(draws: Array) -> float:
    """Return the bulk effective sample size of (chains, draws), or NaN if they are few or fixed."""
    if not _can_diagnose(draws):
        return math.nan
    scores = _normal_scores(_split(draws))
    n, means = scores.shape[1], scores.mean(axis=1)
    spectra = np.abs(np.fft.rfft(scores - means[:, None], 2 * n)) ** 2
    covariances = np.fft.irfft(spectra.mean(axis=0))[:n] / n
    within, total = covariances[0] * n / (n - 1), covariances[0] + means.var(ddof=1)
    correlations = np.r_[1.0, 1 - (within - covariances[1:]) / total]
    # Geyer's (1992) initial monotone sequence: the sums of pairs, while they stay positive.
    pairs = correlations[: n - n % 2].reshape(-1, 2).sum(axis=1)
    time = 2 * np.minimum.accumulate(pairs).clip(0).sum() - 1
    return float(scores.size / max(time, 1 / math.log10(scores.size)))


def _can_diagnose(draws: Array) -> bool:
    return draws.shape[1] >= FEWEST_DRAWS and bool(np.ptp(draws) > 0)


def _split(draws: Array) -> Array:
    n = draws.shape[1] // 2
    return np.vstack([draws[:, :n], draws[:, -n:]])


def _normal_scores(draws: Array) -> Array:
    """Replace the draws by Blom's normal scores of their ranks among all the chains."""
    return ndtri((rankdata(draws).reshape(draws.shape) - 3 / 8) / (draws.size + 1 / 4))
