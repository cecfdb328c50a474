"""The density estimator."""

from typing import Any

from .._columns.repeats import Groups
from .._inference.restarts import Problem
from .._summary.consensus import consensus
from .._summary.support import annotate
from .base import BasePYDT
from .docstrings import with_shared_docs

N_LANDMARKS = 800  # few, as the summary is not what this estimator is for


@with_shared_docs
class PYDTDensity(BasePYDT):
    """Density estimation with a Pitman-Yor diffusion tree.

    The rows are taken to diffuse along an unknown tree, which gives the density clusters within
    clusters at whatever scales the data show. The tree, the covariance, a warp of each column and
    the prior's parameters are all learned, so there is nothing to tune and no need to scale.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    See Also
    --------
    PYDTClustering : The same model, with cuts of its hierarchy.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_pydt import PYDTDensity
    >>> X = load_iris().data
    >>> model = PYDTDensity(random_state=0).fit(X[::2])
    >>> model.score_samples(X[1::2]).shape
    (75,)
    >>> model.sample(5, random_state=0).shape
    (5, 4)
    """

    __module__ = "sklearn_pydt"  # so that saved models do not name this file

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "density_estimator"
        return tags

    def _summarise(self, problem: Problem, equal: Groups) -> None:
        if self.algorithm == "em":
            self.tree_ = self.trees_[0]
            return
        shape = consensus(self.trees_, equal, *self._views(problem.values), N_LANDMARKS)
        self.tree_ = annotate(shape, self.trees_)
