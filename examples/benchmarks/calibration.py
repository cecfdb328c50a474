"""Simulation-based calibration (Talts et al., 2018): is the posterior of theta, alpha and c right?

Each table is drawn with parameters from their priors. The rank of a true value among the
posterior's draws is then uniform.
"""

import argparse
import math

import matplotlib.pyplot as plt
import numpy as np
from joblib import Parallel, delayed
from scipy import stats
from scipy.special import expit

from sklearn_pydt import PYDTDensity, make_pydt

N_ROWS, N_COLUMNS = 50, 4
N_SWEEPS, N_DRAWS, N_BINS = 1600, 39, 8  # the draws are 30 sweeps apart, and so nearly independent
SYMBOLS = {"theta": "θ", "alpha": "\N{GREEK SMALL LETTER ALPHA}", "c": "c"}


def ranks(seed: int) -> list[int]:
    rng = np.random.default_rng(seed)
    alpha = expit(rng.normal(-1.5, 1))
    theta = rng.lognormal() - 2 * alpha
    c = rng.lognormal() * math.gamma(2 + theta) / math.gamma(1 - alpha)
    X, _ = make_pydt(N_ROWS, N_COLUMNS, theta=theta, alpha=alpha, c=c, random_state=rng)
    X += rng.normal(0, math.sqrt(rng.lognormal(-4, 3)), X.shape)
    model = PYDTDensity(max_iter=N_SWEEPS, n_init=1, n_trees=1, warp=None, random_state=seed)
    trace, truth = model.fit(X).trace_, {"theta": theta, "alpha": alpha, "c": c}
    return [int((trace[name][0, ::-30][:N_DRAWS] < truth[name]).sum()) for name in SYMBOLS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=400)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--picture", default="calibration.png")
    options = parser.parse_args()
    found = np.array(Parallel(options.jobs)(map(delayed(ranks), range(options.tables))))

    figure, axes = plt.subplots(1, 3, figsize=(8, 2.4), sharey=True, layout="constrained")
    band = stats.binom.interval(0.99, options.tables, 1 / N_BINS)
    for ax, (name, symbol), own in zip(axes, SYMBOLS.items(), found.T, strict=True):
        ax.axhspan(*band, color="0.88", zorder=0)
        counts = ax.hist(own, N_BINS, range=(0, N_DRAWS + 1), rwidth=0.8)[0]
        ax.set_xlabel(f"rank of the true {symbol}")
        inside = np.mean((own >= 2) & (own <= N_DRAWS - 2))
        print(f"{name:6} inside 90%: {inside:.3f}  uniform: p = {stats.chisquare(counts)[1]:.2f}")
    axes[0].set_ylabel("tables")
    figure.savefig(options.picture, dpi=110)


if __name__ == "__main__":
    main()
