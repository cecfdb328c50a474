"""
Binary and multi-way trees by greedy EM
=======================================

``algorithm="em"`` climbs to one best tree. These 100 points form four groups at the corners of a
square. The Dirichlet diffusion tree (DDT) is binary, so it has to pair the groups off, though one
pairing is as good as another. The Pitman-Yor diffusion tree (PYDT) can give a node many children:
it joins all four at the root, and needs fewer nodes within the groups too.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_blobs

from sklearn_pydt import PYDTDensity
from sklearn_pydt.plotting import plot_dendrogram, plot_tree

corners = [[-1, -1], [-1, 1], [1, -1], [1, 1]]
X, group = make_blobs(100, centers=corners, cluster_std=0.2, random_state=0)

fig, axes = plt.subplots(2, 2, figsize=(9, 9), layout="constrained")
for (top, bottom), name, theta in zip(axes.T, ["DDT", "PYDT"], [0.0, 1.0], strict=True):
    model = PYDTDensity(theta=theta, alpha=0.0, warp=None, algorithm="em", random_state=0)
    tree = model.fit(X).tree_
    plot_tree(tree, X, labels=group, ax=top)
    plot_dendrogram(tree, labels=group, max_leaves=None, scale="log_remaining", ax=bottom)
    top.set(title=f"{name}: {len(tree.parent) - tree.n_leaves} internal nodes", aspect="equal")
plt.show()
