"""Rooms, and above all what must be left alone."""

import numpy as np
import pytest
import soxr

from tests.pipeline.deconvolution.scenes import deconvolved, delays, echoed, in_room, speech_without_repeats
from tests.signals import RATE, convolved, room_response, si_sdr, snr, voices

TIME = np.arange(8 * RATE) / RATE


def noise(length=8 * RATE, seed=0):
    return np.random.default_rng(seed).standard_normal(length)


def notes(seed, decay):
    rng, music = np.random.default_rng(seed), np.zeros(len(TIME) + RATE)
    for start in range(0, len(TIME), 4000):
        pitch, time = 110 * 2 ** (rng.choice([0, 2, 4, 7, 9]) / 12 + rng.integers(2)), TIME[:RATE]
        partials = sum(np.sin(2 * np.pi * pitch * k * time + rng.uniform(0, 7)) / k for k in range(1, 9))
        music[start : start + RATE] += partials * np.exp(-decay * time) * np.minimum(1, 300 * time)
    return music[: len(TIME)] + 1e-3 * noise()


def drum_machine():
    """The very same samples, again and again."""
    hits = [noise(3000, seed) * np.exp(-TIME[:3000] * decay) for seed, decay in enumerate((20, 35, 60))]
    patterns = ("x..x..x.x...x...", "....x.......x..x", "x.x.x.x.x.x.x.x.")
    beats = np.zeros((3, len(TIME)))
    for row, pattern in zip(beats, patterns, strict=True):
        row[::2000] = np.resize([step == "x" for step in pattern], 64)
    return sum(convolved(row, hit) for row, hit in zip(beats, hits, strict=True)) + 1e-3 * noise()


HARMLESS = {
    **{f"voice {index}": lambda index=index: voices(3)[index] for index in range(3)},
    "a second of speech": lambda: voices(1, 1.0),
    "speech in noise": lambda: voices(1, 8) + 0.02 * noise(),
    "speech and hum": lambda: voices(1, 8) + 0.05 * np.sin(2 * np.pi * 50 * TIME) ** 3,
    "speech with digital silence": lambda: voices(1, 8) * (TIME % 4 < 1.5),
    "three tracks": lambda: voices(3),
    "plucked notes": lambda: notes(0, 5),
    "held notes": lambda: notes(1, 1),
    "a sung note": lambda: (
        voices(1, 3) / 4 + np.pad(0.05 * np.sin(2 * np.pi * 352 * TIME[: 2 * RATE]) ** 15, (0, RATE))
    ),
    "a drum machine": drum_machine,
    "a loop": lambda: np.tile(voices(1, 0.7), 12),
    "a tone": lambda: np.sin(2 * np.pi * 440 * TIME),
    "beeps": lambda: np.sin(2 * np.pi * 697 * TIME) * (TIME % 0.73 < 0.2),
    "a square wave": lambda: np.sign(np.sin(2 * np.pi * 100 * TIME + 0.1)),
    "a sweep": lambda: np.sin(2 * np.pi * 300 * TIME**2),
    "clicks": lambda: 1.0 * (np.arange(len(TIME)) % 8000 == 100),
    "one click": lambda: 1.0 * (np.arange(len(TIME)) == 100),
    "noise": noise,
}


@pytest.mark.parametrize("name", HARMLESS)
def test_sound_with_nothing_to_remove_comes_back_exactly(name):
    audio = np.atleast_2d(HARMLESS[name]()).astype(np.float32)
    output, found = deconvolved(audio)
    assert found.summary == "no echo or reverberation found: left unchanged"
    assert np.array_equal(output, audio)


@pytest.mark.parametrize("method", ["auto", "echo", "room", "infomax"])
@pytest.mark.parametrize(
    ("audio", "reason"),
    [(np.zeros((2, RATE)), "silent"), (np.ones(RATE), "silent"), (noise(100), "too short"), (noise(0), "too short")],
)
def test_silence_and_scraps_pass_through(audio, reason, method):
    output, found = deconvolved(audio, method=method)
    assert reason in found.summary
    assert found.evidence["method"] == "none"
    assert np.array_equal(output, np.atleast_2d(audio).astype(np.float32))


