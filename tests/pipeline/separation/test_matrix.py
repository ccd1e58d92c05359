import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter, sawtooth, square

import blindsep
from tests.signals import RATE, si_sdr, snr, voices, worst_si_sdr

PAIR = np.array([[1, 0.6], [0.5, 1]])


def mixed(sources, mics=None, seed=0):
    rng = np.random.default_rng(seed)
    while np.linalg.cond(matrix := rng.uniform(-1, 1, (mics or len(sources), len(sources)))) > 10 * len(sources):
        pass
    return matrix @ sources


def separate(mix, **options):
    return blindsep.separate(mix, rate=RATE, **options)


@pytest.mark.parametrize(("count", "mics"), [(2, 2), (3, 3), (3, 6), (10, 10), (32, 32)])
def test_talkers_are_counted_and_come_apart(count, mics):
    sources = voices(count, 6)
    result = separate(mixed(sources, mics))
    assert result.evidence["method"] == "matrix" and len(result.audio) == count and not result.notes
    assert worst_si_sdr(result.audio, sources) > (50 if count < 32 else 35)


def steady_sources(kind):
    rng, phase = np.random.default_rng(0), 2 * np.pi * np.arange(6 * RATE) / RATE
    if kind == "tones":
        return np.array([np.sin(500 * phase), square(250 * phase + 0.1), sawtooth(333 * phase)])
    if kind == "uniform":
        return np.vstack([rng.uniform(-1, 1, (3, 6 * RATE)), 10 * voices(1, 6)])
    return np.array([lfilter([1], [1, pole], rng.standard_normal(6 * RATE)) for pole in (-0.9, 0, 0.7)])


@pytest.mark.parametrize("kind", ["tones", "uniform", "coloured"])
def test_the_sources_that_defeat_the_papers_rule_come_apart(kind):
    sources = steady_sources(kind)
    result = separate(mixed(sources))
    assert result.evidence["method"] == "matrix" and worst_si_sdr(result.audio, sources) > 38 and not result.notes


def test_white_gaussian_sources_are_called_inseparable():
    result = separate(mixed(np.random.default_rng(0).standard_normal((2, 4 * RATE))))
    assert "Gaussian" in result.notes[0]


@pytest.mark.parametrize(("mics", "seed"), [(3, 0), (3, 1), (5, 2)])
def test_in_sensor_noise_no_matrix_does_much_better(mics, seed):
    sources = voices(3)
    mix = mixed(sources, mics, seed)
    mix += np.random.default_rng(seed).normal(0, 0.03 * mix.std(), mix.shape)
    found = separate(mix).audio
    assert len(found) == 3
    assert worst_si_sdr(found, sources) > worst_si_sdr(sources @ np.linalg.pinv(mix) @ mix, sources) - 0.5


@settings(max_examples=8)
@given(st.permutations(range(3)), st.integers(-7, 5), st.tuples(*[st.sampled_from([-1, 1])] * 3))
def test_each_source_is_as_its_microphone_hears_it_at_any_level_and_order(order, exponent, signs):
    sources, scale = voices(3, 4), 10.0**exponent * np.array(signs)[:, None]
    matrix = np.array([[1, 0.5, 0.3], [0.4, 0.9, 0.5], [0.2, 0.6, 0.8]])
    result = separate((scale * matrix @ sources)[order])
    for found, expected in zip(result.audio, (scale * np.diag(matrix)[:, None] * sources)[order], strict=True):
        assert snr(found, expected) > 50


def test_the_sources_add_up_to_the_reference():
    mix = (PAIR @ voices())[[0, 1, 1]] * [[1], [1], [-0.5]]
    for reference in (1, 2, 3):
        result = separate(mix, reference=reference)
        assert snr(result.audio.sum(0), mix[reference - 1]) > 90 and result.evidence["microphones"] == [reference] * 2


def test_dead_and_doubled_channels_are_no_sources_but_keep_their_tracks():
    sources = voices()
    first, second = PAIR @ sources
    mix = np.array([first, 0 * first, second, first])
    result = separate(mix)
    assert result.notes == ("channel 2 is silent", "channel 4 is a copy of channel 1")
    assert result.evidence["microphones"] == [1, 3] and snr(result.audio, sources) > 60
    assert snr(separate(mix, tracks=True).audio, np.array([sources[0], 0 * first, sources[1], sources[0]])) > 60


def test_a_mixdown_is_mixed_again_and_any_other_track_that_holds_only_bleed_comes_back_silent():
    sources = voices()
    for gains in ([0.2, 0.25], [0.2, -0.25]):
        mix = np.array([[1, 0.3], gains, [0.3, 1]]) @ sources
        weights = np.linalg.solve([[1, 0.3], [0.3, 1]], gains) * (gains[1] > 0)
        assert snr(separate(mix, tracks=True).audio, np.array([sources[0], weights @ sources, sources[1]])) > 60


def test_an_offset_and_long_silence_do_no_harm():
    sources = np.pad(voices(), [(0, 0), (60 * RATE, 0)])
    found = separate(PAIR @ sources + [[0.3], [-0.2]]).audio
    assert min(map(si_sdr, found, sources)) > 60 and np.abs(found.mean(1)).max() < 1e-3


