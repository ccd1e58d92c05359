"""DC offsets."""

import numpy as np

from blindsep.dsp.excerpt import Excerpt
from blindsep.dsp.offset import steady_means
from tests.signals import RATE, voices


def test_a_recorders_offset_is_steady_and_one_that_comes_with_a_talker_is_not():
    voice = voices(1)[0]
    samples = voice + np.array([[0.02], [-0.03], [0], [0]])
    samples[3, : 3 * RATE] += 0.05
    np.testing.assert_allclose(steady_means(Excerpt.joining([samples], RATE)), [0.02, -0.03, 0, 0], atol=1e-3)
