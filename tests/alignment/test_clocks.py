import numpy as np
import pytest
import soxr

import blindsep
from blindsep.alignment import Clock, find_clock
from blindsep.alignment.drift_refinement import refined
from blindsep.alignment.matching import Match
from blindsep.alignment.pieces import find_pieces
from blindsep.dsp.signal import Samples
from tests.signals import RATE, convolved, room_response, si_sdr, snr, voices, write


def podcast(seconds):
    """The two tracks, and each talker on their own."""
    first, second = voices(2, seconds)
    images = [
        convolved(first, room_response([10, 50], [1, 0.3], 1, tail=0.003)),
        convolved(second, room_response([50, 10], [0.3, 1], 2, tail=0.003)),
    ]
    return sum(images), np.array([images[0][0], images[1][1]])


def clock_of(first, second):
    signals = [Samples(track[None].astype(np.float32), RATE) for track in (first, second)]
    clock = find_clock(*signals)
    return refined(clock, *signals) if clock and clock.drift else clock


@pytest.mark.parametrize(("seconds", "late_s", "ppm"), [(25, 1.5, 100), (25, -4, -200), (25, 0, 15), (200, 95, 40)])
def test_the_offset_and_the_drift_are_found(seconds, late_s, ppm):
    (first, second), cut = podcast(seconds)[0], round(abs(late_s) * RATE)
    first, second = (first, second[cut:]) if late_s >= 0 else (first[cut:], second)
    clock = clock_of(first, soxr.resample(second, RATE, RATE * (1 + ppm / 1e6)))
    assert clock.offsets[0] == pytest.approx(late_s, abs=0.003) and clock.drift * 1e6 == pytest.approx(ppm, abs=0.3)


def test_files_in_step_stay_and_unrelated_ones_have_no_clock():
    assert clock_of(*podcast(25)[0]) == Clock()
    assert clock_of(*np.array([[1, 0.6], [0.5, 1]]) @ voices()) == Clock()
    assert clock_of(*voices()) is None


def test_a_late_start_leaves_a_plain_mixture_exact(folder):
    sources = voices()
    first, second = np.array([[1, 0.6], [0.5, 1]]) @ sources
    result = blindsep.separate([write("a.wav", first), write("b.wav", second[RATE:])])
    assert result.evidence["recorders"][1] == {"file": "b.wav", "offset_s": 1.0, "drift_ppm": 0.0}
    assert min(map(si_sdr, result.audio[:, RATE + 200 :], sources[:, RATE + 200 :])) > 60


def test_two_recorders_at_two_rates_do_nearly_as_well_as_one(folder):
    tracks, truth = podcast(25)
    write("a.wav", tracks[0])
    write("b.wav", soxr.resample(tracks[1, 2 * RATE :], RATE, 22050 * 1.0001), 22050)
    result = blindsep.separate(["a.wav", "b.wav"])
    assert result.signal.rate == 22050 and result.signal.length == 25 * 22050
    assert "b.wav started 2.00" in result.notes[1] and "ppm fast" in result.notes[1]
    apart, together = soxr.resample(result.audio[0], 22050, RATE), blindsep.separate(tracks, rate=RATE).audio[0]
    scored = slice(3 * RATE, 24 * RATE)
    assert si_sdr(apart[scored], truth[0, scored]) > min(30, si_sdr(together[scored], truth[0, scored]) - 3)


def test_bleed_goes_too_above_the_band_of_the_slower_recorder(folder):
    sources = voices() * (np.arange(9 * RATE) // RATE % 2 == [[0], [1]])
    first, second = np.array([[1, 0.6], [0.5, 1]]) @ sources
    result = blindsep.separate([write("a.wav", first), write("b.wav", soxr.resample(second, RATE, 8000), 8000)])
    found, truth = (np.abs(np.fft.rfft(audio[0].reshape(9, RATE))[:, 4000:]) for audio in (result.audio, sources))
    bleed = np.abs(np.fft.rfft(first.reshape(9, RATE))[1::2, 4000:])
    assert np.sum(found[1::2] ** 2) < 0.01 * np.sum(bleed**2) and snr(found[::2], truth[::2]) > 20


def test_talkers_at_several_distances_make_no_drift():
    for rng in map(np.random.default_rng, range(100)):
        offsets = np.repeat(np.tile([3e-3, 1.3e-3, -1.3e-3, -3e-3], 2), rng.integers(5, 11, 8))[:45]
        offsets = offsets + rng.normal(0, 2e-5, len(offsets))
        assert find_pieces([Match(time + 0.5, at, 40, -4e3 * at) for time, at in enumerate(offsets)]).slope == 0
