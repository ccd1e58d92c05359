from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize, rosen, rosen_der

from blindsep.dsp.lbfgs import minimise
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stacks import invert, multiply, solve_positive, transform
from blindsep.dsp.viterbi import likeliest_states


def noise(*shape):
    return np.random.default_rng(0).standard_normal((*shape, 2)).view(complex)[..., 0]


@pytest.mark.parametrize("size", [2, 3, 5])
def test_stacks_agree_with_lapack(size):
    matrices, vectors = noise(size, size, 20), noise(size, 20)
    np.testing.assert_allclose(invert(matrices).T, np.linalg.inv(matrices.T), atol=1e-7)
    positive = multiply(matrices, matrices.conj().swapaxes(0, 1))
    np.testing.assert_allclose(transform(positive, solve_positive(positive, vectors)), vectors, atol=1e-8)
    assert np.isfinite(invert(np.ones_like(matrices))).all() and np.isfinite(invert(0 * matrices)).all()


@pytest.mark.parametrize("width", [1, 2, 3, 5, 10, 15, 27])
def test_a_moving_mean_has_its_width_and_is_exact_beside_a_loud_value(width):
    values = np.random.default_rng(0).random(100, np.float32)
    values[20] = 1e20
    kernel = np.ones(width) if width % 2 else np.convolve(np.ones(width), [0.5, 0.5])
    expected = np.convolve(values.astype(float), kernel / width, "same")
    np.testing.assert_allclose(moving_mean(values[:, None], width, 0)[13:-13, 0], expected[13:-13], rtol=1e-5)
    np.testing.assert_allclose(moving_mean(np.ones(4), width), 1)


def test_lbfgs_finds_the_bottom_of_a_curved_valley_about_as_soon_as_scipys():
    def descent(steps):
        return minimise(lambda at: (rosen(at), lambda: rosen_der(at)), start, lambda slope: slope / 500, steps, 1e-14)

    start = np.array([-1.2, 1.0])
    whole, cut_short = descent(200), descent(5)
    assert whole.point == pytest.approx([1, 1], abs=1e-4) and whole.converged
    assert len(whole.losses) < 2 * minimize(rosen, start, jac=rosen_der, method="L-BFGS-B").nit
    assert cut_short.losses[-1] == rosen(cut_short.point) > 1 and not cut_short.converged


@given(st.integers(0, 1000), st.floats(0, 3))
def test_viterbi_finds_the_best_of_all_paths(seed, cost):
    gains = np.random.default_rng(seed).standard_normal((3, 6))

    def total(states):
        return gains[list(states), range(6)].sum() - cost * sum(one != two for one, two in pairwise(states))

    assert total(likeliest_states(gains, cost)) == pytest.approx(max(map(total, product(range(3), repeat=6))))
