"""`mix --close` and `--sway`, against the speed of sound."""

import numpy as np
import pytest

import blindsep
from tests.signals import RATE, snr, voices

CM = RATE / 34300
"""In samples."""


def mixed(sources, **options):
    return blindsep.mix(sources, rate=RATE, **options)


@pytest.mark.parametrize("close", [10, 40])
def test_a_close_microphone_hears_its_talker_first_and_by_the_inverse_of_the_distance(close):
    near, far = mixed(np.eye(2, 100) * [[1], [0]], close=close).audio
    across = 150 - close  # the two face each other over a table
    assert np.abs(far).argmax() - np.abs(near).argmax() == pytest.approx((across - close) * CM, abs=1)
    direct = [np.linalg.norm(each[np.abs(each).argmax() - 8 :][:17]) for each in (near, far)]
    assert direct[0] / direct[1] == pytest.approx(across / close, rel=0.1)


@pytest.mark.parametrize("sway", [2, 6])
def test_a_sway_moves_the_arrival_by_about_that_distance(sway):
    clicks = np.tile(np.eye(1, RATE // 4, 100), 240)
    heard = mixed(clicks, close=50, room=0.12, sway=sway).audio[0, : clicks.size].reshape(240, -1)
    fine = np.fft.irfft(np.fft.rfft(heard[:, :256]), 16 * 256)
    # One of three dimensions leads to the microphone.
    assert 0.5 < fine.argmax(1).std() / 16 / CM / (sway / 3**0.5) < 1.5


def test_the_least_sway_is_the_still_room():
    assert snr(mixed(voices(2, 2), close=20, sway=1e-4).audio, mixed(voices(2, 2), close=20).audio) > 25


def test_a_sway_follows_the_seed_and_not_the_size_of_the_blocks():
    result, again, other = (mixed(voices(2, 2), sway=2, seed=seed) for seed in (1, 1, 2))
    assert snr(np.hstack(list(again.signal.blocks(5001))), result.audio) > 60
    assert snr(other.audio[:, :RATE], result.audio[:, :RATE]) < 10


@pytest.mark.parametrize(
    "options",
    [
        {"close": 0},
        {"close": 20, "mics": 3},
        {"close": 20, "delay": 1},
        {"sway": np.nan},
        {"sway": 2, "delay": 1},
        {"sway": 2, "mics": 64, "room": 1.2},
    ],
)
def test_places_that_cannot_be_simulated_are_refused(options):
    with pytest.raises(blindsep.OptionError, match=f"--{next(iter(options))}"):
        mixed(voices(2, 1), **options)
