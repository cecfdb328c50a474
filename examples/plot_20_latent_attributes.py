"""
Missing links in Les Misérables
===============================

Two characters are linked if they appear in the same chapter. A fifth of the pairs are hidden, and
:class:`~sklearn_pydt.related.InfiniteLatentAttributes` gives each a probability. Red dots mark the
hidden pairs that are in fact linked.

On the right are the features of one sample, coloured by subcluster and white where a character
lacks the feature. The characters are sorted so that those with like probabilities lie together.

Data: Knuth (1993), *The Stanford GraphBase*, as shipped with networkx.
"""

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import pdist
from sklearn.metrics import roc_auc_score

from sklearn_pydt.related import InfiniteLatentAttributes

graph = nx.les_miserables_graph()
A = nx.to_numpy_array(graph, weight=None)
hidden = np.triu(np.random.default_rng(0).random(A.shape) < 0.2, 1)
hidden |= hidden.T
seen = np.where(hidden, np.nan, A)

model = InfiniteLatentAttributes(n_init=2, random_state=0).fit(seen)
auc = roc_auc_score(A[hidden], model.probabilities_[hidden])

order = leaves_list(linkage(pdist(model.probabilities_), "average", optimal_ordering=True))
pairs = np.ix_(order, order)
fig, (left, right) = plt.subplots(
    1, 2, figsize=(10, 8), width_ratios=(4, 1), sharey=True, layout="constrained"
)
image = left.imshow(model.probabilities_[pairs], cmap="Blues", vmin=0, vmax=1, aspect="auto")
left.scatter(*np.nonzero((hidden * A)[pairs]), s=8, color="tab:red")
left.set_yticks(range(len(A)), np.array(graph.nodes)[order], fontsize=6)
left.set(title=f"Probability of a link (AUC {auc:.2f} on the hidden pairs)", xticks=[])
fig.colorbar(image, ax=left, fraction=0.04, pad=0.01)

features = np.ma.masked_less(model.features_[order], 0)
right.imshow(features, cmap="tab10", vmin=0, vmax=10, aspect="auto", interpolation="nearest")
right.set(title="Features", xticks=range(features.shape[1]))
plt.show()
