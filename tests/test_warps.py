import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import NOISES, quick, random_chain
from scipy.integrate import cumulative_trapezoid

from sklearn_pydt import PYDTDensity
from sklearn_pydt._columns.cells import Intervals
from sklearn_pydt._columns.warp import KNOTS, Warp
from sklearn_pydt._inference import run
from sklearn_pydt._inference.warping import WarpSearch, _log_likelihood


def test_forward_inverse_and_slope_agree(rng):
    warp = Warp(KNOTS, np.exp(0.5 * rng.normal(size=(len(KNOTS), 2))), 50.0)
    values = np.sinh(rng.uniform(-5, 5, size=(500, 2)))
    warped, slope = warp.forward(values)
    assert_allclose(warp.inverse(warped), values, atol=1e-7)
    assert_allclose((warp.forward(values + 1e-6)[0] - warped) / 1e-6, slope, rtol=1e-3, atol=1e-7)
    assert np.isnan(warp.inverse(warp.forward(np.full((1, 2), np.nan))[0])).all()


def test_a_spline_is_the_integral_of_its_slopes(rng):
    slopes = np.exp(0.5 * rng.normal(size=(len(KNOTS), 1)))
    grid = np.linspace(-20, 20, 400_001)
    integral = cumulative_trapezoid(np.interp(grid, KNOTS, slopes[:, 0]), grid, initial=0)
    bent = Warp(KNOTS, slopes, np.inf).bend(grid[:, None])[0][:, 0]
    assert_allclose(bent, integral - integral[200_000], atol=1e-5)


@pytest.mark.parametrize("noise", [0.05, NOISES[1:]], ids=["one band", "three"])
@pytest.mark.parametrize("n_unwarped", [0, 1])
def test_the_gradient_equals_finite_differences(n_unwarped, noise, rng):
    chain = random_chain(40, 3, 1.0, 0.0, seed=0, n_unwarped=n_unwarped, noise=noise)
    lower, upper = chain.leaves.copy(), chain.leaves.copy()
    is_censored = lower[:, 0] < -0.5
    lower[is_censored, 0], upper[is_censored, 0] = -np.inf, -0.5
    lower[::7, 1], upper[::7, 1] = -np.inf, np.inf
    lower[:, 2], upper[:, 2] = np.floor(lower[:, 2]), np.ceil(upper[:, 2])
    chain.set_intervals(Intervals(lower, upper))
    standard = chain.unwarped()
    search = WarpSearch(standard, power_warps_only=False)
    search.coefficients = start = 0.1 * rng.normal(size=search.coefficients.shape)

    def height(coefficients):
        return _log_likelihood(chain, standard, Warp(KNOTS, search._slopes(coefficients), np.inf))

    steps = 1e-5 * np.eye(start.size).reshape(-1, *start.shape)
    numerical = [(height(start + step) - height(start - step)) / 2e-5 for step in steps]
    height(start)
    assert_allclose(search._derivatives(chain, standard)[0].ravel(), numerical, atol=1e-4)


def test_the_warps_of_a_long_sorted_table_span_all_of_it(rng, monkeypatch):
    spanned = []
    monkeypatch.setattr(run, "ENOUGH_ROWS", 50)
    monkeypatch.setattr(run, "WarpSearch", lambda cells, _: spanned.append(cells))
    quick(PYDTDensity, np.sort(rng.normal(size=(300, 1)), axis=0), n_init=1)
    assert len(spanned[0]) < 60 and 0.3 < np.mean(spanned[0] > 0) < 0.7
