"""The hierarchical clusterer."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import ClusterMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_scalar, gen_batches
from sklearn.utils.validation import check_is_fitted

from .._columns.repeats import Groups, equal_rows
from .._inference.schedule import Auto
from .._jit import Array
from .._posterior.posterior import Posterior
from .._random import Seed
from .._summary.consensus import consensus, summary_tree
from .._summary.counts import best_count, cluster_support, count_scores
from .._tree.arrays import cut_linkage
from .answers import BaseDensity
from .docstrings import with_shared_docs

ALL_LANDMARKS = 4000  # up to this many rows, the consensus compares every pair
N_LANDMARKS = 2000
MAX_VOTES = 2**23  # rows times clusters held at once


@with_shared_docs
class PYDTClustering(ClusterMixin, TransformerMixin, BaseDensity):
    """Hierarchical clustering with a Pitman-Yor diffusion tree.

    Summarises the posterior over trees as one hierarchy, says how sure each node is, and places new
    rows in it. The metric is learned, so the columns need no scaling. It is also a density
    estimator, with every method of `PYDTDensity`. Its warps are stiffer, to keep the gaps between
    clusters open, so its scores can be a little lower.

    Parameters
    ----------
    n_clusters : int or None, default=None
        The number of clusters in `labels_`. None chooses it from the data, and may choose 1.
    levels : sequence of int or None, default=None
        The numbers of clusters that `transform` gives labels for. None takes half, once, twice and
        four times `n_clusters_`.
    {parameters}

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each training row's cluster.
    n_clusters_ : int
        The number of clusters.
    levels_ : ndarray of shape (n_levels,)
        The number of clusters in each column of `transform`, ascending.
    linkage_ : ndarray of shape (n_samples - 1, 4)
        The hierarchy that is cut, in the format of `scipy.cluster.hierarchy`. Under MCMC it has the
        shape of `tree_`. Under EM it summarises `tree_` alone, so that stray rows join a group.
    tree_ : Tree
        Under MCMC the summary of `trees_`, with the support of each node. Under EM the best tree.
    {attributes}

    See Also
    --------
    PYDTDensity : The same model, without the clusters.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn_pydt import PYDTClustering
    >>> X, _ = make_blobs(90, centers=[[0, 0], [0, 12], [12, 0]], shuffle=False, random_state=0)
    >>> model = PYDTClustering(random_state=0).fit(X)
    >>> model.n_clusters_
    3
    >>> model.predict([[0, 11], [13, 1]])
    array([1, 2])
    """

    __module__ = "sklearn_pydt"  # so that saved models do not name this file
    _n_chains_factor = 3  # large clades hardly move within a chain, so support needs many chains
    _power_warps_only = True
    _censors_piles = False
    _starts_by_levels = False  # large clades keep their start, which unrelated levels would decide

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        levels: Sequence[int] | None = None,
        theta: float | None = None,
        alpha: float | None = None,
        c: float | None = None,
        covariance_type: str = "auto",
        warp: str | None = "auto",
        binary_features: Any = None,
        categorical_features: Any = "from_dtype",
        ordinal_features: Any = None,
        algorithm: str = "mcmc",
        max_iter: int | Auto = "auto",
        n_trees: int | Auto = "auto",
        n_init: int | Auto = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.levels = levels
        super().__init__(
            theta=theta,
            alpha=alpha,
            c=c,
            covariance_type=covariance_type,
            warp=warp,
            binary_features=binary_features,
            categorical_features=categorical_features,
            ordinal_features=ordinal_features,
            algorithm=algorithm,
            max_iter=max_iter,
            n_trees=n_trees,
            n_init=n_init,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )

    def cut(self, n_clusters: int | None = None, *, time: float | None = None) -> Array:
        """Partition the training rows another way, without refitting.

        Parameters
        ----------
        n_clusters : int, optional
            Cut `linkage_` into exactly this many clusters. Such cuts are nested, and keep equal
            rows together while there are enough distinct ones.
        time : float, optional
            Group the rows that still share a path in `tree_` at this time, in [0, 1]. Equal rows
            follow the first of them.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Clusters, numbered in order of first appearance.
        """
        check_is_fitted(self)
        if n_clusters is None or time is not None:
            labels = self.tree_.cut(n_clusters, time=time)
            # An EM tree may have parted equal rows, whose rounded values it saw spread apart.
            equal = Groups.of(self.cut(self._n_distinct()))
            return Groups.of(labels[equal.first[equal.group]]).group
        check_scalar(n_clusters, "n_clusters", Integral, min_val=1, max_val=len(self.labels_))
        return cut_linkage(self.linkage_, n_clusters)

    def predict_proba(self, X: Any) -> Array:
        """Return the probability that each row, added to the trees, would join each cluster.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with NaN for missing cells.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_clusters)
            A column for each cluster in `labels_`. Each row sums to one.
        """
        values = self._read(X)[1]
        return self._model().predictive.vote(values, self.labels_, self.n_jobs)

    def predict(self, X: Any) -> Array:
        """Return the most probable cluster of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with NaN for missing cells.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Numbered as in `labels_`.
        """
        check_is_fitted(self)
        return self._place(X, [self.n_clusters_])[:, 0]

    def transform(self, X: Any) -> Array:
        """Return each row's cluster at every level in `levels_`.

        The labels are nested. Coarser ones follow from `predict`, and each finer one is the most
        probable within the one before.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with NaN for missing cells.

        Returns
        -------
        labels : ndarray of int of shape (n_samples, n_levels)
            Coarse to fine, numbered as by `cut`.
        """
        check_is_fitted(self)
        return self._place(X, self.levels_.tolist())

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the columns of `transform`, such as "pydtclustering_k3".

        Parameters
        ----------
        input_features : array-like of str or None, default=None
            Only checked against the columns seen in `fit`.

        Returns
        -------
        names : ndarray of str of shape (n_levels,)
            One for each entry of `levels_`.
        """
        # The mixin's method makes scikit-learn's usual checks of the argument.
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.array([f"pydtclustering_k{k}" for k in self.levels_], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _check_rows(self, n_rows: int) -> None:
        if self.n_clusters is not None:
            check_scalar(self.n_clusters, "n_clusters", Integral, min_val=1)
            if self.n_clusters > n_rows:
                raise ValueError(f"n_clusters={self.n_clusters} is more than n_samples={n_rows}.")
        if self.levels is not None:
            levels = np.asarray(self.levels)
            if (
                levels.ndim != 1
                or levels.size == 0
                or levels.dtype.kind not in "iu"
                or not 1 <= levels.min() <= levels.max() <= n_rows
            ):
                raise ValueError(
                    f"levels must be None or a list of integers from 1 to n_samples={n_rows}, "
                    f"got {self.levels!r}."
                )

    def _summarise(self, posterior: Posterior) -> None:
        shape, self._evidence = consensus(posterior)
        self.tree_ = summary_tree(posterior, shape)
        self.linkage_ = shape.to_linkage()
        self.n_clusters_ = int(self.n_clusters or best_count(self._evidence))
        self.labels_ = cut_linkage(self.linkage_, self.n_clusters_)
        k = self.n_clusters_
        around = np.clip([k // 2, k, 2 * k, 4 * k], min(k, 2), max(k, self._n_distinct()))
        self.levels_ = np.unique(around if self.levels is None else self.levels).astype(np.intp)

    def _n_distinct(self) -> int:
        """Count the distinct training rows. Only equal rows merge at a height of 0."""
        return 1 + int(np.count_nonzero(self.linkage_[:, 2]))

    def _place(self, X: Any, levels: list[int]) -> Array:
        """Return the rows' labels at ascending levels, by one vote at the finest."""
        values, ensemble = self._read(X)[1], self._model().predictive
        cuts = {k: self.cut(k) for k in {*levels, self.n_clusters_}}
        finest = max(cuts)
        example = np.unique(cuts[finest], return_index=True)[1]
        label_of = {k: labels[example] for k, labels in cuts.items()}  # of each finest cluster

        chosen = []
        for rows in gen_batches(len(values), max(1, MAX_VOTES // finest)):
            votes = ensemble.vote(values[rows], cuts[finest], self.n_jobs)
            for k in sorted(k for k in cuts if k >= self.n_clusters_):
                winner = (votes @ _indicator(label_of[k])).argmax(axis=1)
                votes *= label_of[k] == winner[:, None]
            chosen.append(winner)
        return np.column_stack([label_of[k][np.concatenate(chosen)] for k in levels])


def _indicator(labels: Array) -> csr_array:
    return csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))
