import numpy as np
import pytest

from blindsep.pipeline.separation.live import LiveTracks
from tests.conversations import echo_of, gain_db, images_of, level_db, meeting, podcast, recorded, span, talk, tone
from tests.signals import RATE, snr

MIX = recorded(podcast()).astype(np.float32)
OWN = (np.einsum("iit->it", podcast()) + tone(MIX.shape)).astype(np.float32)
FIRST_ALONE, SECOND_ALONE = span(1, 2.9), span(8.6, 10.3)


def cleaned(tracks, rate=RATE, pieces=1, **options):
    running = LiveTracks(rate, len(tracks), **options)
    output = np.hstack(list(running.follow(np.array_split(tracks.astype(np.float32), pieces, axis=1))))
    return output, {(leak.source, leak.target): leak.delay_s for leak in running.fit.findings}


@pytest.mark.parametrize("gains", [[[1], [1]], [[1e-3], [3e-3]]])
def test_people_who_sway_lose_their_bleed_and_keep_their_voices(gains):
    output = cleaned(MIX * gains)[0] / gains
    assert min(gain_db(*each) for each in zip(output, MIX, OWN, strict=True)) > 6
    assert abs(level_db(output[0, SECOND_ALONE]) - level_db(OWN[0, SECOND_ALONE])) < 4
    assert snr(output[1, SECOND_ALONE], OWN[1, SECOND_ALONE]) > 40


def test_it_works_from_the_first_second():
    output = cleaned(MIX[:, : 3 * RATE])[0]
    assert level_db(output[1, FIRST_ALONE]) < level_db(MIX[1, FIRST_ALONE]) - 20
    assert np.array_equal(output[0], MIX[0, : 3 * RATE])


def test_the_first_syllable_of_one_who_starts_over_another_goes():
    first, second = podcast()[0, :, span(0, 3)], np.pad(podcast()[1, :, span(2.8, 4.3)], [(0, 0), (3 * RATE // 2, 0)])
    own = np.array([first[0], second[1]]) + tone(first.shape)
    output, leaks = cleaned(heard := recorded(np.array([first, second])))
    assert set(leaks) == {(0, 1), (1, 0)} and gain_db(output[0], heard[0], own[0]) > 3


def test_the_last_of_three_to_speak_keeps_their_voice():
    images, third_alone = images_of(talk(3)[:, span(0, 10)], close_m=0.2), span(7.2, 9.8)
    output, leaks = cleaned(recorded(images))
    own = images[2, 2] + tone(images.shape[1:])[2]
    assert len(leaks) == 6 and snr(output[2, third_alone], own[third_alone]) > 35


def test_a_leak_one_way_is_not_taken_for_one_both_ways():
    output, leaks = cleaned(np.array([OWN[0], MIX[1]]))
    assert set(leaks) == {(0, 1)} and np.array_equal(output[0], OWN[0])


def test_a_desks_crosstalk_goes_once_both_have_spoken():
    heard, later = np.array([[1, 0.3], [0.2, 1]]) @ OWN[:, span(0, 9)], span(5, 9)
    output, leaks = cleaned(heard)
    assert (
        leaks == {(0, 1): 0, (1, 0): 0}
        and snr(output[:, later], OWN[:, later]) > snr(heard[:, later], OWN[:, later]) + 10
    )


def test_the_size_of_the_blocks_makes_no_difference():
    assert np.array_equal(cleaned(MIX[:, :30001])[0], cleaned(MIX[:, :30001], pieces=333)[0])


@pytest.mark.parametrize(
    "tracks",
    [OWN, OWN[0] * [[1], [0.25]], np.vstack([OWN, OWN.sum(0)]), recorded(meeting(2, 2)), np.zeros((2, RATE))],
    ids=["clean", "a copy", "a mixdown", "an array", "silence"],
)
def test_tracks_without_bleed_keep_every_bit(tracks):
    output, leaks = cleaned(tracks)
    assert not leaks and np.array_equal(output, tracks.astype(np.float32))


def test_a_muted_track_stays_silent():
    tracks = MIX[:, : 3 * RATE].copy()
    tracks[1, span(2, 2.5)] = 0
    assert not cleaned(tracks)[0][1, span(2.02, 2.48)].any()


def test_a_far_end_that_leaks_late_goes_and_its_own_track_stays():
    near, far = talk(2, 0.7) + tone(MIX.shape)
    heard = near + echo_of(far, 0.3)
    output, leaks = cleaned(np.array([heard, far]))
    assert leaks == {(1, 0): pytest.approx(0.3, abs=0.002)} and np.array_equal(output[1], far.astype(np.float32))
    assert gain_db(output[0, span(5, 20)], heard[span(5, 20)], near[span(5, 20)]) > 12


def test_the_suppressor_keeps_to_its_limit():
    linear, limited, full = (
        level_db(cleaned(MIX[:, : 3 * RATE], limit_db=limit)[0][1, FIRST_ALONE]) for limit in (0, 6, None)
    )
    assert full < limited - 3 and limited == pytest.approx(linear - 6, abs=0.5)
    assert linear < level_db(MIX[1, FIRST_ALONE]) - 6


def test_denoising_takes_the_tone_and_leaves_the_voice():
    output = cleaned(OWN[:, : 3 * RATE], denoise=True)[0]
    assert level_db(output[1, FIRST_ALONE]) < level_db(OWN[1, FIRST_ALONE]) - 15
    assert snr(output[0, FIRST_ALONE], OWN[0, FIRST_ALONE]) > 25


@pytest.mark.parametrize("rate", [100, 8000, 11025, 22050, 44100, 48000, 96000])
def test_any_rate_and_level_gives_numbers_and_a_short_delay(rate):
    running = LiveTracks(rate, 2)
    assert rate < 8000 or running.delay + running.block < 0.034 * rate
    for level in (1e-12, 1e9):
        tracks = MIX[:, RATE : RATE + min(rate, 2 * RATE)] * level
        output = cleaned(np.pad(tracks, [(0, 0), (rate // 5, rate // 5)]), rate, denoise=True)[0]
        assert np.isfinite(output).all()
