"""Density estimation and hierarchical clustering with Pitman-Yor diffusion trees."""

from . import priors
from ._estimators.clustering import PYDTClustering
from ._estimators.density import PYDTDensity
from ._estimators.imputer import PYDTImputer
from ._estimators.outliers import PYDTOutlierDetector
from ._evaluation import evaluate_samples
from ._tree.tree import Tree
from .priors import make_pydt

__all__ = [
    "PYDTClustering",
    "PYDTDensity",
    "PYDTImputer",
    "PYDTOutlierDetector",
    "Tree",
    "evaluate_samples",
    "make_pydt",
    "priors",
]
__version__ = "0.2.0"
