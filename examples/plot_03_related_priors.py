"""
Three priors over hierarchies
=============================

The nested Chinese restaurant process splits its groups at a fixed set of levels, here 10, and a
split may have any number of parts. With the concentration c / (S - s) at level s of S, it tends to
the Dirichlet diffusion tree as S grows: splits then come at any time, and two ways at once.

Kingman's coalescent is built from the other end. Going back from the leaves, each pair of lineages
merges at the same rate, so most merges are recent and the last few take long.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_pydt import priors
from sklearn_pydt.plotting import plot_dendrogram

n_leaves, n_levels, c = 15, 10, 2.0
levels = np.arange(n_levels)
crp = priors.nested_crp(n_leaves, n_levels, concentration=c / (n_levels - levels), random_state=1)

fig, (left, middle, right) = plt.subplots(1, 3, figsize=(10, 3.8), layout="constrained")
plot_dendrogram(crp, scale="time", ax=left)
left.set_xticks(levels / n_levels, minor=True)
left.grid(axis="x", which="both", linestyle=":")
left.set_title("Nested CRP, 10 levels")

plot_dendrogram(priors.pydt(n_leaves, c=c, random_state=1), scale="time", ax=middle)
middle.set_title("Dirichlet diffusion tree")

plot_dendrogram(priors.coalescent(n_leaves, random_state=0), ax=right)
right.set(title="Kingman's coalescent", xlabel="age")
plt.show()