def test_channels_and_fit_on_choose_what_is_learnt_from():
    sources, half = voices(), 9 * RATE // 2
    mix = np.hstack([PAIR @ sources[:, :half], PAIR.T @ (sources[:, half:] * [[1], [-1]])])
    noise = np.random.default_rng(0).standard_normal((1, 9 * RATE))
    result = separate(np.vstack([noise, mix]), channels=[3, 2], fit_on=(0, 4.4))
    assert result.evidence["microphones"] == [3, 2] and snr(result.audio[::-1, :half], sources[:, :half]) > 50


@pytest.mark.parametrize(("delay", "gain"), [(1, 0.5), (40, 0.1), (800, 0.3)])
def test_any_delay_between_the_microphones_means_a_room(delay, gain):
    sources = voices()
    mix = sources + gain * np.roll(sources[::-1], delay, axis=1)
    assert separate(mix).evidence["method"] == "room"
    assert "delays" in separate(mix, method="matrix").notes[0]


@pytest.mark.parametrize(
    ("mix", "options", "cause"),
    [
        (voices(1), {}, "one channel"),
        (voices(1)[[0, 0]], {}, "copy"),
        (np.zeros((2, RATE)), {}, "silent"),
        (np.full((2, RATE), 0.3), {}, "silent"),
        (voices()[:, :20], {}, "too short"),
        (voices()[:, :0], {}, "too short"),
        (voices() * np.nan, {}, "NaN"),
        (voices().T, {}, "transpose"),
        ((voices() * 32767).astype(np.int64), {}, "int16"),
        (voices(1)[[0, 0]] + 0.003 * voices(3)[1:], {}, "copy"),
        (voices(), {"sources": 0}, "--sources"),
        (voices(), {"sources": 3, "method": "matrix"}, "at most"),
        (voices(), {"reference": 3}, "--reference"),
        (voices(), {"channels": [1, 5]}, "--channels"),
        (voices(), {"fit_on": (20, 30)}, "--fit-on"),
        (voices(), {"fit_on": (1, np.nan)}, "--fit-on"),
        (voices(), {"method": "magic"}, "--method"),
    ],
)
def test_what_cannot_give_a_result_is_refused(mix, options, cause):
    with pytest.raises(blindsep.BlindsepError, match=cause):
        separate(mix, **options)


def test_each_source_gets_a_figure_and_too_many_sources_are_called_poor():
    clean = separate(PAIR @ voices())
    assert clean.summary.endswith("estimated improvement: source1 60+ dB, source2 60+ dB")
    noisy = PAIR @ voices() + np.random.default_rng(0).normal(0, 0.002, (2, 9 * RATE))
    result = separate(noisy)
    true_gains = np.subtract(list(map(si_sdr, result.audio, voices())), list(map(si_sdr, noisy, voices())))
    assert result.evidence["quality_db"] == pytest.approx(true_gains, abs=3)
    crowded = separate(np.array([[1, 0.7, 0.2], [0.2, 0.7, 1]]) @ voices(3))
    assert max(crowded.evidence["quality_db"]) < 12 and "--sources" in crowded.notes[0]


def test_the_two_sides_of_one_sound_are_not_called_separated():
    spectrum = np.fft.rfft(voices(1)[0])
    rng = np.random.default_rng(0)
    carriers = np.fft.irfft(
        spectrum * 1j ** np.arange(2)[:, None] * rng.choice([-1, 1], (2, 360)).repeat(201, 1)[:, : len(spectrum)]
    )
    result = separate(PAIR @ carriers, method="matrix")
    assert "poor" in result.notes[0] and max(result.evidence["quality_db"]) < 6


def test_a_weak_direction_of_flat_sources_is_no_sensor_noise_but_rounding_is():
    sources = np.random.default_rng(0).uniform(-1, 1, (2, 6 * RATE))
    assert worst_si_sdr(separate(np.array([[1, 0.9], [0.9, 1]]) @ sources).audio, sources) > 38
    assert len(separate(np.round(mixed(voices(), 3) * 2**15) / 2**15).audio) == 2


@pytest.mark.parametrize("loop_s", [2, 3.1, 4, 8])
def test_sources_that_loop_are_still_a_plain_mixture(loop_s):
    sources = np.tile(voices(2, loop_s), 16)
    result = separate(PAIR @ sources)
    assert result.evidence["method"] == "matrix" and snr(result.audio, sources) > 50
    assert "delays" in separate(sources + 0.3 * np.roll(sources[::-1], 40, axis=1), method="matrix").notes[0]


def test_a_channel_that_one_source_has_to_itself_is_not_taken_for_a_broken_one():
    sources = voices(4)
    matrix = np.array([[1, 0.2, 0.1, 0.1], [1, -0.2, 0.1, 0.2], [1, 0.1, -0.2, 0.1], [0.05, 0.1, 0.1, 1]])
    result = separate(matrix @ sources)
    assert not result.notes and worst_si_sdr(result.audio, sources) > 50
