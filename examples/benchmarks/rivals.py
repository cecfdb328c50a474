"""Density estimators to compare with. Each is tuned on the training rows, and is normalised."""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_t
from sklearn.decomposition import PCA
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity


def tuned_kde(train: np.ndarray, test: np.ndarray) -> float:
    """Cross-validate the bandwidth, and whether to whiten first."""
    whitening = PCA(whiten=True).fit(train)
    log_jacobian = -0.5 * np.log(whitening.explained_variance_).sum()
    results = []
    for transform, shift in [(np.asarray, 0.0), (whitening.transform, log_jacobian)]:
        # One leaf makes the sum exact; the tree's own pruning overstates far rows.
        kde = KernelDensity(leaf_size=len(train))
        search = GridSearchCV(kde, {"bandwidth": np.geomspace(0.05, 1.5, 10)}, cv=4)
        search.fit(transform(train))
        validation = 4 * search.best_score_ / len(train) + shift
        results.append((validation, search.score(transform(test)) / len(test) + shift))
    return max(results)[1]


def tuned_mixture(train: np.ndarray, test: np.ndarray) -> float:
    """Cross-validate the number of Gaussians and their regularisation."""
    counts = np.unique(np.geomspace(1, min(32, len(train) / 15), 8).round().astype(int))
    options = {"n_components": counts, "reg_covar": np.geomspace(1e-6, 1e-2, 3)}
    search = GridSearchCV(GaussianMixture(random_state=0), options, cv=3)
    return search.fit(train).score(test)


def dp_mixture(train: np.ndarray, test: np.ndarray) -> float:
    """Score a variational Dirichlet process mixture by its Student's t predictive.

    Its own `score_samples` is an expected log density, and does not integrate to one.
    """
    n_columns = train.shape[1]
    fit = BayesianGaussianMixture(
        n_components=25,
        mean_precision_prior=0.1,
        degrees_of_freedom_prior=n_columns + 2,
        max_iter=1000,
        random_state=0,
    ).fit(train)
    dof = fit.degrees_of_freedom_ - n_columns + 1
    widening = (1 + 1 / fit.mean_precision_) * fit.degrees_of_freedom_ / dof
    shapes = widening[:, None, None] * fit.covariances_
    terms = [multivariate_t.logpdf(test, *t) for t in zip(fit.means_, shapes, dof, strict=True)]
    return float(logsumexp(terms, axis=0, b=fit.weights_[:, None]).mean())
