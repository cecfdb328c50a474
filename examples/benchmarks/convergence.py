"""Long chains on rows drawn from the prior: do they agree, and do they find theta, alpha and c?"""

import time

import numpy as np
from scipy.stats import norm, rankdata

from sklearn_pydt import PYDTDensity, make_pydt

SETTING = {"max_iter": 10_000, "n_init": 4, "warp": None}
TRUTHS = [
    {"theta": 1.0, "alpha": 0.2, "c": 1.0},
    {"theta": 0.0, "alpha": 0.1, "c": 0.7},
    {"theta": 2.0, "alpha": 0.4, "c": 4.0},
]


def r_hat(chains: np.ndarray) -> float:
    """Return the split R-hat of (chains, sweeps) values, on their normal scores."""
    halves = norm.ppf((rankdata(chains) - 0.5) / chains.size).reshape(2 * len(chains), -1)
    return float(np.sqrt(1 + halves.mean(axis=1).var(ddof=1) / halves.var(axis=1).mean()))


def main() -> None:
    for seed, truth in enumerate(TRUTHS):
        X, _ = make_pydt(300, 8, random_state=seed, **truth)
        start = time.process_time()
        trace = PYDTDensity(random_state=0, **SETTING).fit(X).trace_
        print(f"Table {seed}: {time.process_time() - start:.0f} s")
        for name, values in trace.items():
            kept = values[:, SETTING["max_iter"] // 2 :]
            low, middle, high = np.quantile(kept, [0.05, 0.5, 0.95])
            found = f"{middle:.2f} ({low:.2f} to {high:.2f})"
            print(f"  {name:10} R-hat {r_hat(kept):.2f}  {found}  true {truth.get(name, '')}")


if __name__ == "__main__":
    main()
