"""Small rooms with known truth."""

from functools import cache

import numpy as np

from blindsep.dsp.signal import Samples
from blindsep.pipeline.separation.options import SeparationOptions
from blindsep.pipeline.separation.room import fit_room
from tests.signals import RATE, convolved, room_response, voices

DELAYS = ([0, 6, 3, 9, 2, 7], [7, 0, 9, 2, 8, 4], [3, 3, 0, 7, 9, 0])


@cache
def images(sources, mics, seconds=9.0, rt60=0.25, bleed=0.8):
    """(source, microphone, sample). Source k is loudest at microphone k, if there is one."""
    result = []
    for index, voice in enumerate(voices(sources, seconds)):
        gains = np.where(np.arange(mics) == index, 1, bleed)
        result.append(convolved(voice, room_response(DELAYS[index][:mics], gains, index, rt60, 0.025 * bleed)))
    return np.array(result)


def recorded(parts, noise_db=-55):
    mix = parts.sum(0)
    return mix + np.random.default_rng(0).standard_normal(mix.shape) * mix.std() * 10 ** (noise_db / 20)


def separated(mix, rate=RATE, **options):
    signal = Samples(mix.astype(np.float32), rate)
    fit = fit_room(signal, SeparationOptions(**options))
    return fit.model.applied_to(signal).whole().astype(float), fit
