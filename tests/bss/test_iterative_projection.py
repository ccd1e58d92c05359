import numpy as np
import pytest

from blindsep.bss.iterative_projection import iterative_projection
from blindsep.bss.outer import Outer


def draw(rng, kind, *shape):
    values = rng.standard_normal(shape)
    return values + 1j * rng.standard_normal(shape) if kind is complex else values


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("batch", [(), (5,)])
@pytest.mark.parametrize("channels", [2, 3, 6])
def test_packed_products_agree_with_the_plain_sums(kind, batch, channels):
    rng = np.random.default_rng(0)
    frames, demixing = draw(rng, kind, *batch, channels, 40), draw(rng, kind, *batch, channels, channels)
    weights, outer = rng.random((*batch, channels, 40)), Outer.of(frames)
    expected = np.einsum("...st,...it,...jt->...sij", weights, frames, frames.conj()) / 40
    np.testing.assert_allclose(outer.powers(demixing), np.abs(demixing @ frames) ** 2, atol=1e-10)
    np.testing.assert_allclose(outer.covariances(weights), expected, atol=1e-10)


def test_a_tile_stands_for_the_mean_of_its_samples():
    rng = np.random.default_rng(0)
    tiles, demixing = rng.standard_normal((7, 3, 16)), rng.standard_normal((3, 3))
    np.testing.assert_allclose(Outer.of_tiles(tiles).powers(demixing), ((demixing @ tiles) ** 2).mean(2).T)


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("batch", [(), (300,)])
@pytest.mark.parametrize("channels", [2, 3, 6])
def test_projection_raises_the_likelihood_until_the_mixture_is_undone(kind, batch, channels):
    rng = np.random.default_rng(1)
    variances = np.exp(6 * rng.standard_normal((channels, 200)).clip(-1.5, 1.5))
    mixing = draw(rng, kind, *batch, channels, channels) + 4 * np.eye(channels)
    outer = Outer.of(mixing @ (draw(rng, kind, *batch, channels, 200) * variances**0.5))
    covariances, demixing = outer.covariances(1 / variances), np.tile(np.eye(channels), (*batch, 1, 1))
    likelihoods = []
    for _ in range(12):
        demixing = iterative_projection(demixing, covariances)
        likelihoods.append(2 * np.linalg.slogdet(demixing)[1] - (outer.powers(demixing) / variances).mean(-1).sum(-1))
    assert np.diff(likelihoods, axis=0).min() > -1e-4
    overall = np.abs(demixing @ mixing)
    assert np.median(overall.sum(-1) / overall.max(-1)) < 1.01
