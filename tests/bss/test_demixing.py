import numpy as np
import pytest

import blindsep
from blindsep import bss
from tests.pipeline.separation.room.scenes import DELAYS, images, recorded
from tests.signals import RATE, room_response, snr, voices

MIXING = np.array([[1, 0.6, 0.1], [0.5, 1, 0.3], [0.2, 0.4, 1], [0.3, -0.3, 0.5]])


@pytest.mark.parametrize("level", [1e-9, 1, 1e9])
@pytest.mark.parametrize(("method", "error"), [(bss.gaussian_ica, 1e-3), (bss.infomax, 0.03)])
def test_the_mixing_matrix_is_found_at_any_level_and_offset(method, error, level):
    found = method(level * (MIXING @ voices(3, 4) + 0.1))
    order = np.abs(found.mixing).argmax(0).argsort()
    np.testing.assert_allclose(found.mixing[:, order] / np.diag(found.mixing[:, order]), MIXING, atol=error)
    np.testing.assert_allclose(found.demixing @ found.mixing, np.eye(3), atol=1e-9)
    assert found.converged


def test_a_fit_that_is_cut_short_has_not_converged():
    mix = MIXING @ voices(3, 4)
    assert not bss.gaussian_ica(mix, iterations=1).converged and not bss.infomax(mix, steps=50).converged


def test_projection_back_gives_each_source_as_its_microphone_hears_it():
    demixing = np.array([[3], [-0.1], [7]]) * np.linalg.pinv(MIXING)
    np.testing.assert_allclose(bss.projection_back(demixing, 3) @ MIXING, np.diag(MIXING[3]), atol=1e-12)
    np.testing.assert_allclose(bss.projection_back(demixing, np.arange(3)) @ MIXING, np.eye(3), atol=1e-12)


@pytest.mark.parametrize("mics", [2, 4])
def test_a_rooms_demixing_and_mixing_are_read_from_the_result(mics):
    mix, stft = recorded(images(2, mics, rt60=0.1)), bss.Stft(8192, 2048)
    model = blindsep.separate(mix, rate=RATE, sources=2, reference=1).fit.model
    demixing = bss.frequency_response(model, stft.size)
    mixing = bss.estimate_mixing(demixing, stft.spectra(mix))

    gains = [np.where(np.arange(mics) == source, 1, 0.8) for source in range(2)]
    responses = [room_response(DELAYS[k][:mics], gains[k], k, 0.1, 0.02) for k in range(2)]
    true, speech = np.fft.rfft(responses, stft.size).T, slice(150, 2000)
    relative = (true / true[:, :1])[speech]
    assert np.median(np.abs(mixing[speech] - relative)) < 0.05
    assert np.median(np.abs(demixing[speech] @ relative - np.eye(2))) < 0.05


def test_a_matrix_has_one_response_and_a_wiener_filter_none():
    sources = voices(3, 3)
    model = blindsep.separate(MIXING[:2, :2] @ sources[:2], rate=RATE).fit.model
    assert snr(np.abs(bss.frequency_response(model, 8) @ MIXING[:2, :2]), np.tile(np.eye(2), (5, 1, 1))) > 55
    with pytest.raises(ValueError, match="Wiener"):
        bss.frequency_response(blindsep.separate(MIXING[:2] @ sources, rate=RATE, sources=3).fit.model, 8)
