import numpy as np
import pytest

import blindsep
from blindsep.dsp.excerpt import Excerpt
from blindsep.pipeline.faults import Fault, find_faults
from tests.conversations import gain_db, images_of, meeting, recorded, talk, tone
from tests.signals import RATE


def faults_of(channels):
    return find_faults(Excerpt.joining([np.array(channels)], RATE))


def crackle(length):
    rng = np.random.default_rng(1)
    return rng.standard_normal(length) * np.repeat(rng.random(length // 500 + 1) < 0.1, 500)[:length] * 0.2


def test_sound_microphones_have_no_fault_even_if_one_clips():
    channels = recorded(meeting(4, 4))
    assert faults_of(channels) == {}
    assert faults_of([*channels[:3], channels[3].clip(-0.1, 0.1)]) == {}


def test_of_two_copies_the_one_that_clips_is_set_aside():
    first, second = recorded(meeting())
    assert faults_of([(4 * first).clip(-0.5, 0.5), second, first]) == {0: Fault.CLIPPED_COPY}


def test_close_microphones_go_their_own_ways_and_are_not_broken():
    assert faults_of(talk(4) + tone(talk(4).shape)) == {}


@pytest.mark.parametrize("is_broken", [False, True])
def test_one_talker_in_noise_gives_one_clearer_voice(is_broken):
    (image,) = images_of(talk(2)[:1], 5, rt60_s=0.2)
    heard = image + tone(image.shape, 0.01)
    heard[1] += is_broken * crackle(heard.shape[1])
    result = blindsep.separate(heard, rate=RATE)
    (output,), (microphone,) = result.audio, result.evidence["microphones"]
    gain = gain_db(output, heard[microphone - 1], image[microphone - 1])
    assert gain > 3 and result.evidence["quality_db"] == pytest.approx([gain], abs=5)
    assert [note.split(":")[0] for note in result.notes] == ["channel 2 is left out"] * is_broken
