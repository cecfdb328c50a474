import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score

from sklearn_pydt.related import InfiniteLatentAttributes

CLIQUES = np.kron(np.eye(2), np.ones((5, 5)))


def quick(A, **parameters):
    return InfiniteLatentAttributes(max_iter=20, n_init=2, random_state=0, **parameters).fit(A)


def draw_links(chance, rng):
    """Return a network, and a fifth of its pairs to hide."""
    A = np.triu(rng.random(chance.shape) < chance, 1)
    hidden = np.triu(rng.random(chance.shape) < 0.2, 1)
    return (A | A.T).astype(float), hidden | hidden.T


def test_planted_overlapping_features_are_recovered(rng):
    planted = rng.random((90, 3)) < 0.35
    chance = expit(-3.5 + 6.0 * planted @ planted.T)
    A, hidden = draw_links(chance, rng)
    model = InfiniteLatentAttributes(max_iter=400, random_state=0).fit(np.where(hidden, np.nan, A))

    assert np.abs(model.probabilities_ - chance)[hidden].mean() < 0.03
    # A group may be a feature, or the subclusters of one that attract themselves.
    groups = [
        np.isin(column, np.flatnonzero(np.diag(weight) > 2))
        for column, weight in zip(model.features_.T, model.weights_, strict=True)
    ]
    for feature in planted.T:
        assert max(np.mean(feature == group) for group in groups) > 0.95
    assert model.score(np.where(hidden, A, np.nan)) > -0.2


def test_subclusters_that_link_only_to_each_other_are_learned(rng):
    """More of them than the sampler starts with, in a ring with no link within a subcluster."""
    place = np.arange(72) % 6
    A, hidden = draw_links(np.where(np.isin((place[:, None] - place) % 6, [1, 5]), 0.95, 0.02), rng)
    model = InfiniteLatentAttributes(max_iter=200, n_init=2, random_state=0)
    model.fit(np.where(hidden, np.nan, A))
    assert roc_auc_score(A[hidden], model.probabilities_[hidden]) > 0.93
    assert [len(w) for w in model.weights_] == (model.features_.max(axis=0) + 1).tolist()


def test_score_is_the_mean_log_probability_of_the_known_pairs():
    model, A = quick(CLIQUES), np.full((10, 10), np.nan)
    A[0, 1] = A[1, 0] = A[3, 3] = 1
    A[0, 9] = A[9, 0] = 0
    chances = model.probabilities_[0, 1], 1 - model.probabilities_[0, 9]
    assert_allclose(model.score(A), np.log(chances).mean())
    with pytest.raises(ValueError, match="fitted on 10"):
        model.score(CLIQUES[:4, :4])
    with pytest.raises(NotFittedError):
        clone(model).score(A)


def test_the_form_of_the_matrix_its_diagonal_and_n_jobs_change_nothing():
    expected, A = quick(CLIQUES).probabilities_, CLIQUES + 7 * np.eye(10)
    assert_array_equal(expected, expected.T)
    for form in (A, sparse.csr_array(A), sparse.coo_matrix(A), A.tolist(), A.T, A > 0):
        assert_array_equal(quick(form).probabilities_, expected)
    assert_array_equal(quick(A, n_jobs=2).probabilities_, expected)
    assert_array_equal(A, CLIQUES + 7 * np.eye(10))


def test_masked_pairs_are_unknown():
    hidden = np.eye(10, dtype=bool)[::-1]
    expected = quick(np.where(hidden, np.nan, CLIQUES)).probabilities_
    assert_array_equal(quick(np.ma.array(CLIQUES, mask=hidden)).probabilities_, expected)


@pytest.mark.parametrize("value", [0, 1])
@pytest.mark.parametrize("n_nodes", [2, 12])
def test_empty_and_complete_networks_fit(value, n_nodes):
    assert quick(np.full((n_nodes, n_nodes), value)).probabilities_[0, 1].round() == value


def test_verbose_shows_progress(capsys):
    quick(CLIQUES, verbose=1)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("A", "message"),
    [
        (np.zeros((3, 4)), "square"),
        (np.zeros(3), "square"),
        ([[0, 1], [0, 0]], "symmetric"),
        ([[0, 1], [np.nan, 0]], "symmetric"),
        ([[0, 2], [2, 0]], "only 0, 1 and NaN"),
        ([[0, np.inf], [np.inf, 0]], "only 0, 1 and NaN"),
        ([[0]], "known pair"),
        (np.full((3, 3), np.nan), "known pair"),
        (sparse.coo_array((10**6, 10**6)), "at most 2000"),
    ],
)
def test_a_bad_matrix_is_refused(A, message):
    with pytest.raises(ValueError, match=message):
        quick(A)


@pytest.mark.parametrize("bad", [{"max_iter": 0}, {"n_init": 0}, {"n_jobs": 0}, {"verbose": -1}])
def test_a_bad_parameter_is_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        InfiniteLatentAttributes(**bad).fit(CLIQUES)
