"""An echo is plain, a gain and a delay, unless the evidence pays for free taps: a muffled one needs them."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from blindsep.dereverb.cepstrum import PITCH_S
from blindsep.dereverb.echo_likelihood import Hypothesis
from blindsep.dsp.arrays import fast_length, power
from blindsep.models.echoes import Echo

SHAPE_S = 0.0015  # on each side of the delay
SMEAR_S = (0.004, 0.076)  # before and after the first arrival
PRICE = 0.02  # the loss that free taps must save, since they can also fit the sound's own colour
TAP_PRICE = 8  # and each tap must save this over the number of samples, as in an information criterion


def gain_of(echo: Echo, rate: int) -> float:
    """The echo's size under 2 kHz, where most sound is."""
    size = fast_length(max(rate // 50, len(echo.shape)))
    return float(np.sqrt(power(np.fft.rfft(echo.shape, size))[1 : 2 + 2000 * size // rate].mean()))


def finer(echo: Echo, factor: int) -> Echo:
    """The echo at `factor` times the rate. A shaped one has nothing in the new treble."""
    count = len(echo.shape)
    shape = np.fft.irfft(np.fft.rfft(echo.shape, 4 * count), 4 * count * factor)[: (count - 1) * factor + 1]
    return Echo(echo.delay * factor, shape if count > 1 else echo.shape, echo.repeats)


def reshaped(current: Hypothesis) -> Hypothesis:
    """Gives each echo the fewest taps that describe it."""
    return reduce(_reshaped, range(len(current.echoes)), current)


def _reshaped(current: Hypothesis, index: int) -> Hypothesis:
    echo, rate = current.echoes[index], current.observation.rate
    if echo.delay < PITCH_S * rate:
        return current
    if len(echo.shape) == 1:
        return _merged(current, [echo], round(echo.delay), int(SHAPE_S * rate), steps=6)
    if (plain := _plain(echo)) and (other := current.swapped(index, plain).refined(4)).loss < current.loss + PRICE:
        return other
    return current


def smeared(current: Hypothesis) -> Hypothesis:
    """An echo that came back through a loudspeaker brings that room's reflections: one long shape holds them all."""
    rate = current.observation.rate
    before, after = (round(seconds * rate) for seconds in SMEAR_S)
    indices = [index for index, echo in enumerate(current.echoes) if echo.delay > 2 * PITCH_S * rate]
    if not indices or any(len(echo.shape) > after for echo in current.echoes):
        return current
    strongest = max(indices, key=lambda index: gain_of(current.echoes[index], rate))
    current = _reshaped(current, strongest)  # or the long shape would get the credit for what a short one does
    late = [current.echoes[index] for index in indices]
    first = round(min(echo.delay for echo in late if echo.delay > current.echoes[strongest].delay - after / 2))
    members = [echo for echo in late if first - 1 < echo.delay < first + after - before]
    return _merged(current, members, first + (after - before) // 2, (after + before) // 2, steps=12)


def _merged(current: Hypothesis, members: Sequence[Echo], centre: int, reach: int, steps: int) -> Hypothesis:
    """With some echoes made into one of free taps, if that pays. It takes the place of the first."""
    shape = np.zeros(2 * reach + 1)
    for lags, taps in (echo.kernel() for echo in members):
        inside = np.abs(lags - centre) <= reach
        shape[lags[inside] - centre + reach] += taps[inside]
    wide = Echo(centre, shape, all(echo.repeats for echo in members))
    chance = TAP_PRICE * len(shape) / len(current.dry)
    gradient = current.gradient(wide)
    if gradient @ current.preconditioner(wide)(gradient) < (PRICE + chance) / 4:  # the gain of one step, foreseen
        return current
    others = [echo for echo in current.echoes if not any(echo is member for member in members[1:])]
    merged = Hypothesis(current.observation, [wide if echo is members[0] else echo for echo in others]).refined(steps)
    return merged if merged.loss < current.loss - PRICE - chance else current


def _plain(echo: Echo) -> Echo | None:
    """The plain echo that a shaped one nearly is, if any."""
    fine = 16 * finer(echo, 16).shape
    top = int(np.abs(fine).argmax())
    if fine[top] ** 2 < 0.7 * (echo.shape @ echo.shape):
        return None
    return Echo(echo.delay - len(echo.shape) // 2 + top / 16, fine[top : top + 1], echo.repeats)
