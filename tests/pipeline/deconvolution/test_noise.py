"""The suppressor after a room's filter, and `--denoise`."""

import numpy as np
import pytest
import soxr
from scipy import signal

import blindsep
from blindsep.errors import OptionError
from blindsep.suppression import find_hum
from tests.pipeline.deconvolution.scenes import in_room, restored, speech_without_repeats
from tests.signals import RATE, convolved, room_response, si_sdr, snr, voices

PAUSE = slice(RATE // 4, RATE)


def fan(length, seed=0):
    noise = signal.lfilter([1, -0.6], [1, -0.95], np.random.default_rng(seed).standard_normal(length))
    return noise / noise.std()


def buzz(length, hertz, wander_hz=0.0, rate=RATE):
    turns = 2 * np.pi * np.cumsum(hertz + wander_hz * np.sin(0.5 * np.arange(length) / rate)) / rate
    wave = sum(np.sin(order * turns + order**2) / order for order in range(1, 40))
    return wave / wave.std()


def after_a_pause(samples):
    return np.pad(samples, (RATE + RATE // 4, 0))


def drop_db(before, after):
    return 10 * np.log10(before.var() / after.var())


def test_the_suppressor_lowers_a_rooms_tails_and_keeps_its_tone():
    (wet,), (early,) = in_room(1)
    wet, early = after_a_pause(wet), after_a_pause(early)
    heard = wet + 0.01 * wet.std() * fan(len(wet))
    (linear, _), (output, result) = restored(heard, suppress=0), restored(heard)
    levels = np.convolve(early**2, np.ones(800), "same")
    tails = (levels < 0.01 * levels.mean()) & (np.arange(len(wet)) > 2 * RATE)
    assert drop_db(linear[tails], output[tails]) > 1.5 and si_sdr(output, early) > si_sdr(linear, early) - 0.2
    assert -0.5 < drop_db(heard[PAUSE], output[PAUSE]) < 2
    assert result.evidence["quality_db"][0] == pytest.approx(si_sdr(output, early) - si_sdr(heard, early), abs=3)


def test_a_dry_channel_beside_a_room_is_copied_and_claims_no_gain():
    heard = np.array([in_room(1)[0][0], voices(2)[1]], np.float32)
    result = blindsep.deconvolve(heard, rate=RATE)
    wet_db, dry_db = result.evidence["quality_db"]
    assert np.array_equal(result.audio[1], heard[1]) and dry_db == 0 and f"about {wet_db:.0f} dB" in result.summary


def test_without_the_suppressor_the_summary_gives_the_level_of_what_went():
    (wet,), _ = in_room(1)
    output, result = restored(wet, suppress=0)
    assert result.evidence["removed_db"] == pytest.approx(-snr(wet, output), abs=1.5) and result.fit.model.is_fixed


@pytest.mark.parametrize("rate", [RATE, 44100])
def test_a_fan_goes_and_the_summary_says_by_how_much(rate):
    voice = after_a_pause(voices(1)[0])
    voice, heard = (soxr.resample(each, RATE, rate) for each in (voice, voice + 0.3 * voice.std() * fan(len(voice))))
    output, result = restored(heard, rate, denoise=True)
    measured_db = drop_db(heard[rate // 4 : rate], output[rate // 4 : rate])
    assert si_sdr(output, voice) > si_sdr(heard, voice) + 4 and measured_db > 15
    assert result.evidence["quieter_db"] == pytest.approx(measured_db, abs=5)
    limited = restored(heard, rate, denoise=True, suppress=6)[0]
    assert 5 < drop_db(heard[rate // 4 : rate], limited[rate // 4 : rate]) < 6.1


def test_clean_speech_held_notes_and_silence_are_spared():
    seconds = np.arange(9 * RATE) / RATE
    chord = sum(np.sin(2 * np.pi * order * hertz * seconds) / order for hertz in (196, 247, 294) for order in (1, 2, 3))
    assert snr(restored(0.1 * chord, denoise=True)[0], 0.1 * chord) > 25
    voice = after_a_pause(voices(1)[0])
    output = restored(voice, denoise=True)[0]
    assert snr(output, voice) > 30 and not output[:RATE].any()


@pytest.mark.parametrize(("hertz", "wander_hz", "rate"), [(50.1, 0, RATE), (59.9, 0.1, RATE), (50, 0.05, 48000)])
def test_hum_is_cancelled_under_the_voice_too(hertz, wander_hz, rate):
    voice = soxr.resample(voices(1)[0], RATE, rate)
    heard = voice + 0.1 * voice.std() * buzz(len(voice), hertz, wander_hz, rate)
    output, result = restored(heard, rate, denoise=True)
    assert snr(output, voice) > 33 and result.evidence["hum_hz"] == pytest.approx(hertz, abs=0.11)
    assert result.evidence["hum_db"] == pytest.approx(-20, abs=0.5)
    assert np.array_equal(restored(heard, rate)[0], heard.astype(np.float32))


@pytest.mark.parametrize("seed", range(5))
def test_noise_and_a_note_at_a_multiple_of_the_mains_are_no_hum(seed):
    note = np.sin(2 * np.pi * 50 * (3 + seed) * np.arange(8 * RATE) / RATE)
    assert find_hum((fan(8 * RATE, seed) + note).astype(np.float32), RATE) is None


def test_separate_cancels_hum_before_it_counts_the_sources():
    sources = voices(2)
    heard = np.array([[1, 0.5], [0.4, 1]]) @ sources + np.outer([0.02, -0.01], buzz(sources.shape[1], 50))
    result = blindsep.separate(heard, rate=RATE, denoise=True)
    assert result.evidence["hum_hz"] == 50 and min(map(si_sdr, result.audio, sources)) > 22


@pytest.mark.parametrize("options", [{"method": "infomax"}, {"suppress": 0}])
def test_denoising_is_refused_where_no_suppressor_runs(options):
    with pytest.raises(OptionError, match="suppress"):
        restored(voices(1), denoise=True, **options)


def test_a_talker_who_changes_place_gets_a_filter_for_each():
    halves = np.split(speech_without_repeats(70), 2)
    responses = [room_response([20], [1], place, rt60=0.5, tail=0.04) for place in range(2)]
    wet, early = (
        [convolved(half, response[:, :lags])[0] for half, response in zip(halves, responses, strict=True)]
        for lags in (None, RATE // 20)
    )
    together = np.split(restored(np.concatenate(wet), suppress=0)[0], 2)
    for output, heard, truth in zip(together, wet, early, strict=True):
        assert si_sdr(output, truth) > si_sdr(restored(heard, suppress=0)[0], truth) - 1.5 > si_sdr(heard, truth)
