import numpy as np
import pyroomacoustics
import pytest

from blindsep import bss
from tests.bss.scenes import STFT, images_from
from tests.pipeline.separation.room.scenes import images, recorded
from tests.signals import RATE, snr, worst_si_sdr


@pytest.mark.parametrize("channels", [2, 3])
@pytest.mark.parametrize(("name", "shape"), [("laplace", 1), ("gauss", 0)])
def test_each_step_is_that_of_pyroomacoustics(name, shape, channels):
    mix = recorded(images(channels, channels, seconds=4.0), noise_db=-30)
    spectra = bss.Stft(1024, 256).spectra(mix).astype(complex)
    spectra /= np.sqrt(np.mean(np.abs(spectra) ** 2, axis=(1, 2), keepdims=True))
    model, identity = bss.SourceModel(bins=None, shape=shape), np.tile(np.eye(channels), (len(spectra), 1, 1))
    for iterations in (1, 15):
        ours = bss.auxiva(spectra, source_model=model, iterations=iterations, initial=identity)
        _, theirs = pyroomacoustics.bss.auxiva(
            spectra.transpose(2, 0, 1), n_iter=iterations, model=name, proj_back=False, return_filters=True
        )
        outputs, expected = (np.abs(bss.projection_back(rows) @ spectra) for rows in (ours.demixing, theirs))
        assert snr(outputs, expected) > 50
    assert np.diff(ours.objective).min() > 0


@pytest.mark.parametrize("channels", [2, 4])
def test_alignment_and_the_local_model_beat_plain_auxiva(channels):
    parts = images(2, channels)
    mix = recorded(parts)
    spectra = STFT.spectra(mix)
    plain, aligned = bss.auxiva(spectra, 2, iterations=40), bss.aligned_auxiva(spectra, 2, RATE / STFT.size)
    scores = [worst_si_sdr(images_from(found, spectra, mix), parts[:, 0]) for found in (plain, aligned)]
    assert 5 < scores[0] < scores[1]
    assert plain.converged and not bss.auxiva(spectra, 2, iterations=2).converged
    np.testing.assert_allclose(aligned.demixing @ aligned.mixing, np.tile(np.eye(2), (STFT.bins, 1, 1)), atol=1e-6)


def test_a_source_model_of_ones_own_is_used():
    parts = images(2, 2)
    mix, true_powers = recorded(parts), np.abs(STFT.spectra(parts[::-1, 0])) ** 2

    class Oracle(bss.SourceModel):
        def variance(self, powers, floor):
            return true_powers / true_powers.mean(2, keepdims=True) + 1e-3

    spectra = STFT.spectra(mix)
    outputs = images_from(bss.auxiva(spectra, source_model=Oracle()), spectra, mix)
    assert min(map(snr, outputs, parts[::-1, 0])) > 15  # in the oracle's order, which is not that of the start


@pytest.mark.parametrize(
    ("spectra", "sources"), [(np.ones((5, 2, 9)), 2), (np.ones((2, 9), complex), 2), (np.ones((5, 2, 9), complex), 3)]
)
def test_what_is_no_spectra_or_too_many_sources_is_refused(spectra, sources):
    with pytest.raises(ValueError, match=r"complex array of 3|from 1 to 2"):
        bss.auxiva(spectra, sources)
