"""Pictures of trees, clusters and chains. They need matplotlib, from the ``plot`` extra."""

from ._coclustering import plot_coclustering
from ._dendrogram import plot_dendrogram
from ._dependence import plot_dependence
from ._plane import plot_tree
from ._profiles import plot_profiles
from ._trace import plot_trace
from ._views import plot_views

__all__ = [
    "plot_coclustering",
    "plot_dendrogram",
    "plot_dependence",
    "plot_profiles",
    "plot_trace",
    "plot_tree",
    "plot_views",
]
