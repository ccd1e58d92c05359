import numpy as np
import pytest
import soxr

import blindsep
from blindsep.pipeline.separation.result import Doubt
from tests.pipeline.separation.room.scenes import images, recorded, separated
from tests.signals import RATE, convolved, room_response, si_sdr, snr, voices, worst_si_sdr

pytestmark = pytest.mark.filterwarnings("error")


def test_each_source_comes_as_its_nearest_microphone_hears_it():
    parts = images(2, 2)
    outputs, fit = separated(recorded(parts))
    assert (fit.sources, fit.microphones, fit.doubt) == (2, (0, 1), None)
    assert min(snr(outputs[k], parts[k, k]) for k in range(2)) > 22  # level, polarity and timing too
    assert fit.objective[-1] > fit.objective[0]


def test_the_filters_outlast_the_window():
    parts = images(2, 2, rt60=0.7)
    outputs, _ = separated(recorded(parts), reference=0)
    assert worst_si_sdr(outputs, parts[:, 0]) > 15


@pytest.mark.parametrize(("sources", "mics", "reference"), [(2, 2, 1), (3, 3, 0), (2, 4, 3), (2, 6, 5)])
def test_sources_are_counted_and_add_up_to_the_reference(sources, mics, reference):
    parts = images(sources, mics)
    mix = recorded(parts)
    outputs, fit = separated(mix, reference=reference)
    assert fit.microphones == (reference,) * sources
    assert worst_si_sdr(outputs, parts[:, reference]) > 15
    assert snr(outputs.sum(0), mix[reference]) > 60


def test_spare_microphones_lessen_noise():
    parts = images(2, 4)
    mix = recorded(parts, noise_db=-22)
    two, four = (worst_si_sdr(separated(mix[:mics], sources=2, reference=0)[0], parts[:, 0]) for mics in (2, 4))
    assert four > two + 1


def test_among_many_microphones_the_nearest_are_found():
    parts = images(2, 6, bleed=0.5)[:, ::-1]
    outputs, fit = separated(recorded(parts))
    assert fit.microphones == (4, 5)
    assert min(snr(outputs[0], parts[1, 4]), snr(outputs[1], parts[0, 5])) > 20


@pytest.mark.parametrize("mics", [2, 4])
def test_one_talker_gives_one_clearer_voice_and_a_clean_one_is_not_touched(mics):
    parts = images(1, mics, rt60=0.5)
    mix = recorded(parts, noise_db=-10)
    (output,), fit = separated(mix)
    assert (fit.sources, fit.doubt) == (1, None)
    truth, heard = parts[0, fit.microphones[0]], mix[fit.microphones[0]]
    assert snr(output, truth) > snr(heard, truth) + 2.5
    assert snr(separated(recorded(parts, noise_db=-60), reference=0)[0][0], parts[0, 0]) > 30


def test_a_silent_guest_gets_a_track_without_the_bleed():
    parts = images(3, 3, bleed=0.3)[[0, 2]]
    mix = recorded(parts)
    outputs, fit = separated(mix, tracks=True)
    assert (fit.sources, fit.microphones, fit.doubt) == (2, (0, 1, 2), None)
    assert min(snr(outputs[0], parts[0, 0]), snr(outputs[2], parts[1, 2])) > 25
    assert outputs[1].var() < 0.01 * mix[1].var()


def test_a_guest_who_speaks_briefly_in_a_long_recording_is_found():
    parts = images(2, 2, seconds=150.0, bleed=0.3).copy()
    turn = slice(101 * RATE, 108 * RATE)
    parts[1] = 0
    parts[1, :, turn] = images(2, 2, bleed=0.3)[1, :, : 7 * RATE] * np.minimum(1, 20 * np.bartlett(7 * RATE))
    outputs, _ = separated(recorded(parts), tracks=True)
    assert min(snr(outputs[k, turn], parts[k, k, turn]) for k in range(2)) > 20


def test_tracks_cannot_hold_more_sources_than_channels():
    with pytest.raises(blindsep.OptionError, match="only 2"):
        blindsep.separate(recorded(images(2, 2))[[0, 1, 1]], rate=RATE, sources=3, tracks=True)


@pytest.mark.parametrize(("gains", "offset"), [((1e-12, 1e-12), 0), ((1e9, 1e9), 0), ((1, -1e-3), 0), ((1, 1), 0.003)])
def test_levels_and_offsets_change_nothing(gains, offset):
    mix = recorded(images(2, 2, seconds=5.0))
    expected, _ = separated(mix, reference=0)
    outputs, _ = separated(mix * np.array(gains)[:, None] + offset, reference=0)
    assert worst_si_sdr(outputs / gains[0], expected) > 30
    assert np.abs(outputs.mean(1) / gains[0]).max() < offset + 1e-4


@pytest.mark.parametrize("rate", [8000, 44100])
def test_other_rates_with_digital_silence_and_an_empty_top_band(rate):
    parts = np.pad(images(2, 2, seconds=6.0), [(0, 0), (0, 0), (2 * RATE, 0)])
    mix, truth = (soxr.resample(audio.T, RATE, rate, "VHQ").T for audio in (parts.sum(0), parts[:, 0]))
    assert worst_si_sdr(separated(mix, rate, reference=0)[0], truth) > 15


def test_sound_above_8_khz_is_separated_too():
    """Each voice has a copy of itself moved up to 14 kHz."""
    low = soxr.resample(voices(2, 6.0).T, RATE, 48000).T
    sources = low * (1 + np.cos(2 * np.pi * 14000 / 48000 * np.arange(low.shape[1])))
    responses = [room_response([0, 9], [1, 0.7], 0), room_response([11, 0], [0.7, 1], 1)]
    parts = np.array(list(map(convolved, sources, responses)))
    outputs, _ = separated(recorded(parts), 48000, reference=0)
    treble = [np.fft.irfft(np.fft.rfft(audio)[:, 6 * 10000 :]) for audio in (outputs, parts[:, 0])]
    assert min(map(si_sdr, *treble)) > 15


@pytest.mark.parametrize("options", [{}, {"sources": 2}, {"sources": 3}, {"tracks": True}])
@pytest.mark.parametrize("kind", ["a tenth of a second", "a click", "tones"])
def test_hopeless_input_gives_bounded_output(kind, options):
    time = np.arange(RATE)
    mix = {
        "a tenth of a second": recorded(images(2, 2))[:, RATE : RATE + RATE // 10],
        "a click": np.array([time == 100, time == 130], float),
        "tones": np.array([np.sin(0.1 * time) + np.sin(0.3 * time), np.sin(0.1 * time + 1) - np.cos(0.3 * time)]),
    }[kind]
    outputs, _ = separated(mix, **options)
    assert outputs.shape[1] == mix.shape[1] and outputs.std() < 2 * mix.std()


def test_noise_is_called_poor_with_its_cause():
    _, fit = separated(recorded(images(2, 2), noise_db=3), sources=2)
    assert fit.doubt is Doubt.STEADY_NOISE


def test_the_result_does_not_depend_on_the_threads(monkeypatch):
    results = []
    for threads in ("1", "3"):
        monkeypatch.setenv("BLINDSEP_THREADS", threads)
        results.append(separated(recorded(images(2, 2, seconds=5.0)))[0])
    np.testing.assert_array_equal(*results)
