"""Held-out density on large frames, beside an ensemble of small autoregressive networks."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from business import FRAMES
from measure import Figures, compare
from scipy.special import logsumexp, ndtri

from sklearn_pydt import PYDTDensity

N_NETWORKS, N_HIDDEN, N_COMPONENTS = 4, 32, 6
BATCH, STEP, DECAY, PATIENCE, MOST_EPOCHS = 128, 0.004, 0.1, 8, 200
MOST_VALUES = 40  # of a numeric column that is taken as ordered levels


def prepared(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return halves of a frame of levels and normal scores, whose ties are broken at random.

    So neither method gains from the margins' spikes, and what is left is the dependence.
    """
    rng, table, n = np.random.default_rng(0), table.copy(), len(table) // 2
    is_known = np.ones(len(table), bool)
    for name, column in table.items():
        is_number = column.dtype.kind in "if"
        if is_number and column.nunique() > MOST_VALUES:
            ranks = np.lexsort((rng.random(len(table)), column)).argsort()
            table[name] = ndtri((ranks + 0.5) / len(table))
        else:
            table[name] = pd.Categorical(column, ordered=is_number)
            is_known &= column.isin(column[:n]).to_numpy()
    return table[:n], table[n:][is_known[n:]]


class Encoded(NamedTuple):
    """A frame as a network's inputs."""

    inputs: np.ndarray  # numbers, indicators of levels, and the ranks of ordered ones
    owner: np.ndarray  # the column of each input
    targets: np.ndarray  # numbers, and the codes of levels
    n_levels: list[int]  # 0 for a number

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Encoded":
        parts, targets, n_levels = [], [], []
        for _, column in table.items():
            n = len(column.cat.categories) if column.dtype == "category" else 0
            cells = (column.cat.codes if n else column).to_numpy()
            ranks = (cells - cells.mean()) / (cells.std() or 1)
            parts.append(
                np.c_[np.eye(n)[cells], ranks * column.cat.ordered] if n else cells[:, None]
            )
            targets.append(cells)
            n_levels.append(n)
        owner = np.repeat(range(len(parts)), [part.shape[1] for part in parts])
        return cls(np.hstack(parts), owner, np.column_stack(targets), n_levels)


def network_scores(data: Encoded, n_train: int, rng: np.random.Generator) -> np.ndarray:
    """Fit one network to the first rows, with early stopping, and return the others' scores.

    Each column has a hidden layer and a linear term on the columns before it in a random order. A
    number gets a mixture of Gaussians, and a level a softmax.
    """
    import autograd.numpy as anp  # the extra "networks"
    from autograd import grad
    from autograd.scipy.special import logsumexp as total

    place, n_inputs = rng.permutation(len(data.n_levels)), len(data.owner)
    masks = [(place[data.owner] < own)[:, None] for own in place]
    weights = []
    for n in data.n_levels:
        size = n or 3 * N_COMPONENTS
        weights += [rng.normal(0, 0.2, (n_inputs, N_HIDDEN)), rng.normal(0, 0.1, N_HIDDEN)]
        weights += [
            np.zeros((N_HIDDEN, size)),
            np.zeros((n_inputs, size)),
            rng.normal(0, 0.5, size),
        ]

    def scores(weights: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
        found, inputs = 0.0, data.inputs[rows]
        for j, (n, mask, y) in enumerate(
            zip(data.n_levels, masks, data.targets[rows].T, strict=True)
        ):
            first, offset, second, linear, bias = weights[5 * j : 5 * j + 5]
            seen = inputs * mask.T
            out = anp.dot(anp.tanh(anp.dot(seen, first) + offset), second)
            out = out + anp.dot(seen, linear) + bias
            if n:
                found = found + anp.sum(out * np.eye(n)[y.astype(int)], 1) - total(out, 1)
            else:
                logits, means, logs = anp.split(out, 3, axis=1)
                terms = logits - logs - ((y[:, None] - means) / anp.exp(logs)) ** 2 / 2
                found = found + total(terms, 1) - total(logits, 1) - np.log(2 * np.pi) / 2
        return found

    gradient = grad(lambda weights, rows: -anp.mean(scores(weights, rows)))
    checked, used = np.split(rng.permutation(n_train), [n_train // 8])
    moments = [np.zeros((2, *each.shape)) for each in weights]
    best, most, n_steps, n_worse, step = weights, -np.inf, 0, 0, STEP
    for _ in range(MOST_EPOCHS):
        for rows in np.array_split(rng.permutation(used), len(used) // BATCH):
            n_steps, slopes = n_steps + 1, gradient(weights, rows)
            rate = step * np.sqrt(1 - 0.99**n_steps) / (1 - 0.9**n_steps)
            for own, slope in zip(moments, slopes, strict=True):  # Adam, with weight decay
                own[:] = 0.9 * own[0] + 0.1 * slope, 0.99 * own[1] + 0.01 * slope**2
            weights = [
                (1 - step * DECAY) * each - rate * mean / (np.sqrt(square) + 1e-8)
                for each, (mean, square) in zip(weights, moments, strict=True)
            ]
        if (score := scores(weights, checked).mean()) > most:
            best, most, n_worse = weights, score, 0
        elif (n_worse := n_worse + 1) == PATIENCE // 2:
            step /= 2
        elif n_worse == PATIENCE:
            break
    return scores(best, np.arange(n_train, len(data.inputs)))


def networks() -> None:
    """Held-out nats a row, with views, with one tree, and by the networks' mean density."""

    def ensemble(train: pd.DataFrame, test: pd.DataFrame) -> Figures:
        data, rng = Encoded.of(pd.concat([train, test])), np.random.default_rng(0)
        each = [network_scores(data, len(train), rng) for _ in range(N_NETWORKS)]
        return {"nats": logsumexp(each, 0, 1 / N_NETWORKS).mean()}

    methods = {
        name: lambda train, test, views=views: {
            "nats": PYDTDensity(views=views, random_state=0).fit(train).score(test)
        }
        for name, views in {"PYDT": "auto", "one tree": None}.items()
    }
    cases = [(name, prepared(load())) for name, load in FRAMES.items()]
    compare("Networks", methods | {"networks": ensemble}, cases)
