import numpy as np
import pytest

import blindsep
from blindsep.bss.infomax import Layer
from blindsep.bss.nonlinearities import Extended
from blindsep.jobs.nonlinearity import parse_nonlinearity
from tests.signals import RATE, voices, worst_si_sdr

NAMES = ["logistic", "logistic:5,0.5", "tanh", "tanh:3.5", "exponential:1.5", "exponential:4", "extended"]


def slope_of(function, values, step=1e-6):
    units = np.eye(values.size).reshape(-1, *values.shape)
    return np.reshape(
        [(function(values + step * e) - function(values - step * e)) / (2 * step) for e in units], values.shape
    )


@pytest.mark.parametrize("nonlinearity", [*map(parse_nonlinearity, NAMES), Extended(np.array([[1], [-1], [1]]))])
def test_the_rule_is_the_gradient_of_the_entropy(nonlinearity):
    rng = np.random.default_rng(0)
    inputs, bias = rng.laplace(0, 0.5, (3, 200)), rng.normal(0, 0.3, (3, 1))
    weights = np.eye(3) + rng.normal(0, 0.3, (3, 3))
    relative, of_bias = Layer(weights, bias, nonlinearity).natural_gradient(inputs)
    plain = slope_of(lambda w: Layer(w, bias, nonlinearity).entropy(inputs), weights)
    np.testing.assert_allclose(relative @ weights, plain @ weights.T @ weights, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(
        of_bias, slope_of(lambda b: Layer(weights, b, nonlinearity).entropy(inputs), bias), rtol=1e-4
    )


def test_the_scores_are_the_papers():
    u = np.linspace(-4, 4, 9)[None]
    np.testing.assert_allclose(parse_nonlinearity("logistic").score(u), 1 - 2 / (1 + np.exp(-u)), atol=1e-12)
    np.testing.assert_allclose(parse_nonlinearity("tanh").score(u), -2 * np.tanh(u), atol=1e-9)


@pytest.mark.parametrize("name", ["logistic", "logistic:0.5,0.5", "tanh", "exponential:1", "extended"])
def test_it_separates_talkers(name):
    sources = voices(5, 7)
    mix = np.random.default_rng(1).uniform(-1, 1, (5, 5)) @ sources
    result = blindsep.separate(mix, rate=RATE, method="infomax", nonlinearity=name)
    assert worst_si_sdr(result.audio, sources) > 25
    assert result.fit.objective[-1] > result.fit.objective[0] and not result.notes


def test_flat_sources_defeat_the_logistic_and_not_the_extended_rule():
    sources = np.random.default_rng(0).uniform(-0.1, 0.1, (2, 4 * RATE))
    mix = np.array([[1, 0.6], [0.5, 1]]) @ sources
    logistic = blindsep.separate(mix, rate=RATE, method="infomax")
    assert worst_si_sdr(logistic.audio, sources) < 10 and "extended" in logistic.notes[0]
    assert (
        worst_si_sdr(blindsep.separate(mix, rate=RATE, method="infomax", nonlinearity="extended").audio, sources) > 30
    )


@pytest.mark.parametrize("text", ["relu", "tanh:nan", "logistic:1", "exponential:0.2", "extended:2", "tanh:x"])
def test_an_unknown_nonlinearity_is_refused(text):
    with pytest.raises(blindsep.OptionError, match="--nonlinearity"):
        parse_nonlinearity(text)
