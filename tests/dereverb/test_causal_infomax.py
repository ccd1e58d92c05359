import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.signal import lfilter, resample_poly

from blindsep.dereverb import causal_infomax
from blindsep.jobs.nonlinearity import parse_nonlinearity


@pytest.mark.parametrize("name", ["logistic", "tanh", "logistic:2,1", "exponential:1.3", "extended"])
def test_the_papers_filter_inverts_many_echoes_and_reaches_the_inverses_entropy(name):
    ideal, sigmoid = np.zeros(60), parse_nonlinearity(name)
    ideal[[0, 25]] = 1, -0.75
    source = np.random.default_rng(0).laplace(size=40_000)
    heard = lfilter([1], ideal, source)
    learnt = causal_infomax(heard, 60, nonlinearity=sigmoid)
    assert learnt.taps / learnt.taps[0] == pytest.approx(ideal, abs=0.025)

    def entropy(gain, bias):
        return np.log(abs(gain)) + sigmoid.log_slope(gain * source[None] / heard.std() + bias).mean()

    of_inverse = -minimize(lambda point: -entropy(*point), [1, 0], method="Nelder-Mead").fun
    assert learnt.objective[0] < of_inverse and learnt.objective[-1] == pytest.approx(of_inverse, abs=2e-3)
    assert learnt.converged and not causal_infomax(heard, 60, nonlinearity=sigmoid, iterations=1).converged


def test_the_filter_converges_soon_on_a_sound_with_an_empty_treble():
    narrow = resample_poly(np.random.default_rng(0).laplace(size=10_000), 4, 1)
    found = causal_infomax(np.round(3000 * narrow))
    assert found.converged and 1 < len(found.objective) < 40
