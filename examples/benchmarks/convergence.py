"""Rows drawn from the prior: when do the chains agree, and do they find theta, alpha and c?"""

import time

import pandas as pd

from sklearn_pydt import PYDTDensity, make_pydt

TRUTHS = [
    {"theta": 1.0, "alpha": 0.2, "c": 1.0},
    {"theta": 0.0, "alpha": 0.1, "c": 0.7},
    {"theta": 2.0, "alpha": 0.4, "c": 4.0},
]


def main() -> None:
    for seed, truth in enumerate(TRUTHS):
        X, _ = make_pydt(300, 8, random_state=seed, **truth)
        start = time.process_time()
        model = PYDTDensity(target_r_hat=1.05, random_state=0).fit(X)
        print(f"Table {seed}: {model.n_iter_} sweeps, {time.process_time() - start:.0f} s")
        table = pd.DataFrame(model.diagnostics()).set_index("parameter")
        print(table.assign(true=pd.Series(truth)).round(2))


if __name__ == "__main__":
    main()
