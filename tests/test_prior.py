import itertools
import math

import numpy as np
import pytest
from reference import FAMILIES, sequential_log_prior

from sklearn_pydt import Tree, priors
from sklearn_pydt._inference.hyperparameters import Hyperprior, Scalars
from sklearn_pydt._prior import check_parameters


@pytest.mark.parametrize(("theta", "alpha"), FAMILIES)
def test_closed_form_is_the_product_over_rows_in_every_order(theta, alpha):
    for seed in range(3):
        tree = priors.pydt(5, theta=theta, alpha=alpha, c=1.3, random_state=seed)
        orders = itertools.permutations(range(5))
        products = [sequential_log_prior(tree, order, theta, alpha, 1.3) for order in orders]
        assert products == pytest.approx([tree.log_prior(theta, alpha, 1.3)] * 120)


def test_closed_form_on_a_larger_tree_with_wide_nodes():
    tree = priors.pydt(40, theta=2, alpha=0.3, c=5, random_state=0)
    assert tree.n_children.max() > 4
    assert tree.log_prior(1, 0.2, 2) == pytest.approx(
        sequential_log_prior(tree, range(40), 1, 0.2, 2)
    )


def test_zero_parameters_give_neals_formula():
    """Neal's density in t: a(t) (l-1)! (r-1)! / (m-1)! a node, and survival along each edge."""
    tree, c = priors.pydt(12, random_state=1), 0.7
    expected = 0.0
    for node in range(12, 23):
        left, right = tree.size[tree.parent == node]
        start = tree.time[tree.parent[node]] if node < 22 else 0.0
        harmonic = sum(1 / i for i in range(1, left + right))
        expected += math.log(c / (1 - tree.time[node]))
        expected += math.lgamma(left) + math.lgamma(right) - math.lgamma(left + right)
        expected += c * harmonic * math.log((1 - tree.time[node]) / (1 - start))
    assert tree.log_prior(0, 0, c) - tree.log_remaining[12:].sum() == pytest.approx(expected)


def test_a_tree_that_its_family_cannot_make_has_no_density():
    four_way = Tree([4, 4, 4, 4, -1], [1, 1, 1, 1, 0.5])
    assert four_way.log_prior(0, 0) == four_way.log_prior(0.3, -0.1) == -np.inf
    assert four_way.log_prior(0, 1) == -np.inf
    assert np.isfinite(four_way.log_prior(0.4, -0.1))
    assert priors.pydt(4, alpha=1).log_prior(0, 1) == 0


@pytest.mark.parametrize(
    ("theta", "alpha", "c"),
    [
        (-1, 0.2, 1),
        (1.2, -0.5, 1),
        (0.5, -0.5, 1),
        (0, 1.5, 1),
        (-2, None, 1),
        (None, 2, 1),
        (1e3, 0, 1),
    ],
)
def test_parameters_outside_the_families_are_refused(theta, alpha, c):
    with pytest.raises(ValueError, match="alpha"):
        check_parameters(theta, alpha, c)


@pytest.mark.parametrize(
    "fixed", [(None, None), (-1.5, None), (2, None), (None, 0.4), (None, -0.7)]
)
def test_learned_parameters_stay_in_a_family(fixed):
    hyperprior = Hyperprior.of(*fixed, None)
    for coordinates in np.random.default_rng(0).normal(scale=4, size=(200, 6)):
        theta, alpha, c = hyperprior.parameters(Scalars(*coordinates))
        check_parameters(theta, alpha, c)
        assert fixed[0] in (None, theta)
        assert fixed[1] in (None, alpha)
