"""
What theta and alpha do to a tree
=================================

The concentration ``theta`` sets how readily a row opens a new branch at a node. At ``alpha = 0``,
raising it leads from a deep binary hierarchy to a nearly flat one, in which most rows hang from a
single node. It also slows divergence, by the factor ``gamma(2 + theta)`` on a row's own edge, so
``c`` is raised by that factor here to keep the nodes in view.
"""

import math

import matplotlib.pyplot as plt
import numpy as np

from sklearn_pydt import priors
from sklearn_pydt.plotting import plot_dendrogram

fig, axes = plt.subplots(1, 4, figsize=(10, 4), layout="constrained")
for ax, theta in zip(axes, [0, 1, 5, 50], strict=True):
    tree = priors.pydt(30, theta=theta, c=math.gamma(2 + theta), random_state=1)
    plot_dendrogram(tree, scale="time", ax=ax)
    ax.set_title(rf"$\theta = {theta}$")

# %%
# Balance
# -------
# With ``theta = -2 * alpha`` every tree is binary, and the discount ``alpha`` sets its balance.
# Colless's and Rogers's indices are 0 for a perfectly balanced tree and 1 for a comb, and both rise
# with ``alpha``. The bands hold the middle 80% of 100 draws, each with 100 leaves.

rng = np.random.default_rng(0)
alphas = [-3, -2, -1.5, -1, -0.5, 0, 0.25, 0.5, 0.7, 0.85, 0.95]
draws = [
    [priors.pydt(100, theta=-2 * alpha, alpha=alpha, random_state=rng) for _ in range(100)]
    for alpha in alphas
]
indices = {
    "Colless's I": [[tree.colless() for tree in trees] for trees in draws],
    "Rogers's J": [[tree.rogers() for tree in trees] for trees in draws],
}

fig, ax = plt.subplots(figsize=(6, 4), layout="constrained")
for name, values in indices.items():
    low, median, high = np.percentile(values, [10, 50, 90], axis=1)
    ax.plot(alphas, median, "o-", label=name)
    ax.fill_between(alphas, low, high, alpha=0.2)
ax.set(xlabel=r"$\alpha$", ylabel="imbalance", ylim=(0, 1.02))
ax.legend()
plt.show()
