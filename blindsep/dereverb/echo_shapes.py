"""An echo is plain, a gain and a delay, unless the evidence pays for free taps: a muffled one needs them."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from blindsep.dereverb.cepstrum import PITCH_S
from blindsep.dereverb.echo_likelihood import Trial
from blindsep.dsp.arrays import fast_length, power
from blindsep.models.echoes import Echo

SHAPE_S = 0.0015  # on each side of the delay
SMEAR_S = (0.004, 0.076)  # before and after the first arrival
PRICE = 0.02  # the loss that free taps must save
TAP_PRICE = 8  # and each of them, times the number of samples


def gain_of(echo: Echo, rate: int) -> float:
    """The echo's size under 2 kHz, where most sound is."""
    size = fast_length(max(rate // 50, len(echo.shape)))
    return float(np.sqrt(power(np.fft.rfft(echo.shape, size))[1 : 2 + 2000 * size // rate].mean()))


def finer(echo: Echo, factor: int) -> Echo:
    """The echo at `factor` times the rate. A shaped one has nothing in the new treble."""
    count = len(echo.shape)
    shape = np.fft.irfft(np.fft.rfft(echo.shape, 4 * count), 4 * count * factor)[: (count - 1) * factor + 1]
    return Echo(echo.delay * factor, shape if count > 1 else echo.shape, echo.repeats)


def reshaped(trial: Trial) -> Trial:
    """Gives each echo the fewest taps that describe it."""
    return reduce(_reshaped, range(len(trial.echoes)), trial)


def _reshaped(trial: Trial, index: int) -> Trial:
    echo, rate = trial.echoes[index], trial.stretch.rate
    if echo.delay < PITCH_S * rate:
        return trial
    if len(echo.shape) == 1:
        return _merged(trial, [echo], round(echo.delay), int(SHAPE_S * rate), steps=6)
    if (plain := _plain(echo)) and (other := trial.swapped(index, plain).refined(4)).loss < trial.loss + PRICE:
        return other
    return trial


def smeared(trial: Trial) -> Trial:
    """An echo that came back through a loudspeaker brings that room's reflections: one long shape holds them all."""
    rate = trial.stretch.rate
    before, after = (round(seconds * rate) for seconds in SMEAR_S)
    indices = [index for index, echo in enumerate(trial.echoes) if echo.delay > 2 * PITCH_S * rate]
    if not indices or any(len(echo.shape) > after for echo in trial.echoes):
        return trial
    strongest = max(indices, key=lambda index: gain_of(trial.echoes[index], rate))
    trial = _reshaped(trial, strongest)  # or the long shape would get the credit for what a short one does
    late = [trial.echoes[index] for index in indices]
    first = round(min(echo.delay for echo in late if echo.delay > trial.echoes[strongest].delay - after / 2))
    members = [echo for echo in late if first - 1 < echo.delay < first + after - before]
    return _merged(trial, members, first + (after - before) // 2, (after + before) // 2, steps=12)


def _merged(trial: Trial, members: Sequence[Echo], centre: int, reach: int, steps: int) -> Trial:
    """With some echoes made into one of free taps, if that pays. It takes the place of the first."""
    shape = np.zeros(2 * reach + 1)
    for lags, taps in (echo.kernel() for echo in members):
        inside = np.abs(lags - centre) <= reach
        shape[lags[inside] - centre + reach] += taps[inside]
    wide = Echo(centre, shape, all(echo.repeats for echo in members))
    chance = TAP_PRICE * len(shape) / len(trial.dry)
    gradient = trial.gradient(wide)
    if gradient @ trial.preconditioner(wide)(gradient) < (PRICE + chance) / 4:  # one step's promise costs nothing
        return trial
    others = [echo for echo in trial.echoes if not any(echo is member for member in members[1:])]
    merged = Trial(trial.stretch, [wide if echo is members[0] else echo for echo in others]).refined(steps)
    return merged if merged.loss < trial.loss - PRICE - chance else trial


def _plain(echo: Echo) -> Echo | None:
    """The plain echo that a shaped one nearly is, if any."""
    fine = 16 * finer(echo, 16).shape
    top = int(np.abs(fine).argmax())
    if fine[top] ** 2 < 0.7 * (echo.shape @ echo.shape):
        return None
    return Echo(echo.delay - len(echo.shape) // 2 + top / 16, fine[top : top + 1], echo.repeats)
