"""
Data drawn from the prior
=========================

Every row starts at the origin and moves by Brownian motion. It follows the path of earlier rows
until it diverges, and is observed at time 1. The result is clusters within clusters.

With ``theta = alpha = 0`` this is Neal's Dirichlet diffusion tree, which is binary. A positive
``theta`` lets a node have more children, and also delays divergence, so the clusters tighten. A
larger ``c`` makes the rows part sooner, which loosens them again. The upper draws are small enough
to show their trees.
"""

import matplotlib.pyplot as plt

from sklearn_pydt import make_pydt
from sklearn_pydt.plotting import plot_tree

settings = [(1, 0, 0), (1, 0.5, 0), (1, 1, 0), (3, 1.5, 0)]

fig, axes = plt.subplots(2, 4, figsize=(12, 6), layout="constrained")
for (top, bottom), (c, theta, alpha) in zip(axes.T, settings, strict=True):
    X, tree = make_pydt(50, 2, c=c, theta=theta, alpha=alpha, random_state=0)
    plot_tree(tree, X, ax=top)
    top.set_title(rf"$c = {c},\ \theta = {theta},\ \alpha = {alpha}$")
    X, _ = make_pydt(2000, 2, c=c, theta=theta, alpha=alpha, random_state=0)
    bottom.scatter(*X.T, s=3, linewidths=0)
axes[0, 0].set_ylabel("50 rows")
axes[1, 0].set_ylabel("2,000 rows")
plt.show()
