import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import (
    FAMILIES,
    FREQUENCIES,
    NOISES,
    common_ancestors,
    dense_log_likelihood,
    levels_of,
    random_chain,
    row_covariance,
    transitions,
    tree_of,
)
from scipy.integrate import quad

from sklearn_pydt._inference import spr as moves
from sklearn_pydt._inference.attachments import BELIEF, VISIT, propose_time, weigh_attachments
from sklearn_pydt._inference.sweep import prune_and_regraft
from sklearn_pydt._inference.times import update_times
from sklearn_pydt._tree.messages import attach, detach, distribute, reweigh
from sklearn_pydt._tree.state import NONE, ORIGIN_VARIANCE


@pytest.mark.parametrize(("theta", "alpha"), FAMILIES)
def test_likelihood_equals_a_dense_gaussians(theta, alpha):
    chain = random_chain(25, 4, theta, alpha, seed=0, noise=NOISES)
    contrasts, log_det = chain.collect(chain.state, chain.noise_offsets[1:])
    fast = -0.5 * (log_det + (contrasts**2).sum() + 100 * math.log(2 * math.pi))
    tree, rows = tree_of(chain), chain.leaves
    assert fast == pytest.approx(dense_log_likelihood(tree, rows, NOISES))
    band, covariance = rows[:, :2], row_covariance(tree, NOISES[0])
    assert_allclose(contrasts.T[:2] @ contrasts[:, :2], band.T @ np.linalg.solve(covariance, band))


@pytest.mark.parametrize(("theta", "alpha"), FAMILIES)
def test_weighted_means_equal_a_recursion_and_equal_weights_change_none(theta, alpha, rng):
    chain = random_chain(20, 3, theta, alpha, seed=1, noise=NOISES[1:])
    state, weights, before = chain.state, rng.lognormal(size=20), chain.state.mean.copy()
    reweigh(state, chain.order, np.full(20, 3.0))
    assert_allclose(state.mean[chain.order], before[chain.order])

    def mean_and_leaves(node):
        children = [b for b in chain.order[:-1] if state.nodes["parent"][b] == node]
        if not children:
            return before[node], [node]
        means, leaves = zip(*map(mean_and_leaves, children), strict=True)
        precisions = state.messages["weight"][children].repeat(
            np.diff(state.noise_groups).tolist(), 1
        )
        pulls = precisions * np.array([weights[own].mean() for own in leaves])[:, None]
        return np.average(means, 0, pulls), [leaf for own in leaves for leaf in own]

    reweigh(state, chain.order, weights)
    assert_allclose(state.mean[chain.order[-2]], mean_and_leaves(chain.order[-2])[0])


def test_posterior_locations_equal_gaussian_conditioning():
    chain = random_chain(12, 3, 2.0, 0.2, seed=1, noise=NOISES[1:])
    tree, rows = tree_of(chain), chain.leaves
    variance = np.empty(chain.state.messages.shape)
    distribute(chain.state, chain.order, np.empty((0, 0)), variance)

    with_root = np.full(12, ORIGIN_VARIANCE + tree.time[-1])
    with_leaf = ORIGIN_VARIANCE + tree.time[common_ancestors(tree)[3]]
    for node, shared in [(chain.order[-2], with_root), (3, with_leaf)]:
        for j, noise in enumerate(NOISES[1:]):
            gain = np.linalg.solve(row_covariance(tree, noise), shared)
            assert chain.state.mean[node, j] == pytest.approx(gain @ rows[:, j])
            assert variance[node, j] == pytest.approx(shared.max() - gain @ shared)


@pytest.mark.parametrize(("theta", "alpha"), FAMILIES)
def test_what_is_kept_up_to_date_equals_what_is_rebuilt(theta, alpha):
    chain = random_chain(60, 4, theta, alpha, seed=2, noise=NOISES, frequencies=FREQUENCIES)

    def retime(chain):
        update_times(chain.state, chain.lineages, chain.tree_prior(), chain.rng)

    def contents():
        (nodes, _, messages, mean, _), used = chain.state, chain.order
        weights, precisions = messages["weight"][used[:-1]], messages["precision"][used]
        return (
            nodes["n_leaves"][used],
            weights,
            precisions,
            mean[used],
            chain.lineages.survival[used],
        )

    for move in (prune_and_regraft, retime) * 3:
        move(chain)
        updated = contents()
        chain.rebuild()
        chain.redraw_levels()
        for one, other in zip(updated, contents(), strict=True):
            assert_allclose(one, other, atol=1e-9)


def log_chance_of_levels(chain, new):
    """Multiply the chances on all edges, and sum over the levels of the node `new`, if any."""
    tree, total = tree_of(chain), 0.0
    for levels, frequencies, rates in zip(
        levels_of(chain).T, FREQUENCIES, chain.lineages.rates, strict=True
    ):
        steps, chance = transitions(tree, frequencies, rates), 0.0
        for choice in itertools.product(range(len(frequencies)), repeat=len(new)):
            levels[new] = choice
            chance += steps[range(len(levels)), levels[tree.parent], levels][levels >= 0].prod()
        total += math.log(chance)
    return total


@pytest.mark.parametrize(("theta", "alpha"), FAMILIES)
@pytest.mark.parametrize("moved", [5, 15], ids=["leaf", "clade"])
def test_each_offer_weighs_the_log_joint_from_scratch(theta, alpha, moved):
    chain = random_chain(14, 4, theta, alpha, seed=3, noise=NOISES, frequencies=FREQUENCIES)
    state, nodes = chain.state, chain.state.nodes
    old_place = detach(state, moved)

    region = np.zeros(len(nodes), dtype=VISIT)
    region["node"][0], nodes["visit"][-1], n_visits = len(nodes) - 1, 0, 1
    chain.reorder()
    for node in chain.order[:-1]:
        if nodes["g"][nodes["parent"][node]] > nodes["g"][moved]:
            n_visits = moves._mark_path(nodes, region, n_visits, int(node))
    region, beliefs = region[:n_visits], np.empty(state.messages.shape, BELIEF)
    weigh_attachments(
        state, chain.lineages, chain.tree_prior(), region, beliefs, moved, old_place, chain.rng
    )
    nodes["visit"] = NONE

    differences = []
    for visit in region[1:]:
        for g, log_weight in [(visit["g"], visit["log_edge"]), (math.nan, visit["log_node"])]:
            if log_weight > -np.inf:
                attach(state, moved, int(visit["node"]), g)
                tree = tree_of(chain)
                log_joint = tree.log_prior(theta, alpha, 1.5)
                log_joint += dense_log_likelihood(tree, chain.leaves, NOISES)
                log_joint += log_chance_of_levels(chain, np.flatnonzero(tree.log_remaining == g))
                differences.append(log_joint - log_weight)
                detach(state, moved)
    assert len(differences) > 2
    assert np.ptp(differences) < 1e-6


@pytest.mark.parametrize("low", [-np.inf, -4.0])
def test_proposed_times_have_the_density_that_weighs_them(low):
    edge = (low, -0.5, -2.0, 0.4)
    g, _ = propose_time(*edge, 0.3, math.nan)
    assert quad(lambda x: 1 / propose_time(*edge, 0.0, x)[1], low, g)[0] == pytest.approx(0.3)
