"""Tells a room from a plain matrix: only a delay can put two channels out of phase, again and again, in one band."""

import numpy as np

from blindsep.dsp.arrays import SMALL, TINY, Complex, Integers, Real, power
from blindsep.dsp.stft import Stft

WINDOW_S = 0.25  # a delay shows only if both arrivals fall into one window
FEWEST_FRAMES, MOST_FRAMES = 24, 64  # enough for a mean phase, and a bound on the cost
TOP_HZ = 4000  # most sound lies below
LEAK_FLOOR = 1e-6
"""Below this share of a channel's mean power, a bin may hold only what the window leaks from a tone."""
LARGEST_VOTE = 9
"""So that the few bins in which two tones happen to keep step cannot decide."""
UNRELATED_HOPS = 3  # frames this far apart do not overlap
DELAYED = 1.25  # a margin over the 1 that chance gives


def shows_delays(outputs: Real, rate: int, band: float = 1.0) -> bool:
    """Whether (output, sample) audio holds a delayed path. `band` is the part of the spectrum to look at."""
    return _phase_evidence(outputs, rate, band) > DELAYED


def _phase_evidence(outputs: Real, rate: int, band: float) -> float:
    """How far the bands' mean phase lies from 0 and 180°, for the median output and its closest partner.

    Chance gives about 1, through any matrix; but the outputs of a demixing matrix show a faint delayed path best.
    """
    stft = Stft.lasting(min(WINDOW_S, 2 * (outputs.shape[1] // FEWEST_FRAMES) / rate), rate)
    frames = stft.frames(outputs)
    by_level = np.argsort(-frames[..., ::16].var(2).sum(0), kind="stable")
    louder = np.sort(by_level[: max(MOST_FRAMES, 2 * len(by_level) // 3)])
    chosen = louder[np.linspace(0, len(louder) - 1, min(len(louder), MOST_FRAMES)).astype(int)]
    top = max(2, int(min(band * stft.bins, TOP_HZ / rate * stft.size)))

    def look(indices: Integers) -> tuple[Complex, Real]:
        """Each output's phase, and its share of the power, as (bin, output, frame)."""
        spectra = stft.transform(frames[:, indices].reshape(-1, stft.size), top)[1:].reshape(top - 1, len(outputs), -1)
        powers = power(spectra)
        phases = spectra / np.sqrt(powers + LEAK_FLOOR * powers.mean((0, 2), keepdims=True) + TINY)
        return phases, powers / (powers.sum(1, keepdims=True) + TINY)

    phases, shares = look(chosen)

    def votes_with(others: Complex) -> Real:
        # Each output's leak into the others shows while it is the loudest. Taken together, two leaks could cancel.
        quadrature = ((shares * phases) @ others.conj().swapaxes(1, 2)).imag
        votes: Real = 2 * quadrature**2 / ((shares**2).sum(2, keepdims=True) + SMALL)
        return votes

    # Sound that repeats, as a loop does, repeats its accidents too. Frames that cannot be related show by how much.
    unrelated, chance = votes_with(look((chosen + UNRELATED_HOPS) % frames.shape[1])[0]), 1.0
    for _ in range(3):
        chance = max(chance * _tally(unrelated / chance), 1 + 2.5 / top**0.5)  # few bins scatter more
    return _tally(votes_with(phases) / chance**1.15)  # the more it repeats, the rougher that measure


def _tally(votes: Real) -> float:
    """The mean of (bin, output, output) votes, for the median output and its closest partner."""
    means = np.minimum(votes, LARGEST_VOTE).mean(0)
    np.fill_diagonal(means, 0)
    return float(np.sort(np.maximum(means, means.T).max(1))[len(means) // 2])
