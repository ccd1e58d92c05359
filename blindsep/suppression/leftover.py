"""Predicts the power of what a linear filter has left of unwanted sounds, from the power of those sounds themselves.

In each band, leftover[t] = Σ_k ρ_k basis_k[t]. The ρ maximise the likelihood of the moments at which the wanted sound
is absent, by the multiplicative updates of Itakura-Saito NMF (Févotte et al. 2009).
"""

from collections.abc import Sequence

import numpy as np

from blindsep.dsp.arrays import TINY, Real, quantile
from blindsep.dsp.bands import CENTRES_HZ, VOICE
from blindsep.dsp.smoothing import decaying, moving_mean

UPDATES = 5
MOST_FRAMES = 900  # a few numbers in each band need no more
EARLY_DECAY, LATE_DECAY = 0.5, 0.85  # in a frame of 24 ms: the reverberation of a dead room, and of a hall
LOUD = 0.03  # of a source's peaks: the moments that the first guess rests on
PRIOR_FRAMES = 0.3
PLAYED = (np.gradient(CENTRES_HZ) * np.interp(CENTRES_HZ, [150, 250, 8000, 9000], [0, 1, 1, 0.2])).astype(np.float32)
"""What each band adds to the power in a small loudspeaker."""


def bases_of(source: Real, *others: Real) -> Real:
    """(basis, frame, band) from a source's (frame, band) power: itself, its tails, and the distortion of all of it.

    `others` are further powers that the leftover may follow. Each basis has the size at which a fit should start.
    """

    def beside(values: Real, share: float) -> Real:
        scaled: Real = values * (share * source.mean(0) / (values.mean(0) + TINY))
        return scaled

    itself = [moving_mean(source, 3, 0), decaying(source, EARLY_DECAY), 0.2 * decaying(source, LATE_DECAY)]
    played = source @ PLAYED[: source.shape[1]]
    peaks = (played / (quantile(played, 0.98) + TINY)).clip(max=30)[:, None]
    distortion = beside(decaying(moving_mean(peaks**2, 3, 0), 0.4), 0.01)  # it grows faster than the sound
    return np.array([*itself, distortion, *(beside(moving_mean(other, 3, 0), 0.02) for other in others)])


def fit_leftover(
    heard: Real, noise: Real, bases: Sequence[Real], presence: Real | None = None
) -> tuple[Real, list[Real]]:
    """The (frame, band) leftover in `heard`, and each source's gain in each band.

    `bases` has a stack for each source, whose first is its own power. `presence` says where the wanted sound is.
    Without it, that is wherever the prediction falls far short.
    """
    if not bases:
        return np.full_like(heard, TINY), []
    some = slice(None, None, -(-len(heard) // MOST_FRAMES))
    firsts = [stack[0, some] for stack in bases]
    guesses = [quantile(heard[some] / (own + TINY), 0.2, own > LOUD * quantile(own, 0.97)) / 2 for own in firsts]
    # Wind on the source's microphone does not leak, and would hide that its voice does. Too high a start soon falls.
    guesses = [np.maximum(guess, quantile(guess[VOICE], 0.5)) for guess in guesses]
    gains = np.repeat(guesses, [len(stack) for stack in bases], 0).T[:, None].clip(1e-12, 1e12)  # (band, 1, basis)
    table = np.ascontiguousarray(np.concatenate([stack[:, some] for stack in bases]).transpose(2, 0, 1))
    powers, floor = heard[some].T[:, None], noise[some].T[:, None]
    for _ in range(UPDATES):
        inverse = 1 / (gains @ table + floor)
        ratios = (powers * inverse).clip(max=1e6)
        if presence is None:
            absent = 1 / (1 + (ratios / 4) ** 2)
            frames = absent[VOICE].mean(0)
            absent *= (frames / frames.max()) ** 4
        else:
            absent = (1 - presence[some, : heard.shape[1]].T[:, None]) / (1 + (ratios / 10) ** 2)
        absent *= inverse
        found, expected = (moving_mean(gains * (side @ table.mT), 3, 0) for side in (absent * ratios, absent))
        gains = gains * (found + PRIOR_FRAMES) / (expected + PRIOR_FRAMES)
    each = np.split(gains[:, 0].T, np.cumsum([len(stack) for stack in bases])[:-1])
    leftover = np.full_like(heard, TINY)
    for own, stack in zip(each, bases, strict=True):
        leftover += np.einsum("kb,ktb->tb", own, stack)
    return leftover, [own[:3].sum(0) for own in each]
