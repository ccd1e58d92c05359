"""A mix among the tracks is mixed again or left as it is, and never erased."""

import numpy as np
import pytest

import blindsep
from blindsep.dsp.signal import Samples
from blindsep.pipeline.separation.mixdowns import find_processed_mixdowns
from blindsep.pipeline.separation.survey import Survey
from tests.conversations import gain_db, images_of, level_db, meeting, podcast, recorded, talk
from tests.signals import RATE, snr


def cleaned(*tracks):
    return blindsep.separate(tracks, rate=RATE, tracks=True)


def test_a_stereo_mixdown_is_mixed_again_from_the_cleaned_tracks_and_takes_no_turns():
    tracks, faders = recorded(podcast()), np.array([[0.8, 0.3], [0.2, 0.9]])
    result = cleaned(*tracks, faders @ tracks)
    assert gain_db(result.audio[0], tracks[0], podcast()[0, 0]) > 17
    assert snr(result.audio[2:], faders @ result.audio[:2]) > 60
    assert {turn["source"] for turn in result.evidence["turns"]} == {1, 2}


@pytest.mark.parametrize(
    ("place", "process"),
    [
        (2, lambda mix: np.roll(mix, 3)),
        (2, lambda mix: np.convolve(mix, [1, -0.7, 0.2], "same")),
        (2, lambda mix: mix * np.linspace(0.7, 1, len(mix))),
        (0, lambda mix: np.roll(mix, 800)),
    ],
    ids=["delayed", "equalised", "ridden", "late and named first"],
)
def test_one_that_was_processed_is_left_as_it_is(place, process):
    tracks = recorded(podcast())
    mixdown = process(tracks.sum(0))
    result = cleaned(*np.insert(tracks, place, mixdown, 0))
    assert (
        np.array_equal(result.audio[place], mixdown) and f"track.{place + 1} is a mix of other tracks" in result.notes
    )
    assert min(map(gain_db, np.delete(result.audio, place, 0), tracks, podcast()[[0, 1], [0, 1]])) > 17


@pytest.mark.parametrize("delay", [2000, -2000])
def test_so_is_the_recording_of_a_call_beside_each_ends_own(delay):
    first, second = talk(2, 0.7)
    tracks = first, second, np.roll(first, delay) + 0.7 * np.roll(second, -3100)
    assert np.array_equal(cleaned(*tracks).audio, tracks)


def test_the_microphone_at_an_empty_seat_is_none():
    tracks = recorded(images_of(np.vstack([talk(2, 0.7), 0 * talk(2, 0.7)[0]]), close_m=0.2))
    result = cleaned(*tracks)
    assert not result.notes and level_db(result.audio[2]) < level_db(tracks[2]) - 20


def test_a_microphone_of_an_array_is_no_mix_of_its_neighbours():
    heard = Samples(recorded(meeting(2, 12))[:, : 7 * RATE].astype("f"), RATE)
    assert not find_processed_mixdowns(Survey.of(heard, [[channel] for channel in range(12)]))
