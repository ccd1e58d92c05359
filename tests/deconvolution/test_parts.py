"""The maths, against slow and obvious versions of it."""

from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from blindsep.bss.nonlinearities import parse_nonlinearity
from blindsep.dereverb.causal_infomax import learn_filter
from blindsep.dereverb.echo_likelihood import GATED, SHARP, Stretch, Trial
from blindsep.dereverb.linear_prediction import Prediction
from blindsep.dsp.lbfgs import descend
from blindsep.dsp.signal import Samples
from blindsep.dsp.stft import Stft
from blindsep.dsp.viterbi import likeliest_states
from blindsep.models.echoes import Echo, EchoFilter
from tests.deconvolution.scenes import deconvolved, echoed
from tests.signals import RATE, snr, voices


@pytest.mark.parametrize("view", [SHARP, GATED])
@pytest.mark.parametrize("gain", [0.4, 1.5])
def test_the_gain_and_delay_rules_are_the_gradient(view, gain):
    stretch = Stretch(echoed(voices(1, 3)[0], {50: 0.5, 120: 0.2}), RATE, view)
    echoes = [Echo(800.3, np.array([gain])), Echo(1920.2, np.array([0.1]), True), Echo(3000, np.full(3, 0.02))]
    trial = Trial(stretch, echoes)

    def slope(index, delay, tap):
        echo = echoes[index]
        moved = (
            Echo(echo.delay + step * delay, echo.shape + step * np.array(tap), echo.repeats) for step in (2e-3, -2e-3)
        )
        return np.subtract(*(trial.swapped(index, echo).loss for echo in moved)) / 4e-3

    for index in (0, 1):
        assert trial.gradient(echoes[index]) == pytest.approx(
            [slope(index, 0, 1), slope(index, 1, 0)], rel=0.05, abs=2e-3
        )
    assert trial.gradient(echoes[2]) == pytest.approx([slope(2, 0, tap) for tap in np.eye(3)], rel=0.05, abs=2e-3)


def test_descent_finds_the_bottom_of_a_curved_valley():
    def rosenbrock(point):
        x, y = point
        return (1 - x) ** 2 + 10 * (y - x * x) ** 2, lambda: np.array(
            [2 * x - 2 - 40 * x * (y - x * x), 20 * (y - x * x)]
        )

    point, losses = descend(rosenbrock, np.array([-1.2, 1.0]), lambda gradient: gradient / 50, 200, 1e-14)
    assert point == pytest.approx([1, 1], abs=1e-4)
    assert losses == sorted(losses, reverse=True)


@given(st.integers(0, 1000), st.floats(0, 3))
def test_viterbi_finds_the_best_of_all_paths(seed, cost):
    gains = np.random.default_rng(seed).standard_normal((3, 6))

    def total(states):
        return gains[list(states), range(6)].sum() - cost * sum(one != two for one, two in pairwise(states))

    assert total(likeliest_states(gains, cost)) == pytest.approx(max(map(total, product(range(3), repeat=6))))


def test_prediction_is_weighted_least_squares():
    rng = np.random.default_rng(0)
    prediction = Prediction.of(Samples(rng.standard_normal((2, 4000)), RATE), [(0, 4000)], Stft(32, 8), 5, 3, 8000)
    weights = rng.uniform(0.1, 1, (17, prediction.spectra.shape[2]))
    filters, left = prediction.solve(prediction.spectra, weights)
    heard, root = prediction.spectra[4], np.sqrt(weights[4])
    past = np.array([np.pad(row, (lag, 0))[: len(row)] for row in heard for lag in (7, 6, 5)])
    expected = np.linalg.lstsq((past * root).T, (heard * root).T)[0].T
    assert filters[4].reshape(2, 6) == pytest.approx(expected, abs=1e-4)
    assert left[4] == pytest.approx(heard - expected @ past, abs=1e-4)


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


@pytest.mark.parametrize("name", ["logistic", "tanh", "logistic:2,1", "exponential:1.3", "extended"])
def test_the_papers_filter_inverts_many_echoes(name):
    ideal = np.zeros(60)
    ideal[[0, 25]] = 1, -0.75
    heard = lfilter([1], ideal, np.random.default_rng(0).laplace(size=40_000))
    taps, entropies = learn_filter([heard], 60, parse_nonlinearity(name))
    assert taps / taps[0] == pytest.approx(ideal, abs=0.025)
    assert entropies == sorted(entropies)


def test_the_papers_filter_whitens_speech_at_its_own_level():
    voice = voices(1, 4)[0]
    (output,), fit = deconvolved(voice + 0.3, method="infomax", taps=15)
    assert np.corrcoef(voice[1:], voice[:-1])[0, 1] > 0.6
    assert abs(np.corrcoef(output[1:], output[:-1])[0, 1]) < 0.45
    assert output.std() == pytest.approx(voice.std(), rel=0.02)
    assert fit.converged
