"""The suppressor, after a filter whose leakage is known, and through the options of `separate`."""

from functools import cache

import numpy as np
import pytest

import blindsep
from blindsep.dsp.bands import bands_of
from blindsep.suppression import estimate_noise, suppressor_stft
from blindsep.suppression.sources import suppress_sources
from tests.conversations import level_db, podcast, recorded, span, talk, tone
from tests.pipeline.separation.room import scenes
from tests.signals import RATE, snr

DRY = 20 * talk(2, 0.7)
ROOM = tone(DRY.shape[1], 3e-3)
HEARD = DRY.sum(0) + ROOM
LEAKY = np.array([[0.9, 0.1], [0.1, 0.9]]) @ DRY + ROOM / 2
FIRST_ALONE, SECOND_ALONE = span(6.3, 7.9), span(8.8, 10.4)


@cache
def suppressed(**options):
    return suppress_sources(LEAKY.astype("f"), HEARD[None].astype("f"), [0, 0], RATE, [0.01, 0.01], **options)[0]


def test_what_the_filter_left_goes_and_the_voice_stays():
    assert level_db(suppressed()[0, SECOND_ALONE]) < level_db(LEAKY[0, SECOND_ALONE]) - 20
    assert snr(suppressed()[0, FIRST_ALONE], LEAKY[0, FIRST_ALONE]) > 30


@pytest.mark.parametrize("limit_db", [0, 6, 12])
def test_it_turns_down_as_far_as_the_limit(limit_db):
    lowered_db = level_db(LEAKY[0, SECOND_ALONE]) - level_db(suppressed(limit_db=limit_db)[0, SECOND_ALONE])
    assert limit_db - 1 < lowered_db < limit_db + 0.1


def test_outputs_that_must_add_up_do():
    assert snr(suppressed(add_up=True).sum(0), HEARD) > 80 > snr(suppressed().sum(0), HEARD)
    assert level_db(suppressed(add_up=True)[0, SECOND_ALONE]) < level_db(LEAKY[0, SECOND_ALONE]) - 15


def test_after_a_perfect_filter_it_does_next_to_nothing():
    dry = DRY.astype("f")
    assert snr(suppress_sources(dry, dry.sum(0)[None], [0, 0], RATE, [1e-6, 1e-6])[0], dry) > 50


@pytest.mark.parametrize("silent_s", [0, 5])
def test_the_tone_is_measured_under_speech_and_digital_silence_has_no_say(silent_s):
    stft = suppressor_stft(RATE)
    bands = bands_of(stft, RATE)
    powers, truth = (np.abs(stft.by_frame(each[None])[0]) ** 2 for each in (np.pad(HEARD, silent_s * RATE), ROOM))
    found = estimate_noise(powers, bands.means(powers), bands).spectrum
    assert np.abs(10 * np.log10(bands.means(found) / truth.mean())).max() < 3


def test_a_limit_of_0_is_the_linear_filter():
    """Its output for a sum is the sum of its outputs, which no suppressor's is."""
    images = scenes.images(2, 2)
    result = blindsep.separate(images.sum(0), rate=RATE, suppress=0)
    parts = sum(blindsep.apply(result.fit.model, image, rate=RATE).audio for image in images)
    assert snr(parts, result.audio) > 80


def test_on_tracks_the_limit_counts_from_the_linear_filter():
    linear, limited, full = (
        level_db(blindsep.separate(recorded(podcast()), rate=RATE, tracks=True, suppress=limit).audio[0, SECOND_ALONE])
        for limit in (0, 5, None)
    )
    assert 4 < linear - limited < 5.1 and full < limited - 3


def test_denoising_takes_hiss_and_hum_and_keeps_the_voice():
    dry = talk(2)
    heard = dry + tone(dry.shape, 3e-3) + 0.01 * np.sin(2 * np.pi * 50 * np.arange(dry.shape[1]) / RATE)
    outputs, pause = blindsep.separate(heard, rate=RATE, tracks=True, denoise=True).audio, span(4, 6.5)
    assert level_db(outputs[0, pause]) < level_db(heard[0, pause]) - 15
    assert snr(outputs, dry) > snr(heard, dry) + 6


@pytest.mark.parametrize("options", [{"suppress": -1}, {"suppress": np.nan}, {"suppress": 0, "denoise": True}])
def test_a_limit_that_cannot_be_meant_is_refused(options):
    with pytest.raises(blindsep.OptionError, match="--suppress"):
        blindsep.separate(DRY, rate=RATE, **options)
