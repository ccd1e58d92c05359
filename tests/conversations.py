"""People who take turns, with each one's true sound at each microphone. Images are (talker, microphone, sample)."""

from functools import cache

import numpy as np
import soxr

from blindsep.dsp.signal import Samples
from blindsep.simulation.layout import Layout
from blindsep.simulation.sway import swaying
from tests.signals import RATE, convolved, room_response, si_sdr, voices

TURN_S, STEP_S = 3.0, 3.2


def span(start_s, stop_s):
    return slice(round(start_s * RATE), round(stop_s * RATE))


def true_turns(count):
    """The talker, start and end of each. Everyone speaks three times, so nothing is said twice."""
    return [(turn % count, 0.5 + STEP_S * turn, 0.5 + STEP_S * turn + TURN_S) for turn in range(3 * count)]


@cache
def talk(count=2, overlap_s=0.0):
    """(talker, sample). With `overlap_s`, each turn starts that much sooner after the one before."""
    dry = np.zeros((count, round((1.5 + 3 * count * (STEP_S - overlap_s)) * RATE)))
    for turn, (talker, start_s, _) in enumerate(true_turns(count)):
        words = voices(count)[talker].reshape(3, -1)[turn // count]
        start = round((start_s - turn * overlap_s) * RATE)
        dry[talker, start : start + len(words)] = words * np.minimum(1, 100 * np.bartlett(len(words)))
    return 0.05 * dry / voices(count).std(1, keepdims=True)


def images_of(dry, microphones=None, close_m=None, rt60_s=0.3):
    """As `mix --sway 2` has them."""
    rng = np.random.default_rng(0)
    layout = Layout.in_a_room(microphones or len(dry), len(dry), rt60_s, RATE, rng, close_m)
    each = zip(dry, layout.responses.swapaxes(0, 1), layout.offsets, strict=True)
    return np.array([swaying(Samples(voice[None], RATE), *place, 0.02, rng).whole() for voice, *place in each], float)


@cache
def podcast():
    """Two who sway, and cut in on each other, before a microphone each."""
    return images_of(talk(2, 0.7), close_m=0.2)


@cache
def _meeting(talkers, microphones):
    return images_of(talk(talkers), microphones)


def meeting(talkers=3, microphones=2):
    return _meeting(talkers, microphones)


def tone(shape, level=3e-4):
    """The room's."""
    return level * np.random.default_rng(0).standard_normal(shape)


def recorded(images, level=3e-4):
    return images.sum(0) + tone(images.shape[1:], level)


def echo_of(sound, delay_s, ppm=0, jump_s=0.0, seed=0):
    """Through a loudspeaker in a room. Half way, the delay may jump."""
    played = convolved(
        soxr.resample(sound, RATE, RATE * (1 + ppm / 1e6), "VHQ"), room_response([0], [0.5], seed, tail=0.01)
    )
    first, second = np.array_split(played[0], 2)
    return np.r_[np.zeros(round(delay_s * RATE)), first, np.zeros(round(jump_s * RATE)), second][: len(sound)]


def level_db(samples):
    return 10 * np.log10(np.mean(samples**2) + 1e-30)


def gain_db(output, heard, truth):
    return si_sdr(output, truth) - si_sdr(heard, truth)


def matched(result, images):
    """The talker whom each output holds, and by how much it is nearer to them than its microphone was."""
    talkers, gains = [], []
    for output, microphone in zip(result.audio, result.evidence["microphones"], strict=True):
        heard = images[:, microphone - 1]
        talkers.append(int(np.argmax([si_sdr(output, truth) for truth in heard])))
        gains.append(gain_db(output, recorded(images)[microphone - 1], heard[talkers[-1]]))
    return talkers, np.array(gains)
