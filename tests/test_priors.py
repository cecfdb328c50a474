from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import common_ancestors
from scipy.stats import chisquare, kstest

from sklearn_pydt import make_pydt, priors


def test_two_rows_part_as_the_divergence_function_says(rng):
    """They are still together at t with the probability (1 - t)^(c H_1)."""
    g = [
        priors.pydt(2, theta=1, alpha=0, c=3, random_state=rng).log_remaining[-1]
        for _ in range(1000)
    ]
    assert kstest(-1.5 * np.array(g), "expon").pvalue > 1e-3


@pytest.mark.parametrize(
    ("theta", "alpha", "most"), [(0, 0, 2), (-0.8, 0.4, 2), (2, -1, 2), (2, -0.5, 4)]
)
def test_a_family_reaches_its_most_children_and_no_more(theta, alpha, most):
    assert priors.pydt(300, theta=theta, alpha=alpha, random_state=0).n_children.max() == most


def test_rows_covary_by_the_time_that_they_shared():
    X, tree = make_pydt(6, 20000, theta=1, c=2, random_state=0)
    assert_allclose(X @ X.T / 20000, tree.time[common_ancestors(tree)], atol=0.04)


def test_the_nested_crp_approaches_the_ddt(rng):
    def statistics(draw):
        trees = [draw() for _ in range(800)]
        return np.array(
            [[t.time[-1], t.time[t.parent[0]], len(t.parent), t.size[t.parent[0]]] for t in trees]
        )

    ddt = statistics(lambda: priors.pydt(5, c=1.5, random_state=rng))
    gaps = []
    for n in (3, 12, 200):
        weights = 1.5 / (n - np.arange(n))
        crp = statistics(lambda: priors.nested_crp(5, n, concentration=weights, random_state=rng))  # noqa: B023
        gaps.append(np.abs(crp.mean(axis=0) - ddt.mean(axis=0)))
    assert (np.diff(np.max(gaps, axis=1)) < 0).all()
    assert (gaps[-1] < [0.035, 0.05, 0.15, 0.2]).all()


def test_the_coalescent_has_kingmans_ages_and_fair_pairs(rng):
    trees = [priors.coalescent(4, random_state=rng) for _ in range(2000)]
    assert_allclose(
        np.mean([tree.height[4:] for tree in trees], axis=0), [1 / 6, 1 / 2, 3 / 2], rtol=0.08
    )
    first_pairs = Counter(tuple(np.flatnonzero(tree.parent == 4)) for tree in trees)
    assert len(first_pairs) == 6
    assert chisquare(list(first_pairs.values())).pvalue > 1e-3


def test_stick_breaking_keeps_two_rows_together_as_its_sticks_say(rng):
    """Both pass a node with the chance b / (b + 2), and pick one child with 1 / (1 + gamma)."""
    trees = [
        priors.stick_breaking(5, alpha=8, decay=0.5, gamma=0.4, random_state=rng)
        for _ in range(2000)
    ]
    depths = [-tree.log_remaining[common_ancestors(tree)[1, 4]] for tree in trees]
    b = 8 * 0.5 ** np.arange(3)
    at_least = np.r_[1, np.cumprod(b / (b + 2) / 1.4), 0]
    counts = np.bincount(np.minimum(depths, 3).astype(int))
    assert chisquare(counts, -2000 * np.diff(at_least)).pvalue > 1e-3


def test_williams_lines_meet_with_one_chance_in_the_population(rng):
    trees = [priors.williams(5, 3, population=[2, 3, 6], random_state=rng) for _ in range(2000)]
    generations = [round(4 * tree.time[common_ancestors(tree)[1, 4]]) for tree in trees]
    chances = [5 / 6 * 2 / 3 * 1 / 2, 5 / 6 * 2 / 3 * 1 / 2, 5 / 6 * 1 / 3, 1 / 6]
    assert chisquare(np.bincount(generations), 2000 * np.array(chances)).pvalue > 1e-3


@pytest.mark.parametrize("bad", [{"alpha": 0}, {"alpha": np.inf}, {"gamma": np.nan}, {"decay": 2}])
def test_stick_breaking_refuses_bad_parameters(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        priors.stick_breaking(5, **bad)


@pytest.mark.parametrize("population", [0, 2.5, [2, 3], [2, 0, 3]])
def test_williams_refuses_a_bad_population(population):
    with pytest.raises(ValueError, match="population"):
        priors.williams(5, 3, population=population)


@pytest.mark.parametrize(
    "draw",
    [
        priors.pydt,
        priors.coalescent,
        priors.stick_breaking,
        lambda n, **seed: priors.nested_crp(n, 4, **seed),
        lambda n, **seed: priors.williams(n, 4, **seed),
    ],
)
def test_draws_are_seeded_and_take_any_size(draw):
    assert_array_equal(draw(20, random_state=1).parent, draw(20, random_state=1).parent)
    assert draw(1, random_state=0).n_leaves == 1
    with pytest.raises(ValueError, match="n_leaves"):
        draw(0)


def test_stick_breaking_refuses_only_what_would_go_too_deep():
    deep = {"alpha": 1e12, "decay": 1.0, "gamma": 1e-12}
    with pytest.raises(ValueError, match="limit"):
        priors.stick_breaking(5, **deep)
    for remedy in ({"alpha": 50.0}, {"decay": 0.9}, {"gamma": 0.1}):
        assert priors.stick_breaking(5, **deep | remedy, random_state=0).n_leaves == 5
