"""`--tracks` on close microphones in one room."""

from functools import cache

import numpy as np
import pytest
import soundfile
import soxr

import blindsep
from tests.conversations import gain_db, images_of, level_db, podcast, recorded, span, talk, tone
from tests.signals import RATE, read, snr, voices, write

# The turns start 2.5 s apart, and last 3 s.
FIRST_ALONE, SECOND_ALONE = span(6.3, 7.9), span(8.8, 10.4)


def cleaned(tracks, **options):
    return blindsep.separate(tracks, rate=RATE, tracks=True, **options)


@cache
def usual():
    return cleaned(recorded(podcast()))


def gains_db(outputs, heard, images, during=slice(None)):
    return np.array([gain_db(outputs[k][during], heard[k][during], images[k, k, during]) for k in range(len(images))])


def test_people_who_sway_lose_their_bleed_and_the_estimate_is_true():
    gains = gains_db(usual().audio, recorded(podcast()), podcast())
    assert gains.min() > 17 and usual().evidence["quality_db"] == pytest.approx(gains, abs=5)
    assert "bleed in 2 tracks" in usual().summary and not usual().notes


def test_a_voice_that_is_alone_is_not_touched_and_the_other_track_has_the_rooms_tone():
    outputs, heard = usual().audio, recorded(podcast())
    for talker, alone in enumerate([FIRST_ALONE, SECOND_ALONE]):
        assert snr(outputs[talker, alone], heard[talker, alone]) > 35
        assert level_db(outputs[1 - talker, alone]) == pytest.approx(level_db(tone(RATE)), abs=4)


def test_the_gain_knobs_make_no_difference():
    knobs = np.array([[1e-3], [30]])
    assert snr(cleaned(knobs * recorded(podcast())).audio / knobs, usual().audio) > 40


def test_a_track_belongs_to_who_is_near_it_even_if_another_is_louder_there():
    images = podcast() * np.array([1, 0.1])[:, None, None]
    heard = recorded(images, 3e-5)
    assert level_db(images[0, 1]) > level_db(images[1, 1])
    assert gains_db(cleaned(heard).audio, heard, images)[1] > 15


@pytest.mark.parametrize("start_s", [0, 8])
def test_a_sound_on_one_track_alone_does_not_give_its_talker_to_the_other(start_s):
    """The host has a tune, or a hand on the microphone, and the guest is silent for the whole first segment."""
    dry = np.zeros((2, 70 * RATE))
    dry[0, 6 * RATE : 62 * RATE], dry[1, 63 * RATE :] = 0.05 * voices(2, 56)[0], 0.05 * voices(2, 7)[1]
    images = images_of(dry / voices(2).std(), close_m=0.2)
    images[0, 0, span(start_s, start_s + 7)] += tone(7 * RATE, 0.05) * np.sin(np.arange(7 * RATE) / 2000) ** 2
    heard = recorded(images)
    host, guest = gains_db(cleaned(heard).audio, heard, images)
    assert host > 3 and guest > 10


def test_three_people():
    images = images_of(talk(3, 0.7), close_m=0.2)
    assert gains_db(cleaned(recorded(images)).audio, recorded(images), images).min() > 15


def test_close_microphones_are_recognised_without_the_option():
    result = blindsep.separate(recorded(podcast()), rate=RATE)
    assert result.evidence["microphones"] == [1, 2] and snr(result.audio, usual().audio) > 40


def test_tracks_with_no_bleed_come_back_bit_for_bit():
    tracks = talk(2, 0.7) + tone(talk(2, 0.7).shape) + [[0.1], [0]]
    result = cleaned(tracks)
    assert np.array_equal(result.audio, tracks) and result.evidence["quality_db"] == [0, 0]
    assert "as they were" in result.summary


def test_a_track_beside_a_silent_one_comes_back_as_it_was():
    tracks = recorded(podcast()) * [[1], [0]]
    result = cleaned(tracks)
    assert np.array_equal(result.audio, tracks) and result.notes == ("track.2 is silent",)


@pytest.mark.parametrize(("start_s", "stop_s", "hiss"), [(0, 3, 0), (5.5, 11, 0), (5.5, 11, 3e-5)])
def test_a_muted_stretch_stays_silent_and_does_not_spoil_the_rest(start_s, stop_s, hiss):
    heard, muted = recorded(podcast()), span(start_s, stop_s)
    heard[1, muted] = tone(muted.stop - muted.start, hiss)
    result, rest = cleaned(heard), np.r_[: muted.start, muted.stop : heard.shape[1]]
    inside = span(start_s + 0.06, stop_s - 0.06)
    np.testing.assert_allclose(result.audio[1, inside], heard[1, inside], rtol=0, atol=hiss)
    assert gains_db(result.audio, heard, podcast(), rest).min() > 13
    assert [note.split(" for ")[0] for note in result.notes] == ["track.2 is silent"]


