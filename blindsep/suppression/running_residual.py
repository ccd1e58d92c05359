"""The suppressor after a stream's fixed filter, whose leftover is taken to be a part of what it removed."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from blindsep.dsp.arrays import TINY, Real, power
from blindsep.dsp.bands import bands_of
from blindsep.models.live import AnyFit, Follower, Learning
from blindsep.suppression.network import Network
from blindsep.suppression.running_frames import RunningFrames
from blindsep.suppression.running_suppressor import Frame, Observer, RunningSuppressor, Unwanted

DECAY = 0.65  # in a frame of 16 ms: the reverberation of a dead room
EARLY_FRAMES = 3  # about 50 ms, which is the part of a room that is kept
ROOM_LEAKAGE = 0.1
"""The leakage to give for WPE. The network has learnt to take it so."""


class AfterFilter:
    """Takes `hop` samples of each output at a time, and gives them back `hop` samples later.

    `add_up` is as for `suppress_sources`, and the other options as for `RunningSuppressor`.
    """

    def __init__(
        self,
        outputs: int,
        rate: int,
        unwanted: Unwanted,
        limit_db: float | None = None,
        denoise: bool = False,
        *,
        add_up: bool = False,
        network: Network | None = None,
        observe: Observer | None = None,
    ) -> None:
        self._frames, self._removed = RunningFrames(outputs, rate), RunningFrames(outputs, rate)
        self.hop, self._bands = self._frames.hop, bands_of(self._frames.stft, rate)
        self._suppressor = RunningSuppressor(outputs, self._bands, unwanted, limit_db, denoise, network, observe)
        self._is_room, self._add_up = unwanted is Unwanted.ROOM, add_up and not denoise
        self._tails = np.zeros((2, outputs, self._frames.stft.bins), np.float32)
        self._earlier = [self._tails[0].copy()] * EARLY_FRAMES

    def step(self, filtered: Real, heard: Real, leakage: Real) -> Real:
        """`heard` is each output's microphone, and `leakage` about what part of the unwanted power it still holds."""
        spectra, removed = self._frames.spectra(filtered), self._removed.spectra(heard - filtered)
        self._earlier.append(power(spectra))
        self._tails += (1 - DECAY) * (np.array([power(removed), self._earlier.pop(0)]) - self._tails)
        leftover = self._bands.means(self._tails[0]) * leakage[:, None].astype(np.float32)
        gains, _ = self._suppressor.step(Frame(spectra, removed, leftover, self._tails[int(self._is_room)]))
        change = spectra * (gains - 1)
        if self._add_up:
            claims = power(spectra * gains) + TINY
            change -= change.sum(0) * (claims / claims.sum(0))
        return self._frames.changed(change)


class SuppressingFollower(Follower[AnyFit]):
    """With `AfterFilter` on its output. A block is `hops` of that long."""

    def __init__(self, fit: AnyFit, rate: int, learning: Learning[AnyFit], after: AfterFilter, hops: int) -> None:
        super().__init__(fit, rate, learning)
        self._after, self.block, self.delay = after, hops * after.hop, self.delay + after.hop

    @abstractmethod
    def leakage(self) -> tuple[Sequence[int], Real]:
        """For the fit in use: each output's microphone, and the leakage to give `AfterFilter`."""

    def step(self, samples: Real) -> Real:
        filtered, (microphones, leakage) = super().step(samples), self.leakage()
        both = np.array([filtered, self._just_played()[list(microphones)]])
        hops = np.split(both, self.block // self._after.hop, 2)
        return np.hstack([self._after.step(output, heard, leakage) for output, heard in hops])
