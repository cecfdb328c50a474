"""The density estimator."""

from typing import Any

from .._tree.tree import Tree
from .answers import BaseDensity
from .docstrings import with_shared_docs


@with_shared_docs
class PYDTDensity(BaseDensity):
    """Density estimation with a Pitman-Yor diffusion tree.

    The rows are taken to diffuse along an unknown tree, which gives the density clusters within
    clusters at whatever scales the data show. The tree, the covariance, a warp of each column and
    the prior's parameters are all learned, so there is nothing to tune and no need to scale.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    tree_ : Tree
        Under MCMC the summary of `trees_`, with the support of each node. Under EM the best tree.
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

    @property
    def tree_(self) -> Tree:
        """The summary of `trees_`, or EM's best tree. Built on first use."""
        return self._model().summary
