"""The maths of echoes, against slow and obvious versions of it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from blindsep.dereverb import estimate_echoes
from blindsep.dereverb.echo_likelihood import GATED, SHARP, Hypothesis, Observation
from blindsep.dsp.signal import Samples
from blindsep.models.echoes import Echo, EchoFilter
from tests.pipeline.deconvolution.scenes import echoed
from tests.signals import RATE, snr, voices


@pytest.mark.parametrize("analysis", [SHARP, GATED])
@pytest.mark.parametrize("gain", [0.4, 1.5])
def test_the_gain_and_delay_rules_are_the_gradient(analysis, gain):
    observation = Observation(echoed(voices(1, 3)[0], {50: 0.5, 120: 0.2}), RATE, analysis)
    echoes = [Echo(800.3, np.array([gain])), Echo(1920.2, np.array([0.1]), True), Echo(3000, np.full(3, 0.02))]
    hypothesis = Hypothesis(observation, echoes)

    def slope(index, delay, tap):
        echo = echoes[index]
        moved = (
            Echo(echo.delay + step * delay, echo.shape + step * np.array(tap), echo.repeats) for step in (2e-3, -2e-3)
        )
        return np.subtract(*(hypothesis.swapped(index, echo).loss for echo in moved)) / 4e-3

    for index in (0, 1):
        assert hypothesis.gradient(echoes[index]) == pytest.approx(
            [slope(index, 0, 1), slope(index, 1, 0)], rel=0.05, abs=2e-3
        )
    assert hypothesis.gradient(echoes[2]) == pytest.approx([slope(2, 0, tap) for tap in np.eye(3)], rel=0.05, abs=2e-3)


@given(st.integers(1, 300), st.floats(-0.9, 0.9), st.integers(1, 300), st.floats(-0.9, 0.9))
def test_the_echo_filter_is_the_recursion(single, single_gain, repeating, repeating_gain):
    audio = np.random.default_rng(0).standard_normal(3000)
    above, below = np.eye(2, 301) * [[1], [0]] + np.eye(1, 301) * [[0], [1]]
    above[repeating], below[single] = -repeating_gain, single_gain
    model = EchoFilter.undoing(
        [Echo(single, np.array([single_gain])), Echo(repeating, np.array([repeating_gain]), True)]
    )
    assert snr(model.render(Samples(audio[None], RATE), 0, 3000)[0], lfilter(above, below, audio)) > 75


@pytest.mark.parametrize(
    "fields",
    [
        (np.array([np.nan]), (np.ones(1),), (0,)),
        (np.array([-5.0]), (np.ones(1),), (0,)),
        (np.array([1e12]), (np.ones(1),), (0,)),
        (np.array([5.0]), (np.full(1, 1e30),), (0,)),
        (np.array([5.0]), (np.ones((1, 1)),), (0,)),
        (np.array([5.0, 6.0]), (np.ones(1),), (0, 0)),
        (np.ones(99), (np.ones(1),) * 99, (0,) * 99),
    ],
)
def test_a_damaged_echo_filter_is_refused(fields):
    with pytest.raises(ValueError, match=r"must be|out of range"):
        EchoFilter(*fields)


def test_echoes_are_estimated_and_removed_from_an_array():
    voice = voices(1, 5)[0]
    heard = echoed(voice, {50.03: 0.5, 200: -0.3})
    estimate = estimate_echoes(heard, RATE)
    assert [echo.delay for echo in estimate.echoes] == pytest.approx([800.48, 3200], abs=0.05)
    assert [echo.shape[0] for echo in estimate.echoes] == pytest.approx([0.5, -0.3], abs=0.01)
    assert snr(estimate.remove_from(heard), voice) > 35 and estimate.converged
    assert len(estimate_echoes(heard, RATE, max_delay=2000).echoes) == 1
    assert estimate_echoes(voice, RATE).echoes == ()
