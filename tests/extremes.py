"""Fit seeded tables with extreme cells, and answer. `test_jit` runs this with bounds checks."""

import warnings

import numpy as np
import pandas as pd

from sklearn_pydt import PYDTClustering, PYDTDensity, PYDTOutlierDetector

EXTREMES = [-3.4028235e38, 3.4028235e38, 1e-320, 1e15, -9999.0, 1e45, -1e200, 1.7e308, 2.0**63]


def table(rng, n):
    x = rng.normal(size=n)
    frame = pd.DataFrame(
        {
            "number": x,
            "rounded": (3 * x).round(),
            "amount": rng.lognormal(0, rng.choice([1, 30]), n) * (rng.random(n) < 0.6),
            "constant": 1.0,
        }
    )
    for name in rng.choice(frame.columns, rng.integers(1, 3)):
        frame.loc[rng.random(n) < rng.choice([0.03, 0.2, 0.7]), name] = rng.choice(EXTREMES)
    frame["censored"] = [
        f"<{rng.choice(EXTREMES[:5])}" if v < -1.5 else repr(v) for v in x.tolist()
    ]
    frame["text"], frame["flag"] = rng.choice(list("abc"), n), x > 0
    frame["ordered"] = pd.Categorical(rng.integers(3, size=n), ordered=True)
    return frame.astype({"flag": "boolean"}).mask(rng.random(frame.shape) < 0.1)


def answers(seed):
    rng = np.random.default_rng(seed)
    frame, new = table(rng, 50), table(rng, 8)
    model = [PYDTDensity, PYDTClustering, PYDTOutlierDetector][seed % 3](
        warp=rng.choice(["auto", None]),
        covariance_type=str(rng.choice(["auto", "auto", "diag", "spherical"])),
        algorithm=str(rng.choice(["mcmc", "mcmc", "em"])),
        max_iter=6,
        n_init=2,
        random_state=seed,
    )
    try:
        model.fit(frame, sample_weight=10.0 ** rng.uniform(-30, 30, 50) if seed % 4 == 0 else None)
    except ValueError as error:
        assert str(error).startswith("Column '"), error
        return []
    if isinstance(model, PYDTOutlierDetector):
        return [model.training_scores_, model.cell_scores(new[:2])]
    found = [model.score_samples(frame), model.score_samples(new), model.probabilities(new, "text")]
    filled = [model.impute(new, method=method, random_state=0) for method in ("mean", "draw")]
    return found + [cells[:, :5].astype(float) for cells in (*filled, model.sample(20, 0))]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    n_fitted = 0
    for seed in range(36):
        found = answers(seed)
        assert all(np.isfinite(each).all() for each in found), seed
        n_fitted += bool(found)
    assert n_fitted > 15
