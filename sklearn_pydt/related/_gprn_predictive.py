"""A fitted regression network's answers at new rows, in standardised units."""

from typing import NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from .._jit import Array
from .._sizes import MAX_BATCH
from ._gp import Moments, Posterior, Sites, grams_of, prior_variance
from ._gprn_bound import Fit, product_moments


class Network(NamedTuple):
    """What `Fit` holds that prediction needs. Block 0 is f, and block 1 + i is row i of W.

    Saved models hold these fields by name, so a change needs a new FORMAT_VERSION. The sites are
    kept in place of their factorisations, which are quadratic in the rows.
    """

    X: Array
    kernels: Array
    noise: Array
    precisions: Array
    shifts: Array
    duals: Array

    @classmethod
    def of(cls, X: Array, fit: Fit) -> "Network":
        """Freeze a fit."""
        precisions, shifts = map(np.array, zip(*fit.sites, strict=True))
        return cls(X, fit.kernels, fit.noise, precisions, shifts, fit.duals)

    def mean(self, new: Array) -> Array:
        """Return E[W] E[f], which needs no factorisation."""
        parts = []
        for batch in gen_batches(len(new), MAX_BATCH):
            cross = grams_of(self.kernels, self.X, new[batch])
            latent = np.einsum("jn,jnm->jm", self.duals[0], cross[:-1])
            parts.append(np.sum(self.duals[1:] @ cross[-1] * latent, axis=1).T)
        return np.vstack(parts)

    def variance(self, new: Array) -> Array:
        """Return the predictive variance of each output."""
        return product_moments(self._weights(new), self._moments(0, new))[1] + self.noise

    def covariance(self, new: Array, latent_at_prior: bool) -> Array:
        """Return the outputs' covariance at each row, with f from its posterior or its prior."""
        if latent_at_prior:
            prior = np.diag(prior_variance(self.kernels[:-1]))
            latent = Moments(np.zeros((len(new), len(prior))), np.tile(prior, (len(new), 1, 1)))
        else:
            latent = self._moments(0, new)
        weights = self._weights(new)
        W, diagonal = np.stack([w.mean for w in weights], axis=1), np.arange(len(weights))
        covariance = W @ latent.covariance @ W.mT
        covariance[:, diagonal, diagonal] = product_moments(weights, latent)[1] + self.noise
        return covariance

    def _weights(self, new: Array) -> list[Moments]:
        return [self._moments(1 + i, new) for i in range(len(self.noise))]

    def _moments(self, block: int, new: Array) -> Moments:
        kernels = self.kernels[:-1]
        if block > 0:
            kernels = np.broadcast_to(self.kernels[-1], kernels.shape)
        sites = Sites(self.precisions[block], self.shifts[block])
        posterior = Posterior(grams_of(kernels, self.X), sites)
        parts = [
            posterior.moments(grams_of(kernels, self.X, new[batch]), prior_variance(kernels))
            for batch in gen_batches(len(new), MAX_BATCH)
        ]
        return Moments(*map(np.concatenate, zip(*parts, strict=True)))
