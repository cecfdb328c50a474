import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from sklearn_pydt._inference.neighbours import nearest_neighbours, spatial_order


def exact(points):
    return cdist(points, points).argsort(axis=1)[:, 1:13]


@pytest.mark.parametrize("n", [2, 5, 64])
def test_one_bucket_is_exact(n, rng):
    points = rng.normal(size=(n, 3))
    assert_array_equal(nearest_neighbours(points, rng, lambda: None), exact(points))


def test_most_true_neighbours_are_found(rng):
    points = rng.normal(size=(1500, 4)) @ rng.normal(size=(4, 50))
    found = nearest_neighbours(points, rng, lambda: None)
    assert all(len(set(row)) == 12 for row in found)
    assert (found[:, :, None] == exact(points)[:, None]).any(axis=2).mean() > 0.8


def test_equal_points_are_ordered_too(rng):
    assert sorted(spatial_order(np.zeros((700, 2)), rng, lambda: None)) == list(range(700))
