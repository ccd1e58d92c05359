import numpy as np
import pytest
from scipy.signal import fftconvolve

from blindsep import bss
from blindsep.bss.fir_descent import FirDescent
from blindsep.bss.subbands import Subbands
from blindsep.dsp.stacks import transform
from tests.bss.scenes import STFT, images_from, noise
from tests.pipeline.separation.room.scenes import images, recorded
from tests.signals import RATE, snr, worst_si_sdr

STEP, POINTS = 8, 48


def descent_from(demixing, spectrum):
    return FirDescent(demixing, spectrum, Subbands(STEP), np.ones(POINTS, np.float32), bss.SourceModel(3, 3))


def test_subbands_are_undone_away_from_the_edges():
    spectrum, subbands = noise(2, 120), Subbands(12)
    np.testing.assert_allclose(subbands.synthesise(subbands.analyse(spectrum))[:, 12:-12], spectrum[:, 12:-12], 1e-5)


def test_the_gradient_is_that_of_the_weighted_squares():
    spectrum, demixing = noise(3, 2, POINTS), noise(3, 3, POINTS)
    descent, others = descent_from(demixing, spectrum), [0, 2]
    weights = 1 / descent.variance(1)

    def cost(gains):
        """With the variances held still, after output 1 has lost the others through these gains."""
        row = demixing[1] - np.einsum("op,ocp->cp", gains, demixing[others])
        return np.sum(np.abs(Subbands(STEP).analyse(np.einsum("cp,csp->sp", row, spectrum))) ** 2 * weights)

    nudges = 1e-5 * np.eye(2 * POINTS).reshape(-1, 2, POINTS)
    slopes = [(cost(h) - cost(-h) + 1j * (cost(1j * h) - cost(-1j * h))) / 2e-5 for h in nudges]
    gradient = descent.gradient(descent.bands[1] * weights, descent.outputs[others])
    np.testing.assert_allclose(-2 * gradient.ravel(), slopes, rtol=1e-5, atol=1e-6)


def test_the_steps_keep_the_determinant_and_the_outputs_true():
    spectrum, demixing = noise(3, 2, POINTS), noise(3, 3, POINTS)
    descent = descent_from(demixing, spectrum)
    descent.run([(0, np.array([1, 2])), (2, np.array([0]))], 3)
    assert np.abs(descent.demixing - demixing).max() > 0.1
    np.testing.assert_allclose(np.linalg.det(descent.demixing.T), np.linalg.det(demixing.T), rtol=1e-5)
    np.testing.assert_allclose(descent.outputs, transform(descent.demixing[:, :, None], spectrum), atol=1e-4)


@pytest.mark.parametrize("level", [1, 1e-3])
def test_long_filters_beat_the_matrices_that_they_start_from(level):
    parts = level * images(2, 2, rt60=0.5)
    mix = recorded(parts)
    spectra = STFT.spectra(mix)
    initial = bss.aligned_auxiva(spectra, 2, RATE / STFT.size)
    fir = bss.refine_fir(mix, RATE, initial, bss.assign_microphones(initial.levels, reference=0))
    outputs = fftconvolve(fir.taps, mix[None], axes=2).sum(1)[:, fir.lead :][:, : mix.shape[1]]
    assert min(map(snr, outputs, parts[:, 0])) > worst_si_sdr(images_from(initial, spectra, mix), parts[:, 0]) + 3


def test_convergence_is_measured():
    mix = recorded(images(2, 2, seconds=4.0))
    initial = bss.aligned_auxiva(STFT.spectra(mix), 2, RATE / STFT.size)
    brief, ample = (bss.refine_fir(mix, RATE, initial, iterations=count, rounds_from=(0,)) for count in (2, 30))
    assert ample.converged and not brief.converged and ample.objective[-1] > brief.objective[-1]
