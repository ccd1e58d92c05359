import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.pipeline.deconvolution.scenes import deconvolved, delays, echoed, speech_without_repeats
from tests.signals import RATE, convolved, si_sdr, snr, voices

VOICE = voices(3)[2]


@pytest.mark.parametrize(
    ("echoes", "kind", "least_db"),
    [
        ({6.25: 0.8}, {}, 40),
        ({4.1: 0.5}, {}, 25),
        ({33.37: -0.6}, {}, 40),
        ({1900.0: 0.5}, {}, 35),
        ({45.1: 0.35, 130.7: -0.25, 300.2: 0.2, 410.9: 0.15}, {}, 35),
        ({124.7: 0.35, 241.7: 0.15, 283.4: 0.2, 318.7: -0.25}, {}, 35),
        ({9.3: 0.6}, {"repeating": True}, 25),
        ({150.4: 0.6}, {"repeating": True}, 40),
    ],
)
def test_echoes_are_named_and_removed(echoes, kind, least_db):
    output, found = deconvolved(echoed(VOICE, echoes, **kind))
    assert snr(output[0], VOICE) > least_db
    assert found.evidence["method"] == "echo"
    assert delays(found) == pytest.approx(list(echoes), abs=0.01)
    listed = found.evidence["echoes"]
    assert [echo["gain_db"] for echo in listed] == pytest.approx(20 * np.log10(np.abs([*echoes.values()])), abs=0.6)
    assert {echo["repeats"] for echo in listed} == {bool(kind)}


@settings(max_examples=5)
@given(st.floats(20, 700), st.floats(0.2, 0.7), st.sampled_from([-1, 1]), st.sampled_from([1e-9, 1, 3e4]))
def test_any_one_echo_at_any_level(delay_ms, gain, sign, level):
    output, _ = deconvolved(level * echoed(VOICE[: 5 * RATE], {delay_ms: sign * gain}))
    assert snr(output[0] / level, VOICE[: 5 * RATE]) > 30


def test_a_muffled_echo():
    output, found = deconvolved(echoed(VOICE, {140: 0.7}, cutoff_hz=1500))
    assert snr(output[0], VOICE) > 35
    assert delays(found) == pytest.approx([140], abs=0.2)


def test_an_echo_that_brings_a_room_with_it():
    response = np.zeros(4000)
    response[0], response[3000] = 1, 0.3
    response[3020:3800] = 0.018 * np.random.default_rng(0).standard_normal(780) * np.geomspace(1, 0.1, 780)
    output, found = deconvolved(convolved(VOICE, response), method="echo")
    assert snr(output[0], VOICE) > 25
    assert delays(found) == pytest.approx([187.5], abs=0.1)


def test_an_echo_louder_than_the_voice_leaves_the_voice_in_its_place():
    voice = np.pad(VOICE, (0, RATE // 4))
    output, found = deconvolved(echoed(voice, {90: 1.4}))
    assert snr(output[0], voice) > 35
    assert found.evidence["echoes"][0]["gain_db"] == pytest.approx(2.92, abs=0.1)


def test_an_echo_as_loud_as_the_voice_stays_bounded():
    voice = np.pad(VOICE, (0, RATE // 4))
    output, _ = deconvolved(echoed(voice, {60: 1.0}))
    assert si_sdr(output[0], voice) > 12


@pytest.mark.parametrize("delay_ms", [6.25, 25, 200])
def test_noise_does_not_draw_the_gain_down(delay_ms):
    heard = echoed(VOICE, {delay_ms: 0.6})
    _, found = deconvolved(heard + 0.04 * heard.std() * np.random.default_rng(0).standard_normal(len(heard)))
    assert found.evidence["echoes"][0]["gain_db"] == pytest.approx(-4.44, abs=0.5)


@pytest.mark.parametrize("rate", [8000, 44100, 96000])
def test_at_other_rates(rate):
    voice = soxr.resample(VOICE[: 5 * RATE], RATE, rate)
    output, found = deconvolved(echoed(voice, {77.77: 0.5}, rate=rate), rate)
    assert snr(output[0], voice) > 35
    assert delays(found) == pytest.approx([77.77], abs=0.01)


def test_treble_that_the_echo_lacks_gains_none():
    """The search sees nothing above 8 kHz, where this echo ends."""
    voice = soxr.resample(VOICE[: 5 * RATE], RATE, 48000)
    treble = voice * 2 * np.cos(np.pi * 2 / 3 * np.arange(len(voice))) / 3
    output, _ = deconvolved(echoed(voice, {100: 0.5}, rate=48000) + treble, 48000)
    assert snr(output[0], voice + treble) > 25


def test_each_channel_has_its_own_echo_and_the_others_are_exact():
    dry = voices(3, 6)
    heard = np.array([echoed(dry[0], {80: 0.5}), dry[1], 0 * dry[1], echoed(dry[2], {210: -0.4})], np.float32)
    output, found = deconvolved(heard)
    assert min(snr(output[0], dry[0]), snr(output[3], dry[2])) > 35
    assert np.array_equal(output[1:3], heard[1:3])
    assert found.summary.splitlines()[1] == "channel 4: removed 1 echo: 210.0 ms at -8.0 dB"


@pytest.mark.parametrize("echoed_too", [False, True])
def test_a_dc_offset_makes_no_clicks(echoed_too):
    heard = echoed(VOICE + 0.2, {200: 0.5}) if echoed_too else echoed(VOICE, {200: 0.5}) + 0.2
    assert si_sdr(deconvolved(heard)[0][0], VOICE) > 30


def test_max_delay_bounds_the_search():
    heard = echoed(voices(1, 12)[0], {3000: 0.5})
    assert delays(deconvolved(heard, method="echo")[1]) == []
    assert delays(deconvolved(heard, method="echo", max_delay_ms=4000)[1]) == pytest.approx([3000], abs=0.01)


def test_an_echo_in_one_part_of_a_long_recording_is_removed_there_alone():
    dry = speech_without_repeats(100).astype(np.float32)
    heard, part = dry.copy(), slice(61 * RATE, 73 * RATE)
    heard[part] = echoed(dry, {250: 0.5})[part]
    output, found = deconvolved(heard)
    assert np.array_equal(output[0, : 60 * RATE], dry[: 60 * RATE])
    assert np.array_equal(output[0, 74 * RATE :], dry[74 * RATE :])
    assert snr(output[0, 62 * RATE : 72 * RATE], dry[62 * RATE : 72 * RATE]) > 25
    assert found.evidence["echoes"][0]["spans_s"] == [pytest.approx([61, 73], abs=0.7)]


def test_a_short_gap_in_an_echo_gains_none():
    dry = speech_without_repeats(40).astype(np.float32)
    heard, gap = echoed(dry, {180: 0.5}).astype(np.float32), slice(30 * RATE, 33 * RATE)
    heard[gap] = dry[gap]
    output, found = deconvolved(heard)
    assert snr(output[0, gap], dry[gap]) > 20
    assert "in 2 parts" in found.summary


def test_a_delay_that_changes_partway():
    dry = speech_without_repeats(16)
    heard = np.where(np.arange(len(dry)) < 7 * RATE, echoed(dry, {120: 0.5}), echoed(dry, {260: 0.5}))
    output, found = deconvolved(heard)
    assert delays(found) == pytest.approx([120, 260], abs=0.01)
    assert snr(output[0], dry) > 20
    assert found.fit.model.portable().delays == pytest.approx([260 * 16], abs=0.1)
