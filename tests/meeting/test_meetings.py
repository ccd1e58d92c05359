"""`separate` on people round one recorder."""

from functools import cache

import numpy as np
import pytest

import blindsep
from blindsep.meeting.wiener import beamformer
from blindsep.pipeline.separation.conversation import close_microphones
from tests.conversations import level_db, matched, meeting, recorded, span, tone, true_turns
from tests.pipeline.separation.room import scenes
from tests.signals import RATE, snr, worst_si_sdr


@cache
def separated(talkers=3, microphones=2, **options):
    return blindsep.separate(recorded(meeting(talkers, microphones)), rate=RATE, **options)


@pytest.mark.parametrize(("count", "microphones"), [(3, 2), (4, 4), (4, 11)])
def test_everyone_is_counted_and_gets_a_voice_and_a_true_estimate(count, microphones):
    result = separated(count, microphones)
    talkers, gains = matched(result, meeting(count, microphones))
    assert sorted(talkers) == list(range(count)) and f"{count} sources that take turns" in result.summary
    assert gains.min() > 20 and np.abs(result.evidence["quality_db"] - gains).mean() < 5


def test_two_places_at_one_of_many_close_microphones_are_one_talker_unless_the_count_says_otherwise():
    balances = (np.eye(6) + 0.15)[[0, 1, 2, 4, 4, 5]]
    assert close_microphones(balances, is_count_given=False) == [0, 1, 2, 4, 5]
    assert close_microphones(balances, is_count_given=True) == []
    assert close_microphones(balances[2:5], is_count_given=False) == []  # a host, and two guests who share


def test_the_turns_are_those_that_were_taken():
    talkers, turns = matched(separated(), meeting())[0], separated().evidence["turns"]
    found = [(talkers[turn["source"] - 1], turn["start_s"], turn["end_s"]) for turn in turns]
    np.testing.assert_allclose(found, true_turns(3), atol=0.5)


def test_a_quiet_talker_is_found():
    images = meeting() * np.array([1, 0.15, 1])[:, None, None]
    talkers, gains = matched(blindsep.separate(recorded(images), rate=RATE), images)
    assert sorted(talkers) == [0, 1, 2] and gains[talkers.index(1)] > 20


def test_so_is_one_who_speaks_only_once():
    images = meeting().copy()
    images[2, :, span(10.1, 99)] = 0
    talkers, gains = matched(blindsep.separate(recorded(images), rate=RATE), images)
    assert sorted(talkers) == [0, 1, 2] and gains.min() > 20


@pytest.mark.parametrize(("count", "microphones", "least_db"), [(2, 2, 10), (3, 2, 2)])
def test_a_given_count_makes_no_turns_of_people_who_all_talk_at_once(count, microphones, least_db):
    images = scenes.images(count, microphones)
    result = blindsep.separate(scenes.recorded(images), rate=RATE, sources=count, reference=1)
    assert "take turns" not in result.summary and worst_si_sdr(result.audio, images[:, 0]) > least_db


@pytest.mark.parametrize("suppress", [None, 0])
def test_at_a_reference_the_outputs_add_up(suppress):
    assert snr(separated(reference=2, suppress=suppress).audio.sum(0), recorded(meeting())[1]) > 60


def test_between_their_turns_each_has_the_rooms_tone_unless_it_is_to_go():
    others, room_db = span(14, 19), level_db(tone(RATE))
    kept, denoised = (
        level_db(result.audio[matched(result, meeting())[0].index(0), others])
        for result in (separated(), separated(denoise=True))
    )
    assert kept == pytest.approx(room_db, abs=3) and denoised < room_db - 15


def test_a_voice_in_no_noise_on_many_microphones_passes_the_beamformer():
    paths = np.random.default_rng(0).standard_normal((200, 16, 2), np.float32).view(np.complex64)
    noise = np.tile(1e-9 * np.eye(16, dtype=np.complex64), (200, 1, 1))
    weights = beamformer(paths @ paths.conj().mT + noise, noise, 3)
    np.testing.assert_allclose((weights * paths[..., 0]).sum(1), paths[:, 3, 0], atol=1e-2)


def test_digital_silence_stays_silent():
    heard = np.insert(recorded(meeting()), [10 * RATE] * (3 * RATE), 0, axis=1)
    outputs = blindsep.separate(heard, rate=RATE).audio
    assert len(outputs) == 3 and not outputs[:, span(10.06, 12.94)].any()


def test_dead_and_doubled_channels_are_no_talkers_and_chosen_ones_keep_their_numbers():
    first, second = recorded(meeting())
    heard = np.array([tone(len(first), 1), first, 0 * first, second, second])
    result = blindsep.separate(heard, rate=RATE, channels=[2, 3, 4, 5])
    assert result.notes == ("channel 3 is silent", "channel 5 is a copy of channel 4")
    assert set(result.evidence["microphones"]) <= {2, 4} and snr(result.audio, separated().audio) > 60


@pytest.mark.parametrize(("sources", "hint"), [(2, "more than 2"), (4, "fewer than 4")])
def test_a_given_count_that_the_turns_contradict_is_said_and_gets_no_estimate(sources, hint):
    result = separated(sources=sources)
    assert result.evidence["quality_db"] == [None] * sources and "improvement" not in result.summary
    assert any(hint in note and "--sources" in note for note in result.notes)


def test_neighbours_who_speak_once_each_are_counted_with_a_doubt_that_a_given_count_settles():
    images = meeting(6, 2)[..., span(0, 19.7)]
    counted, told = (blindsep.separate(recorded(images), rate=RATE, sources=count) for count in (None, 6))
    assert counted.evidence["quality_db"] == [None] * 6 and "--sources" in counted.notes[0]
    assert not told.notes and np.mean(told.evidence["quality_db"]) > 15
