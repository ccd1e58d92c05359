from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import fftconvolve

from blindsep.dsp.signal import Samples
from blindsep.dsp.stft import Stft
from blindsep.io.modelfile import read_model, write_model
from blindsep.models.base import Fit
from blindsep.models.compound import Chain, Schedule, SideBySide
from blindsep.models.echoes import Echo, EchoFilter
from blindsep.models.live import Follower, Learning
from blindsep.models.matrix import Centring, Matrix
from blindsep.models.taps import Taps
from blindsep.models.treble import Treble
from blindsep.models.wiener import Wiener

rng = np.random.default_rng(0)
NOISE = Samples(rng.standard_normal((2, 20000)).astype(np.float32), 8000)
MATRIX = Matrix(rng.standard_normal((2, 2)))
TAPS = Taps(rng.standard_normal((2, 2, 300)) / 20, 40)
ECHOES = SideBySide((EchoFilter.undoing([Echo(40.3, np.array([0.5]))]),) * 2)
WIENER = Wiener(Stft(64, 16), np.tile(np.array([[[2, 1], [1, 1]], [[1, -1j], [1j, 2]]]), (33, 1, 1, 1)), (0, 1))
MODELS = [
    MATRIX,
    TAPS,
    ECHOES,
    WIENER,
    Chain((Centring(np.array([0.1, -0.2])), TAPS, ECHOES)),
    SideBySide((Taps(TAPS.taps[:1, :1]), Matrix(np.eye(1)))),
    Schedule((MATRIX, TAPS, ECHOES), (5000, 5600), 500),
    Treble(TAPS, Stft(64, 32), 20, (1, 0)),
]


@pytest.mark.parametrize("model", MODELS)
@given(size=st.integers(150, 25000))
def test_the_block_size_changes_nothing(model, size):
    output = model.applied_to(NOISE)
    np.testing.assert_allclose(np.hstack(list(output.blocks(size))), output.whole(), atol=2e-5)


@pytest.mark.parametrize("model", MODELS)
def test_a_stream_gives_what_a_file_gives(model):
    blocks = np.array_split(NOISE.samples, 130, axis=1)
    streamed = np.hstack(list(Follower(Fit(model), NOISE.rate).follow(blocks)))
    np.testing.assert_allclose(streamed, model.applied_to(NOISE).whole(), atol=2e-5)


@pytest.mark.parametrize("model", MODELS)
def test_a_saved_model_gives_the_same_output(model, tmp_path):
    with (tmp_path / "model.npz").open("wb") as file:
        write_model(file, model, 8000, "found")
    loaded, rate, summary = read_model(tmp_path / "model.npz")
    assert (rate, summary) == (8000, "found")
    np.testing.assert_array_equal(loaded.applied_to(NOISE).whole(), model.applied_to(NOISE).whole())


def test_taps_convolve():
    expected = fftconvolve(NOISE.samples[None], TAPS.taps, axes=2).sum(1)[:, 40:20040]
    np.testing.assert_allclose(TAPS.applied_to(NOISE).whole(), expected, atol=2e-5)


def test_a_schedule_fades_evenly_and_keeps_its_main_model():
    loud, soft = Matrix(np.eye(1)), Matrix(np.eye(1) / 2)
    schedule = Schedule((loud, soft), (100,), 50, main=1)
    output = schedule.applied_to(Samples(np.ones((1, 300)), 8000)).whole()[0]
    np.testing.assert_allclose(output, np.interp(np.arange(300), [100, 150], [1, 0.5]))
    assert schedule.portable() is soft


def test_a_stream_adopts_each_fit_an_interval_later_without_a_jump():
    def refit(recent, current):
        return Fit(Matrix(np.eye(1) * recent.seconds))

    follower = Follower(Fit(Matrix(np.zeros((1, 1)))), 1000, Learning(refit, 2, 1, 0))
    output = np.hstack(list(follower.follow([np.ones((1, 20), np.float32)] * 250)))[0]
    assert output[[1500, 2500, 3500, 4500]].tolist() == [0, 1, 2, 2]
    assert np.abs(np.diff(output)).max() <= 1.001 / 20


def test_a_model_file_of_format_1_still_opens_and_sounds_the_same():
    """It holds every kind of part. Never make it again: users' files are like it."""
    model, rate, _ = read_model(Path(__file__).with_name("format-1.npz"))
    chirps = np.sin(np.arange(600) ** 2 * [[1e-3], [2.3e-3]]).astype(np.float32)
    expected = np.load(Path(__file__).with_name("format-1-output.npy"))
    np.testing.assert_allclose(model.applied_to(Samples(chirps, rate)).whole(), expected, atol=2e-4)
