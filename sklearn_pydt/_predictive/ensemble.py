"""The average of the kept trees' mixtures: scores, samples, conditional means and votes.

Rows come and go standardised, as `Columns.encode` makes them.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from joblib import effective_n_jobs
from numpy.polynomial.hermite_e import hermegauss
from scipy.linalg import block_diag
from scipy.special import log_ndtr, ndtr

from .._columns.warp import Warp
from .._inference.covariance import Covariance
from .._jit import Array
from .._parallel import Monitor, run_jobs
from .descent import Queries, Terms, descend
from .mixture import Mixture

MAX_BATCH = 512  # rows
BATCH_WORK = 2**28  # in products; bounds the time between two chances to stop
N_IMPUTING = 32  # components that stand for a row's posterior in each tree
N_VOTING = 128
REACH = 20.0  # standard deviations; caps what one wild training value can add to a mean
GOLDEN = (math.sqrt(5) - 1) / 2


class Member(NamedTuple):
    """One kept tree's density: a mixture behind a warp."""

    mixture: Mixture
    warp: Warp

    @property
    def covariance(self) -> Covariance:
        """The tree's Sigma."""
        return Covariance(self.mixture.block, self.mixture.rest)

    @property
    def n_continuous(self) -> int:
        """The number of columns before the binary ones."""
        return self.warp.slopes.shape[1]

    def log_probit(self) -> Array:
        """Return each component's log probabilities of 0 and 1 in each binary column."""
        components, binary = self.mixture.components, slice(self.n_continuous, None)
        mean = self.mixture.mean[:, binary]
        if not mean.size:
            return np.empty((0, 0, 2))
        z = self.mixture._replace(mean=mean).centres(np.arange(len(components)))
        z *= np.sqrt(components["precision"])[:, None]
        return log_ndtr(np.stack([-z, z], axis=-1))

    def weigh(self, values: Array, log_probit: Array, quantiles: Array) -> tuple[Array, Array]:
        """Return the rows' log densities, and components at quantiles of their posteriors."""
        k, mixture = self.n_continuous, self.mixture
        missing = np.isnan(values[:, :k])
        warped, slope = self.warp.forward(np.nan_to_num(values[:, :k]))
        continuous = Covariance(mixture.block, mixture.rest[: k - len(mixture.block)])
        queries = Queries(
            *map(
                np.ascontiguousarray,
                (continuous.whiten(warped), missing, np.nan_to_num(values[:, k:])),
            )
        )
        terms = Terms(mixture.branches, mixture.components, mixture.mean, mixture.block, log_probit)
        log_density, picks = descend(terms, queries, quantiles)
        log_jacobian = np.where(missing, 0.0, np.log(slope)).sum(axis=1)
        return log_density + log_jacobian + continuous.log_whitening(missing), picks

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Draw rows, with 0 or 1 in the binary columns."""
        components, k = self.mixture.components, self.n_continuous
        chosen = rng.choice(len(components), n_samples, p=np.exp(components["log_weight"]))
        points = self.mixture.centres(chosen)
        points += rng.standard_normal(points.shape) / np.sqrt(components["precision"][chosen, None])
        latent = self.covariance.colour(points)
        return np.hstack([self.warp.inverse(latent[:, :k]), latent[:, k:] > 0])

    def expect(self, values: Array, picks: Array) -> Array:
        """Return the mean of each missing cell, or its probability if binary, under the picks."""
        k, covariance = self.n_continuous, self.covariance
        missing = np.isnan(values)
        warped = np.hstack([self.warp.forward(values[:, :k])[0], values[:, k:]])
        centre = covariance.colour(self.mixture.centres(picks.ravel())).reshape(*picks.shape, -1)
        centre, variance = covariance.condition(centre, warped, missing)
        deviation = np.sqrt(variance[:, None] / self.mixture.components["precision"][picks, None])
        centre = np.where(missing[:, None], centre, np.nan)  # spares unwarping the seen cells
        shocks, weights = hermegauss(5)
        outcomes = self.warp.inverse(
            centre[..., :k] + np.multiply.outer(shocks, deviation[..., :k])
        )
        middle = np.median(outcomes[len(shocks) // 2], axis=1)[:, None]
        means = np.average(outcomes.clip(middle - REACH, middle + REACH), axis=0, weights=weights)
        chances = ndtr(centre[..., k:] / deviation[..., k:])
        return np.concatenate([means, chances], axis=-1).mean(axis=1)

    def voters(self, picks: Array) -> Array:
        """Return a training row below each pick, spread evenly over the leaves there."""
        branches = self.mixture.branches
        node = self.mixture.components["node"][picks]
        return self.mixture.leaf_rows[
            branches["first_leaf"][node]
            + (np.arange(picks.shape[1]) * GOLDEN % 1 * branches["n_leaves"][node]).astype(np.intp)
        ]


Statistic = Callable[[Member, Array, Array], Array]


class Ensemble(NamedTuple):
    """Equally weighted trees."""

    members: list[Member]
    n_jobs: int | None

    def log_density(self, values: Array) -> Array:
        """Return the log predictive density of each row's seen cells."""
        return self._average(values, 0, lambda member, rows, picks: np.empty((len(rows), 0)))[0]

    def expect(self, values: Array) -> Array:
        """Return the conditional mean of every missing cell; other cells hold no meaning."""
        return self._average(values, N_IMPUTING, Member.expect)[1]

    def vote(self, values: Array, labels: Array) -> Array:
        """Return the probability that each row joins training rows of each label."""
        n_labels = labels.max() + 1

        def tally(member: Member, rows: Array, picks: Array) -> Array:
            cell = labels[member.voters(picks)] + n_labels * np.arange(len(rows))[:, None]
            return (
                np.bincount(cell.ravel(), minlength=len(rows) * n_labels).reshape(len(rows), -1)
                / N_VOTING
            )

        return self._average(values, N_VOTING, tally)[1]

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Draw independent rows."""
        counts = rng.multinomial(n_samples, np.full(len(self.members), 1 / len(self.members)))
        parts = [member.sample(n, rng) for member, n in zip(self.members, counts, strict=True)]
        return rng.permutation(np.vstack(parts))

    def covariance(self) -> Array:
        """Return the mean of Sigma, in standardised units at each column's centre."""
        blocks, rests = [], []
        for member in self.members:
            k, (block, rest) = len(member.mixture.block), member.covariance
            slope = np.ones(k + len(rest))
            slope[: member.n_continuous] = member.warp.bend(np.zeros(member.n_continuous))[1]
            factor = np.linalg.inv(block) / slope[:k]
            blocks.append(factor.T @ factor)
            rests.append((rest * slope[k:]) ** -2)
        return block_diag(np.mean(blocks, axis=0), np.diag(np.mean(rests, axis=0)))

    def views(self, values: Array) -> list[Array]:
        """Return the rows' coordinates under Sigma, and under its diagonal alone.

        The first suits clusters that Sigma is the shape of. The second suits those that lie along
        its long axes, as they do when there are too few rows to tell them from correlation.
        """
        member, filled = self.members[-1], values.copy()
        k, missing = member.n_continuous, np.isnan(values)
        if (rows := missing.any(axis=1)).any():
            means = self.expect(values[rows])
            means[:, k:] = 2 * means[:, k:] - 1
            filled[missing] = means[missing[rows]]
        filled[:, :k] = member.warp.forward(filled[:, :k])[0]
        block, rest = member.covariance
        deviation = np.r_[np.linalg.norm(np.linalg.inv(block), axis=0), 1 / rest]
        return [member.covariance.whiten(filled), filled / deviation]

    def _average(self, values: Array, n_picks: int, statistic: Statistic) -> tuple[Array, Array]:
        """Return the log density, and the mean of a statistic of the picks over the trees."""
        # Rows that are alike open the same subtrees, which then stay in the cache.
        order = np.argsort(np.nan_to_num(values[:, :1]).sum(axis=1), kind="stable")
        values = values[order]
        # The batches do not depend on n_jobs, so neither does any rounding.
        work = min(len(self.members[0].mixture.mean), 2**17) + 64 * n_picks
        stride = int(np.clip(BATCH_WORK // (work * (values.shape[1] + 64)), 1, MAX_BATCH))
        n_batches = -(-len(values) // stride)
        share = stride * -(-n_batches // effective_n_jobs(self.n_jobs))
        jobs = [
            (self.members, values[first : first + share], stride, n_picks, statistic)
            for first in range(0, len(values), share)
        ]
        log_density, mean = zip(*run_jobs(_average_rows, jobs, self.n_jobs), strict=True)
        back = np.argsort(order)
        return np.concatenate(log_density)[back], np.concatenate(mean)[back]


def _average_rows(
    members: list[Member],
    values: Array,
    stride: int,
    n_picks: int,
    statistic: Statistic,
    monitor: Monitor,
) -> tuple[Array, Array]:
    """Weigh each tree by its density at the row, as the posterior over trees does."""
    log_total, mean = np.full(len(values), -np.inf), None
    for index, member in enumerate(members):
        log_probit = member.log_probit()
        quantiles = (np.arange(n_picks) + (0.5 + index * GOLDEN) % 1) / n_picks
        for first in range(0, len(values), stride):
            monitor.check_cancelled()
            rows = slice(first, first + stride)
            log_density, picks = member.weigh(values[rows], log_probit, quantiles)
            log_total[rows] = np.logaddexp(log_total[rows], log_density)
            latest = statistic(member, values[rows], picks)
            if mean is None:
                mean = np.zeros((len(values), latest.shape[1]))
            mean[rows] += np.exp(log_density - log_total[rows])[:, None] * (latest - mean[rows])
    return log_total - math.log(len(members)), np.asarray(mean)
