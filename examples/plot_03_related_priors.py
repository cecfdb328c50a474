"""
Five priors over hierarchies
============================

The nested Chinese restaurant process splits its groups at a fixed set of levels, here 10, and a
split may have any number of parts. With the concentration c / (S - s) at level s of S, it tends to
the Dirichlet diffusion tree as S grows: splits then come at any time, and two ways at once.

Tree-structured stick breaking has no last level. A row may stop at any node, and is drawn as a leaf
that hangs from it.

The other two are built from the leaves back. In Williams's prior, each individual picks a parent in
the generation before, for a fixed number of generations. Kingman's coalescent is its limit in a
large population: each pair of lineages merges at the same rate, so most merges are recent and the
last few take long.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_pydt import priors
from sklearn_pydt.plotting import plot_dendrogram

n_leaves, n_levels, c = 15, 10, 2.0
levels = np.arange(n_levels)
crp = priors.nested_crp(n_leaves, n_levels, concentration=c / (n_levels - levels), random_state=1)

layout = [["crp"] * 2 + ["ddt"] * 2 + ["sticks"] * 2, ["williams"] * 3 + ["kingman"] * 3]
fig, axes = plt.subplot_mosaic(layout, figsize=(10, 7), layout="constrained")
plot_dendrogram(crp, scale="time", ax=axes["crp"])
axes["crp"].set_title("Nested CRP, 10 levels")

plot_dendrogram(priors.pydt(n_leaves, c=c, random_state=1), scale="time", ax=axes["ddt"])
axes["ddt"].set_title("Dirichlet diffusion tree")

sticks = priors.stick_breaking(n_leaves, alpha=10, random_state=1)
plot_dendrogram(sticks, scale="log_remaining", ax=axes["sticks"])
axes["sticks"].set(title="Tree-structured stick breaking", xlabel="minus the depth")

williams = priors.williams(n_leaves, n_levels - 1, population=8, random_state=1)
plot_dendrogram(williams, scale="time", ax=axes["williams"])
axes["williams"].set_title("Williams, 9 generations of 8")

plot_dendrogram(priors.coalescent(n_leaves, random_state=0), ax=axes["kingman"])
axes["kingman"].set(title="Kingman's coalescent", xlabel="age")

for name in ("crp", "williams"):
    axes[name].set_xticks(levels / n_levels, minor=True)
    axes[name].grid(axis="x", which="both", linestyle=":")
plt.show()