def test_a_mute_is_said_without_the_option_too():
    heard = recorded(podcast())
    heard[1, span(5.5, 8)] = 0
    assert blindsep.separate(heard, rate=RATE).notes[0].startswith("channel 2 is silent for a time")


def test_a_stereo_track_keeps_both_sides_and_its_image():
    images, (first, second) = podcast(), recorded(podcast())
    right = 0.5 * np.roll(images[0, 0], 5) + 0.7 * np.roll(images[1, 0], -5) + tone(len(first))[::-1]
    result = cleaned([np.array([first, right]), second])
    assert "track.1:1" in result.summary and "track.1:2" in result.summary
    assert gain_db(result.audio[0], first, images[0, 0]) > 15
    assert snr(result.audio[1], 0.5 * np.roll(images[0, 0], 5)) > 22


def test_each_track_comes_back_on_its_own_timeline_at_its_own_rate_and_length(folder):
    first, second = recorded(podcast())
    write("host.wav", first, subtype="PCM_24")
    write("guest.wav", soxr.resample(second[2 * RATE : -777], RATE, 22050), 22050, "PCM_16")
    result = blindsep.separate(["host.wav", "guest.wav"], "out", tracks=True)
    for name in ("host.wav", "guest.wav"):
        before, after = soundfile.info(name), soundfile.info(f"out/{name}")
        assert (after.samplerate, after.frames, after.subtype) == (before.samplerate, before.frames, before.subtype)
    truth = soxr.resample(podcast()[1, 1, 2 * RATE : -777], RATE, 22050)
    assert gain_db(read("out/guest.wav")[0], read("guest.wav")[0], truth) > 13
    assert "guest.wav started 2.00" in result.notes[0] and "blindsep sync" in result.notes[0]


@pytest.mark.parametrize("rate", [8000, 96000])
def test_any_rate_is_served(rate):
    images = soxr.resample(podcast().reshape(4, -1).T, RATE, rate).T.reshape(2, 2, -1)[..., : 9 * rate + 1]
    result = blindsep.separate(recorded(images), rate=rate, tracks=True)
    assert gains_db(result.audio, recorded(images), images).min() > 13


@pytest.mark.parametrize("length", [1601, 5000, 16001])
def test_a_scrap_of_a_recording_keeps_its_length_and_its_voice(length):
    heard = recorded(podcast())[:, FIRST_ALONE][:, :length]
    outputs = cleaned(heard).audio
    assert outputs.shape == heard.shape and snr(outputs[0], heard[0]) > 25


def test_the_joins_of_a_long_recording_do_not_show():
    heard, truth = (soxr.resample(each.T, RATE, 8000).T for each in (recorded(podcast()), podcast()[0, :1]))
    outputs = blindsep.separate(np.tile(heard, 4), rate=8000, tracks=True).audio
    assert outputs.shape[1] > 60 * 8000
    assert min(gain_db(lap, heard[0], truth[0]) for lap in np.split(outputs[0], 4)) > 17


def test_a_recorder_that_started_late_and_lost_half_a_second_is_named_and_both_are_cleaned():
    first, second = recorded(podcast())
    result = cleaned([first, np.delete(second, np.r_[span(0, 1), span(7.5, 8)])])
    assert len(result.evidence["leaks"]) == 2 and "blindsep sync" in result.notes[0]


@pytest.mark.parametrize("tracks", [True, False])
def test_faint_bleed_that_takes_time_is_no_plain_mixture(tracks, monkeypatch):
    monkeypatch.setattr("blindsep.pipeline.separation.matrix.shows_delays", lambda *_: False)  # as by chance
    dry = talk(2, 0.7)
    heard = dry + 0.01 * np.array([dry[1], np.roll(dry[0], 100)]) + tone(dry.shape, 1e-5)
    assert "plain mixture" not in blindsep.separate(heard, rate=RATE, tracks=tracks).summary


def test_dereverberation_is_said():
    assert "tracks, dereverberated" in cleaned(recorded(podcast()), dereverb=True).summary


def test_it_is_said_that_the_canceller_learns_past_the_chosen_span():
    assert "--fit-on" in cleaned(recorded(podcast()), fit_on=(0, 9)).notes[-1]