@pytest.mark.parametrize("method", ["auto", "echo", "room", "infomax"])
@pytest.mark.parametrize("rate", [4000, 11025, 384000])
def test_the_shortest_clips_give_finite_sound(method, rate):
    audio = np.array([echoed(noise(rate // 2 + 1) * (np.arange(rate // 2 + 1) < rate // 9), {100: 0.5}, rate=rate)] * 2)
    audio[1, :-3] = 0
    output, _ = deconvolved(audio, rate, method=method)
    assert output.shape == audio.shape
    assert output.std() < 2 * audio.std()


def test_a_room_is_not_forced_on_a_scrap_of_sound_in_silence():
    audio = np.pad(voices(2, 3)[:, RATE : RATE + 3000], ((0, 0), (RATE, RATE))).astype(np.float32)
    assert np.array_equal(deconvolved(audio, method="room")[0], audio)


def test_an_echo_in_music_is_found_beside_the_beat():
    music = notes(0, 5) + 0.5 * drum_machine()
    output, found = deconvolved(echoed(music, {171: 0.5}))
    assert delays(found) == pytest.approx([171], abs=0.01)
    assert snr(output[0], music) > 30


@pytest.mark.parametrize(("mics", "taps", "least_db"), [(1, 40, 2), (2, 25, 7), (4, 12, 9)])
def test_a_room_is_removed_from_every_channel_as_well_as_by_nara_wpe(mics, taps, least_db):
    from nara_wpe.utils import istft, stft
    from nara_wpe.wpe import wpe_v8

    heard, early = in_room(mics, 8)
    heard += 1e-4 * noise(heard.size).reshape(heard.shape)
    output, found = deconvolved(heard)
    assert found.evidence["method"] == "room"
    assert min(si_sdr(output[mic], early[mic]) - si_sdr(heard[mic], early[mic]) for mic in range(mics)) > least_db
    spectra = wpe_v8(stft(heard, 1024, 256).transpose(2, 0, 1), taps=taps, delay=4, psd_context=1)
    assert (
        si_sdr(output[0], early[0])
        > si_sdr(istft(spectra.transpose(1, 2, 0), 1024, 256)[0, : heard.shape[1]], early[0]) - 0.3
    )


def test_dead_doubled_and_dry_channels_beside_a_room():
    (heard,), _ = in_room(1)
    channels = np.array([0 * heard, heard, voices(2)[1], -0.5 * heard], np.float32)
    output, _ = deconvolved(channels)
    assert snr(output[1], deconvolved(heard)[0][0]) > 60
    assert snr(output[3], -0.5 * output[1]) > 80
    assert snr(output[2], channels[2]) > 120
    assert not output[0].any()


def test_more_channels_than_are_fitted_together():
    heard, early = in_room(9, 4)
    output, _ = deconvolved(heard)
    assert min(si_sdr(output[mic], early[mic]) - si_sdr(heard[mic], early[mic]) for mic in range(9)) > 4


def test_a_room_at_another_rate_and_level():
    heard, early = (1e-7 * soxr.resample(audio.T, RATE, 44100).T for audio in in_room(2, 6))
    output, _ = deconvolved(heard, 44100)
    assert si_sdr(output[0], early[0]) > si_sdr(heard[0], early[0]) + 6


def test_an_echo_of_a_room():
    heard, early = in_room(2)
    output, found = deconvolved(echoed(heard, {800: 0.5}))
    assert found.evidence["method"] == "echo+room"
    assert delays(found, 2) == pytest.approx([800], abs=0.01)
    assert si_sdr(output[0], early[0]) > si_sdr(heard[0], early[0]) + 6


def test_a_part_from_outside_the_room_is_left_alone():
    studio, response = speech_without_repeats(60).astype(np.float32), room_response([0], [1], 0, rt60=0.5, tail=0.04)[0]
    heard, early = convolved(studio, response), convolved(studio, response[: RATE // 20])
    heard[-5 * RATE :], inside = studio[-5 * RATE :] / 3, slice(54 * RATE)
    (output,), _ = deconvolved(heard)
    assert si_sdr(output[inside], early[inside]) > si_sdr(heard[inside], early[inside]) + 4
    assert np.array_equal(output[-4 * RATE :], heard[-4 * RATE :].astype(np.float32))


def test_methods_do_only_their_own_part():
    heard, _ = in_room(1, 5)
    assert deconvolved(heard, method="echo")[1].evidence["method"] == "none"
    assert deconvolved(voices(1, 5), method="room")[1].evidence["method"] == "room"


def test_the_papers_filter_whitens_speech_at_its_own_level():
    voice = voices(1, 4)[0]
    (output,), found = deconvolved(voice + 0.3, method="infomax", taps=15)
    assert np.corrcoef(voice[1:], voice[:-1])[0, 1] > 0.6
    assert abs(np.corrcoef(output[1:], output[:-1])[0, 1]) < 0.45
    assert output.std() == pytest.approx(voice.std(), rel=0.02)
    assert found.fit.converged
