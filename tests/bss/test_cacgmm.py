import numpy as np
from scipy.special import softmax

from blindsep import bss
from tests.bss.scenes import noise

OWNERS = np.random.default_rng(1).integers(3, size=600)
STEERING = np.array([[1, 1], [1, -1], [1, 1j]])
SPECTRA = STEERING[OWNERS].T * noise(4, 1, 600) + 0.05 * noise(600, 2, 4).T


def test_an_iteration_is_the_papers_equations():
    initial = softmax(np.random.default_rng(2).standard_normal((1, 3, 600)), axis=1)
    found, directions = bss.cacgmm(SPECTRA, 3, iterations=1, initial=initial), SPECTRA[2]
    directions = directions / np.linalg.norm(directions, axis=0)
    densities = []
    for masks in initial[0]:
        covariance = (masks * directions) @ directions.conj().T
        distances = np.einsum("it,ij,jt->t", directions.conj(), np.linalg.inv(covariance), directions).real
        densities.append(masks.mean() / np.linalg.det(covariance).real / distances**2)
    np.testing.assert_allclose(found.masks[2], densities / np.sum(densities, axis=0), atol=1e-3)


def test_three_directions_are_found_on_two_channels():
    found = bss.cacgmm(SPECTRA, 3, iterations=100)
    assert found.converged and np.diff(found.objective).min() > -1e-4
    for clusters in found.masks.argmax(1):
        table = np.histogram2d(OWNERS, clusters, 3)[0]
        assert table.max(1).sum() > 570 and len(set(table.argmax(1))) == 3


def test_weights_guide_the_order():
    may_be_active = np.maximum(np.eye(3)[OWNERS].T, np.random.default_rng(2).integers(2, size=(3, 600)))
    found = bss.cacgmm(SPECTRA, 3, initial=may_be_active[None] / 2, weights=lambda _: may_be_active[None])
    assert np.mean(found.masks.argmax(1) == OWNERS) > 0.97
