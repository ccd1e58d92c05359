import numpy as np
import pytest
from nara_wpe.wpe import wpe_v8
from scipy.signal import fftconvolve, lfilter

from blindsep.bss import SourceModel, Stft
from blindsep.dereverb import wpe
from tests.bss.scenes import noise
from tests.pipeline.deconvolution.scenes import in_room
from tests.signals import si_sdr, snr


def test_an_iteration_is_weighted_least_squares():
    spectra = noise(3, 2, 300)
    found = wpe(spectra, taps=3, delay=5, iterations=1, source_model=SourceModel(), floors=[0])
    heard, root = spectra[1], np.mean(np.abs(spectra[1]) ** 2, axis=0) ** -0.5
    past = np.array([np.pad(row, (lag, 0))[: len(row)] for row in heard for lag in (5, 6, 7)])
    expected = np.linalg.lstsq((past * root).T, (heard * root).T)[0].T
    assert found.filters[1].reshape(2, 6) == pytest.approx(expected, abs=1e-4)
    assert found.spectra[1] == pytest.approx(heard - expected @ past, abs=1e-4)


def test_the_papers_settings_give_what_nara_wpe_gives():
    heard = in_room(2, 4)[0] + 3e-3 * noise(2, 64_000).real
    spectra = Stft(512, 128).spectra(heard)
    ours = wpe(spectra, taps=8, source_model=SourceModel(), floors=[0], shrinkage=0).spectra
    assert snr(np.abs(ours), np.abs(wpe_v8(spectra.astype(complex), taps=8, delay=3, iterations=3))) > 40


def test_the_taps_in_time_dry_a_room_as_the_filters_in_each_bin_do():
    (heard, early), stft = in_room(2), Stft(768, 192)
    found = wpe(stft.spectra(heard), taps=30, delay=5, iterations=6)
    by_bin = stft.synthesise(found.spectra, 0, heard.shape[1])
    in_time = heard - fftconvolve(found.as_taps(stft), heard[None], axes=2).sum(1)[:, : heard.shape[1]]
    assert min(si_sdr(dry[0], early[0]) for dry in (by_bin, in_time)) > si_sdr(heard[0], early[0]) + 6
    assert found.converged and not wpe(stft.spectra(heard), iterations=1).converged


def test_fewer_frames_and_taps_for_each_bin_find_a_known_filter():
    dry = noise(2, 1, 4000)
    heard = lfilter([1], [1, 0, -0.5j, 0.2], dry).astype(np.complex64)
    options = {"delay": 2, "source_model": SourceModel(frames=243), "shrinkage": 0, "enough_frames": 100}
    found = wpe(heard, taps=np.array([4, 2]), **options)
    assert found.filters[:, 0, 0] == pytest.approx(np.array([[0.5j, -0.2, 0, 0]] * 2), abs=0.07)
    assert snr(found.spectra.real, dry.real) > 20
