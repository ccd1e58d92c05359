from dataclasses import replace

import numpy as np
import pytest

from blindsep.dsp.signal import Samples
from blindsep.io.modelfile import read_model, write_model
from tests.pipeline.separation.room.scenes import images, recorded, separated
from tests.signals import RATE, snr, voices, worst_si_sdr

ANGLES = np.array([0.25, 0.7, 1.3])
PANS = np.array([np.cos(ANGLES), np.sin(ANGLES)])


@pytest.fixture(scope="module")
def panned():
    mix = PANS @ voices(3, 6.0)
    return mix, *separated(mix, sources=3)


def test_three_talkers_on_two_microphones():
    parts = images(3, 2, rt60=0.12)
    mix = recorded(parts)
    outputs, fit = separated(mix, sources=3, reference=1)
    assert fit.sources == 3 and not fit.panned
    assert worst_si_sdr(outputs, parts[:, 1]) > 4  # from about -3
    assert snr(outputs.sum(0), mix[1]) > 60


def test_a_panned_mix_comes_apart_from_left_to_right(panned):
    _, outputs, fit = panned
    assert fit.panned and fit.microphones == (0, 0, 1)
    assert min(map(snr, outputs, PANS.max(0)[:, None] * voices(3, 6.0))) > 8


def test_any_stretch_renders_alone_and_from_a_saved_model(panned, tmp_path):
    mix, outputs, fit = panned
    with (tmp_path / "model.npz").open("wb") as file:
        write_model(file, fit.model, RATE, "")
    stretch = read_model(tmp_path / "model.npz")[0].render(Samples(mix, RATE), 30_001, 33_000)
    np.testing.assert_allclose(stretch, outputs[:, 30_001:33_000], atol=1e-5)


def test_silence_renders_as_silence(panned):
    assert not panned[2].model.render(Samples(np.zeros((2, 9000)), RATE), 0, 9000).any()


def test_a_damaged_model_is_refused(panned):
    model = panned[2].model
    for damage in ({"microphones": (0, 1, 2)}, {"microphones": (0, 1)}, {"covariances": -model.covariances}):
        with pytest.raises(ValueError):
            replace(model, **damage)
