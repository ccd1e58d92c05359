import numpy as np
import pytest

import blindsep
from tests.signals import RATE, snr, voices, write

SOURCES = voices(3, 30)
pytestmark = pytest.mark.usefixtures("folder")


def seconds(audio, start, stop):
    """Clear of the fades."""
    return audio[..., round((start + 0.1) * RATE) : round((stop - 0.1) * RATE)]


@pytest.mark.parametrize("options", [{}, {"channels": [1, 2]}])
def test_a_short_track_does_not_spoil_the_others(options):
    first, second, third = np.array([[1, 0.4], [0.3, 1], [0.2, 0.2]]) @ SOURCES[:2]
    files = [write("a.wav", first), write("b.wav", second), write("c.wav", third[:RATE])]
    tracks = blindsep.separate(files, tracks=True, **options).audio
    assert snr(seconds(tracks[:2], 1, 30), seconds(SOURCES[:2], 1, 30)) > 55


def test_a_late_recorder_keeps_its_end_and_gains_no_sound_from_before():
    first, second = np.array([[1, 0.4], [0.3, 1]]) @ SOURCES[:2]
    files = [write("a.wav", first[: 20 * RATE]), write("b.wav", second[10 * RATE :])]
    result = blindsep.separate(files, blindsep.Output(model="m.npz"))
    assert result.audio.shape == (2, 30 * RATE) and "0.0 to 10.0 s, 20.0 to 30.0 s" in result.notes[-1]
    assert snr(seconds(result.audio, 0, 10), seconds(first * [[1], [0]], 0, 10)) > 100
    assert snr(seconds(result.audio, 20, 30), seconds(second * [[0], [1]], 20, 30)) > 100
    for audio in (result.audio, blindsep.apply("m.npz", files).audio):
        assert snr(seconds(audio, 10, 20), seconds(SOURCES[:2], 10, 20)) > 55


def test_a_guest_who_leaves_is_separated_while_there_and_the_rest_afterwards():
    sources = SOURCES * (np.arange(30 * RATE) < [[30 * RATE], [30 * RATE], [12 * RATE]])
    mix = (0.7 * np.eye(3) + 0.3) @ sources
    files = [write("a.wav", mix[0]), write("b.wav", mix[1]), write("c.wav", mix[2, : 12 * RATE])]
    audio = blindsep.separate(files).audio
    assert min(snr(seconds(audio, *part), seconds(sources, *part)) for part in ((0, 12), (12, 30))) > 55


def test_nothing_is_lost_where_recorders_stop_a_moment_apart():
    first, second, third = (0.7 * np.eye(3) + 0.3) @ SOURCES
    stop, later = 20 * RATE, round(20.08 * RATE)
    audio = blindsep.separate([first, second[:stop], third[:later]], rate=RATE, tracks=True).audio
    assert snr(audio[0, stop : later + RATE], first[stop : later + RATE]) > 100
