"""Echoes that no fixed filter undoes, and those too short for the cepstrum."""

import numpy as np
import pytest
import soxr
from scipy import ndimage, signal

import blindsep
from tests.pipeline.deconvolution.scenes import delays, echoed, restored, speech_without_repeats
from tests.signals import RATE, convolved, room_response, si_sdr, snr, voices


def one_side_of_a_call(through_a_room):
    """The second talker's voice comes back a quarter of a second later."""
    talk = speech_without_repeats(28)
    seconds = np.arange(len(talk)) / RATE
    back = ndimage.shift(talk * (seconds % 7 > 3.5), RATE // 4, order=0)
    if through_a_room:
        thin = signal.sosfilt(signal.butter(4, 250, "highpass", fs=RATE, output="sos"), back)
        back = convolved(np.tanh(5 * thin), room_response([8], [1], 0, rt60=0.25, tail=0.05))[0]
    return talk + 0.3 * back * talk.std() / back.std(), talk


@pytest.mark.parametrize(("through_a_room", "least_db"), [(False, 9), (True, 5)])
def test_the_echo_of_one_talker_falls_by_about_what_is_said(through_a_room, least_db):
    heard, talk = one_side_of_a_call(through_a_room)
    output, result = restored(heard)
    gain_db = si_sdr(output, talk) - si_sdr(heard, talk)
    assert gain_db > least_db and delays(result) == pytest.approx([250], abs=3)
    assert result.evidence["echoes"][0]["lowered_db"] == pytest.approx(gain_db, abs=5)


@pytest.mark.parametrize("delay_s", [0.05, 0.16])
def test_an_echo_whose_delay_drifts_is_followed(delay_s):
    talk = speech_without_repeats(28)
    heard = talk + 0.6 * ndimage.shift(soxr.resample(talk, 1, 1 + 1.5e-4, "VHQ"), delay_s * RATE, order=0)[: len(talk)]
    assert si_sdr(restored(heard)[0], talk) > si_sdr(heard, talk) + 12


def test_a_channel_without_the_echo_is_untouched_and_the_model_serves_again(tmp_path):
    heard, talk = one_side_of_a_call(True)
    both = np.array([heard, talk], np.float32)
    result = restored(both, output=blindsep.Output(model=tmp_path / "call.model"))[1]
    output = result.audio.astype(float)
    assert np.array_equal(output[1], both[1]) and delays(result, 2) == []
    assert snr(blindsep.apply(tmp_path / "call.model", both, rate=RATE).audio, output) > 100


@pytest.mark.parametrize(("delay_ms", "gain", "rate"), [(0.8, 0.8, RATE), (1.9, -0.7, RATE), (1.3, 0.8, 48000)])
def test_two_microphones_mixed_to_one_lose_their_comb(delay_ms, gain, rate):
    dry = soxr.resample(voices(1)[0], RATE, rate)
    output, result = restored(echoed(dry, {delay_ms: gain}, rate=rate), rate)
    assert delays(result) == pytest.approx([delay_ms], abs=0.02) and si_sdr(output, dry) > 18


@pytest.mark.parametrize("note_s", [0.4, 2, 20])
@pytest.mark.parametrize("seed", range(3))
def test_held_and_repeated_notes_come_back_sample_for_sample(note_s, seed):
    seconds, rng = np.arange(10 * RATE) / RATE, np.random.default_rng(seed)
    hertz = 110 * 2 ** (rng.integers(24, size=26) / 12)[(seconds // note_s).astype(int)]
    turns = 2 * np.pi * np.cumsum(hertz) / RATE
    notes = sum(np.sin(order * turns) / order for order in range(1, 12)) * np.exp(-seed * (seconds % note_s) / note_s)
    notes = (0.2 * notes).astype(np.float32)
    assert np.array_equal(restored(notes)[0], notes)
