"""`--tracks` on a microphone and what a loudspeaker played."""

import numpy as np
import pytest

import blindsep
from tests.conversations import echo_of, gain_db, level_db, span, talk, tone
from tests.signals import RATE, snr, voices

NEAR, FAR = talk(2, 0.7)
ROOM = tone(len(NEAR))


def cleaned(*tracks):
    return blindsep.separate(tracks, rate=RATE, tracks=True)


@pytest.mark.parametrize(
    ("delay_s", "ppm", "jump_s"), [(0.01, 0, 0), (0.12, 0, 0), (1.9, 0, 0), (0.3, 150, 0), (0.3, 0, 0.04)]
)
def test_the_far_end_goes_and_its_own_track_is_unchanged(delay_s, ppm, jump_s):
    microphone = NEAR + ROOM + echo_of(FAR, delay_s, ppm, jump_s)
    result = cleaned(microphone, FAR)
    assert gain_db(result.audio[0], microphone, NEAR) > 15
    assert np.array_equal(result.audio[1], FAR) and result.evidence["quality_db"][1] == 0
    (leak,) = result.evidence["leaks"]
    assert (leak["from"], leak["to"]) == (2, 1)
    assert leak["delay_ms"] == pytest.approx(1000 * delay_s, abs=3 + 1000 * jump_s)
    assert not any("sync" in note or "silent" in note for note in result.notes)


@pytest.mark.parametrize("at_s", [9.4, 9.7])
def test_a_jump_of_the_delay_lets_no_burst_through(at_s):
    echo = np.where(np.arange(len(FAR)) < at_s * RATE, echo_of(FAR, 0.3), echo_of(FAR, 0.36))
    around = span(at_s - 0.3, at_s + 0.3)
    assert level_db(cleaned(NEAR + ROOM + echo, FAR).audio[0, around]) < level_db(ROOM) + 6


def test_the_result_does_not_depend_on_the_threads(monkeypatch):
    tracks, results = (NEAR + ROOM + echo_of(FAR, 0.3), FAR), set()
    for threads in "124":
        monkeypatch.setenv("BLINDSEP_THREADS", threads)
        results.add(cleaned(*tracks).audio.tobytes())
    assert len(results) == 1


def test_an_echo_at_each_end():
    tracks = NEAR + ROOM + echo_of(FAR, 0.2), FAR + ROOM[::-1] + echo_of(NEAR, 0.35, seed=1)
    assert min(map(gain_db, cleaned(*tracks).audio, tracks, (NEAR, FAR))) > 13


def test_a_loudspeaker_that_distorts():
    microphone = NEAR + ROOM + echo_of(np.tanh(8 * FAR) / 6, 0.15)
    output, far_alone = cleaned(FAR, microphone).audio[1], span(8.9, 10.4)
    assert level_db(output[far_alone]) < level_db(microphone[far_alone]) - 25
    assert gain_db(output, microphone, NEAR) > 10


def test_a_stereo_backing_track_is_taken_out_of_a_singers_microphone():
    bed = 0.3 * np.array([[1, 0.4], [0.3, 1]]) @ voices(3, len(NEAR) / RATE)[1:]
    microphone = NEAR + ROOM + echo_of(bed[0], 0.06) + echo_of(bed[1], 0.061, seed=1)
    outputs = cleaned(microphone, bed).audio
    assert gain_db(outputs[0], microphone, NEAR) > 12 and np.array_equal(outputs[1:], bed)


def test_a_bed_that_was_mixed_under_a_voice_is_taken_out_exactly():
    bed = voices(3, len(NEAR) / RATE)[1:]
    outputs = cleaned(NEAR + [[0.3], [0.2]] * bed, bed).audio
    assert snr(outputs[:2], np.array([NEAR, NEAR])) > 50 and snr(outputs[2:], bed) > 100


def test_the_model_of_a_call_does_not_take_its_delay_for_a_late_start():
    tracks = FAR, NEAR + ROOM + echo_of(FAR, 0.3)
    result = cleaned(*tracks)
    applied = blindsep.apply(result.fit.model, tracks, rate=RATE)
    assert not applied.notes and np.array_equal(applied.audio, result.audio)


BED = 0.05 * voices(3, len(NEAR) / RATE)[2] / voices(3)[2].std()


@pytest.mark.parametrize("fault", ["the voice ends first", "the voice is padded", "the bed is faded"])
def test_the_estimate_for_a_bed_is_of_the_whole_track(fault):
    fader = np.interp(np.arange(len(BED)) / RATE, [12, 15], [1, fault != "the bed is faded"])
    kept = span(0, 15 if fault == "the bed is faded" else 13)
    voice, mixed = NEAR[kept], (NEAR + fader * BED)[kept]
    output = cleaned(np.pad(mixed, (0, RATE * (fault == "the voice is padded"))), BED[span(0, 15)])
    gain = gain_db(output.audio[0, kept], mixed, voice)
    assert output.evidence["quality_db"] == pytest.approx([min(gain, 60), 0], abs=5)
    assert gain > 55 or fault != "the voice ends first"


@pytest.mark.parametrize("fader", [([8, 12], [1, 0]), ([7, 7.01], [1, 0]), ([2, 3, 11, 12], [1, 0.15, 0.15, 1])])
def test_a_bed_whose_fader_moves_is_itself_untouched(fader):
    notes = np.random.default_rng(0).uniform(110, 440, (3, 60)).repeat(RATE // 3, 1)[:, : len(NEAR)]
    turns = 2 * np.pi * np.cumsum(notes, 1) / RATE
    bed = (0.02 * sum(np.sin(order * turns).sum(0) / order for order in range(1, 12))).astype(np.float32)
    mixed = NEAR + np.interp(np.arange(len(bed)) / RATE, *fader) * bed
    outputs = cleaned(mixed, bed).audio
    assert snr(outputs[1], bed) > 100 and gain_db(outputs[0], mixed, NEAR) > -0.1


def test_there_is_no_estimate_for_a_track_that_was_cleaned_only_in_part():
    result = cleaned(NEAR + BED, BED[span(0, 10)])
    assert result.evidence["quality_db"] == [None, 0] and "track.1 unknown" in result.summary
    assert result.notes[-1].startswith("not separated from 10.0")
