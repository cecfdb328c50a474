"""A few Gaussian processes, independent a priori, under a Gaussian factor at each row.

Both the latent functions and one output's weights have this form in a regression network.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern

from .._jit import Array

# A kernel is one vector of logs: the constant, smooth and white variances, then the length scales.
LENGTHS = slice(3, None)


class Sites(NamedTuple):
    """The factor ``exp(shift' g - g' precision g / 2)`` on the processes' values g at each row."""

    precision: Array  # (rows, processes, processes)
    shift: Array  # (rows, processes)


class Moments(NamedTuple):
    """The processes' joint distribution at each row."""

    mean: Array  # (rows, processes)
    covariance: Array  # (rows, processes, processes)

    def second(self) -> Array:
        """Return E[g g'] at each row."""
        return self.covariance + self.mean[:, :, None] * self.mean[:, None, :]


def prior_variance(kernels: Array) -> Array:
    """Return k(x, x) of each kernel."""
    return np.exp(kernels[..., : LENGTHS.start]).sum(axis=-1)


def gram(kernel: Array, X: Array, new: Array | None = None) -> Array:
    """Return constant + smooth * Matern(3/2) + white noise, among X or between X and new rows."""
    (constant, smooth, white), lengths = np.split(np.exp(kernel), [LENGTHS.start])
    K = constant + smooth * Matern(lengths, nu=1.5)(X, new)
    if new is None:
        K[np.diag_indices_from(K)] += white
    return K


def grams_of(kernels: Array, X: Array, new: Array | None = None) -> Array:
    """Return each kernel's `gram`."""
    return np.array([gram(kernel, X, new) for kernel in kernels])


def kernel_gradient(kernel: Array, X: Array, slope: Array) -> Array:
    """Return the gradient in `kernel` of ``sum(slope * gram(kernel, X))``, for a symmetric slope.

    scikit-learn's gradient would hold a matrix for each input.
    """
    (constant, smooth, white), lengths = np.split(np.exp(kernel), [LENGTHS.start])
    scaled = X * (math.sqrt(3) / lengths)
    distance = cdist(scaled, scaled)
    decayed = smooth * slope * np.exp(-distance)
    by_length = decayed.sum(axis=1) @ scaled**2 - np.sum(scaled * (decayed @ scaled), axis=0)
    by_smooth = np.vdot(decayed, 1 + distance)
    return np.r_[constant * slope.sum(), by_smooth, white * np.trace(slope), 2 * by_length]


class Posterior:
    """The prior N(0, K) times the sites, for Gram matrices of shape (processes, rows, rows).

    With the sites' precision R R', only ``B = I + R' K R`` is factorised, so that neither K nor the
    precision need be invertible. That costs (rows * processes)^3.
    """

    def __init__(self, grams: Array, sites: Sites) -> None:
        q, n, _ = grams.shape
        self.grams, self.sites = grams, sites
        values, vectors = np.linalg.eigh(sites.precision)
        self.root = (vectors * np.sqrt(values.clip(0))[:, None, :]).transpose(1, 2, 0).copy()
        B: Array = np.zeros((q, n, q, n))  # only its upper triangle is read
        for a in range(q):
            for K, root in zip(grams, self.root, strict=True):
                B[a, :, a:] += (root[a, :, None] * K)[:, None] * root[a:]
        B = B.reshape(q * n, q * n)
        B[np.diag_indices_from(B)] += 1
        self.lower = cholesky(B.T, lower=True, overwrite_a=True, check_finite=False)

        pulled = np.einsum("jan,jn->an", self.root, np.einsum("jnm,mj->jn", grams, sites.shift))
        solved = cho_solve((self.lower, True), pulled.ravel(), check_finite=False).reshape(q, n)
        self.dual = sites.shift.T - np.einsum("jan,an->jn", self.root, solved)  # K^-1 mean

    def moments(self, cross: Array, variance: Array) -> Moments:
        """Return the moments at rows with these prior covariances with X, and these variances."""
        q, n, n_new = cross.shape
        right = np.einsum("jan,jnm->jman", self.root, cross, order="C").reshape(q * n_new, q * n)
        solved = solve_triangular(
            self.lower, right.T, lower=True, overwrite_b=True, check_finite=False
        )
        explained = solved.T.reshape(q, n_new, q * n).transpose(1, 0, 2)
        mean = np.einsum("jn,jnm->mj", self.dual, cross)
        return Moments(mean, np.diag(variance) - explained @ explained.mT)

    def divergence(self, moments: Moments) -> float:
        """Return the Kullback-Leibler divergence from the prior, given the moments at X."""
        quadratic = np.vdot(self.dual.T, moments.mean)
        trace = np.vdot(self.sites.precision, moments.covariance)
        return float(np.log(np.diag(self.lower)).sum() + (quadratic - trace) / 2)

    def slopes(self) -> Array:
        """Return the gradient in each Gram matrix of the log normaliser of prior times sites."""
        q, n = self.dual.shape
        # B^-1 comes as one triangle. The other half of the sum is that half's transpose.
        half = lapack.dpotri(self.lower, lower=True)[0].T.reshape(q, n, q, n)
        slopes = np.empty((q, n, n))
        for slope, root, dual in zip(slopes, self.root, self.dual, strict=True):
            part = np.einsum("nbm,bm->nm", np.einsum("an,anbm->nbm", root, half), root)
            slope[:] = (np.outer(dual, dual) - part - part.T) / 2
            slope[np.diag_indices(n)] += np.einsum("anan,an->n", half, root**2) / 2
        return slopes
