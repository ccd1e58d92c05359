from itertools import permutations

import numpy as np
import pytest

from blindsep.bss.permutation_alignment import best_orders, order_bands
from blindsep.bss.subbands import Subbands
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stacks import invert, multiply, solve_positive, transform
from blindsep.pipeline.separation.quality import assess
from tests.signals import RATE, voices


def noise(*shape):
    return np.random.default_rng(0).standard_normal((*shape, 2)).view(complex)[..., 0]


@pytest.mark.parametrize("size", [2, 3, 5])
def test_stacks_agree_with_lapack(size):
    matrices, vectors = noise(size, size, 20), noise(size, 20)
    np.testing.assert_allclose(invert(matrices).T, np.linalg.inv(matrices.T), atol=1e-7)
    positive = multiply(matrices, matrices.conj().swapaxes(0, 1))
    np.testing.assert_allclose(transform(positive, solve_positive(positive, vectors)), vectors, atol=1e-8)
    assert np.isfinite(invert(np.ones_like(matrices))).all() and np.isfinite(invert(0 * matrices)).all()


@pytest.mark.parametrize("width", [1, 3, 27])
def test_a_moving_mean_is_exact_beside_a_loud_value(width):
    values = np.random.default_rng(0).random(100, np.float32)
    values[20] = 1e20
    expected = np.convolve(values.astype(float), np.ones(width) / width, "same")
    np.testing.assert_allclose(moving_mean(values[:, None], width, 0)[13:-13, 0], expected[13:-13], rtol=1e-5)
    np.testing.assert_allclose(moving_mean(np.ones(4), width), 1)


def test_subbands_are_undone_away_from_the_edges():
    spectrum, subbands = noise(2, 120), Subbands(12)
    np.testing.assert_allclose(subbands.synthesise(subbands.analyse(spectrum))[:, 12:-12], spectrum[:, 12:-12], 1e-5)


@pytest.mark.parametrize("sources", [2, 3, 5])
@pytest.mark.parametrize("run", [1, 130])
def test_scrambled_bands_and_blocks_of_bands_are_put_in_one_order(sources, run):
    rng = np.random.default_rng(sources)
    powers = np.exp(1.5 * rng.standard_normal((sources, 200))) * rng.exponential(size=(520, sources, 200))
    scramble = rng.permuted(np.tile(np.arange(sources), (520 // run, 1)), axis=1).repeat(run, 0)
    order = order_bands(np.take_along_axis(powers, scramble[..., None], 1).astype(np.float32), 8.0)
    assert len(np.unique(np.take_along_axis(scramble, order, 1), axis=0)) == 1


def test_a_clear_order_is_found_from_any_start():
    orders = np.array(list(permutations(range(4))))
    match = np.eye(4)[orders] + 0.3 * np.random.default_rng(0).random((24, 4, 4))
    np.testing.assert_array_equal(best_orders(match), orders)


def test_the_quality_figure_follows_the_leak():
    sources = voices(2)
    heard = np.tile(sources.sum(0), (2, 1))
    figures = []
    for leak in (0.5, 0.1, 0.03):
        first, _ = assess(np.array([[1 - leak, leak], [leak, 1 - leak]]) @ sources, heard, RATE)
        figures.append(first.gain_db)
        assert first.is_poor == (leak == 0.5)
    assert figures[0] == 0 and 0 < figures[1] < 20 and figures[2] - figures[1] == pytest.approx(10.5, abs=2)
