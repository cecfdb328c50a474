import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import (
    FAMILIES,
    common_ancestors,
    dense_log_likelihood,
    random_chain,
    row_covariance,
    tree_of,
)
from scipy.integrate import quad

from sklearn_pydt._inference import regraft as moves
from sklearn_pydt._inference.messages import attach, detach, distribute
from sklearn_pydt._inference.offers import VISIT, propose_time, weigh_offers
from sklearn_pydt._inference.state import NONE, ORIGIN_VARIANCE
from sklearn_pydt._inference.sweep import regraft
from sklearn_pydt._inference.times import update_times


@pytest.mark.parametrize(("theta", "alpha"), FAMILIES)
def test_likelihood_equals_a_dense_gaussians(theta, alpha):
    chain = random_chain(25, 3, theta, alpha, seed=0)
    contrasts, log_det = chain.contrasts(chain.values, math.log(0.05))
    fast = -0.5 * (3 * log_det + (contrasts**2).sum() + 75 * math.log(2 * math.pi))
    tree, rows = tree_of(chain), chain.leaves
    assert fast == pytest.approx(dense_log_likelihood(tree, rows, 0.05))
    assert_allclose(
        contrasts.T @ contrasts, rows.T @ np.linalg.solve(row_covariance(tree, 0.05), rows)
    )


def test_posterior_locations_equal_gaussian_conditioning():
    chain = random_chain(12, 2, 2.0, 0.2, seed=1)
    tree, rows = tree_of(chain), chain.leaves
    root = chain.order[-2]
    location = chain.state.mean.copy()
    variance = np.empty(len(location))
    distribute(chain.state.nodes, chain.order, location, np.empty((0, 0)), variance)

    with_root = np.full(12, ORIGIN_VARIANCE + tree.time[-1])
    with_leaf = ORIGIN_VARIANCE + tree.time[common_ancestors(tree)[3]]
    for node, shared in [(root, with_root), (3, with_leaf)]:
        gain = np.linalg.solve(row_covariance(tree, 0.05), shared)
        assert_allclose(location[node], gain @ rows)
        assert variance[node] == pytest.approx(shared.max() - gain @ shared)


@pytest.mark.parametrize(("theta", "alpha"), FAMILIES)
def test_messages_kept_up_to_date_equal_rebuilt_ones(theta, alpha):
    chain = random_chain(60, 3, theta, alpha, seed=2)
    for move in (regraft, lambda chain: update_times(chain.state, chain.rules(), chain.rng)) * 3:
        move(chain)
        used = chain.order
        nodes, mean = chain.state.nodes[used], chain.state.mean[used]
        chain.rebuild()
        assert_allclose(mean, chain.state.mean[used], atol=1e-10)
        for field in ("size", "precision"):
            assert_allclose(nodes[field], chain.state.nodes[field][used])
        assert_allclose(nodes["weight"][:-1], chain.state.nodes["weight"][used[:-1]])


@pytest.mark.parametrize(("theta", "alpha"), FAMILIES)
@pytest.mark.parametrize("subtree", ["leaf", "clade"])
def test_each_offer_weighs_the_log_joint_from_scratch(theta, alpha, subtree):
    chain = random_chain(14, 2, theta, alpha, seed=3)
    state, nodes = chain.state, chain.state.nodes
    moved = 5 if subtree == "leaf" else 15
    old_node, old_g = detach(state, moved)

    region = np.zeros(len(nodes), dtype=VISIT)
    region["node"][0], nodes["visit"][-1], n_visits = len(nodes) - 1, 0, 1
    chain.reorder()
    for node in chain.order[:-1]:
        if nodes["g"][nodes["parent"][node]] > nodes["g"][moved]:
            n_visits = moves._mark_path(nodes, region, n_visits, int(node))
    weigh_offers(state, chain.rules(), region, n_visits, moved, old_node, old_g, chain.rng)
    nodes["visit"] = NONE

    differences = []
    for visit in region[1:n_visits]:
        for g, log_weight in [(visit["g"], visit["log_edge"]), (math.nan, visit["log_node"])]:
            if log_weight > -np.inf:
                attach(state, moved, int(visit["node"]), g)
                tree = tree_of(chain)
                log_joint = tree.log_prior(theta, alpha, 1.5)
                differences.append(
                    log_joint + dense_log_likelihood(tree, chain.leaves, 0.05) - log_weight
                )
                detach(state, moved)
    assert len(differences) > 2
    assert np.ptp(differences) < 1e-7


@pytest.mark.parametrize("low", [-np.inf, -4.0])
def test_proposed_times_have_the_density_that_weighs_them(low):
    edge = (low, -0.5, -2.0, 0.4)
    g, _ = propose_time(*edge, 0.3, math.nan)
    assert quad(lambda x: 1 / propose_time(*edge, 0.0, x)[1], low, g)[0] == pytest.approx(0.3)
