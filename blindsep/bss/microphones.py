"""Which microphone belongs to which source, and what each output is to hold."""

from dataclasses import dataclass

import numpy as np

from blindsep.bss.aligned_auxiva import Narrowband
from blindsep.dsp.arrays import Complex, Integers, Real, power
from blindsep.dsp.assignment import best_assignment
from blindsep.dsp.stacks import invert, transform


@dataclass(frozen=True)
class Seats:
    """A square unmixing has each source in the row of the channel that it owns. The other rows hold what is left."""

    owned: Integers
    """The channel of each source, all different."""
    voices: Integers
    """For each output, the channel that its source owns. A track without a source has its own number."""
    microphones: Integers
    """For each output, the channel at which it is heard."""
    share: float
    """How much each output gets of the sound at its microphone that is no source's."""

    @classmethod
    def of(cls, levels: Real, reference: int | None, tracks: bool) -> "Seats":
        """From each source's power at each microphone."""
        _, owned = best_assignment(np.log(levels + 1e-30))
        if tracks:
            return cls(owned, np.arange(levels.shape[1]), np.arange(levels.shape[1]), 1)
        order, microphones = seating_order(levels, reference)
        return cls(owned, owned[order], microphones, 1 / len(levels))

    def square(self, first: Narrowband) -> Complex:
        """The first estimate as (row, channel, bin)."""
        rows: Complex = np.eye(first.mixing.shape[1], dtype=np.complex64) - first.mixing @ first.unmixing
        rows[:, self.owned] = first.mixing[:, self.owned, np.arange(len(self.owned)), None] * first.unmixing
        return rows.transpose(1, 2, 0)

    def filters(self, unmixing: Complex) -> Complex:
        """From a square unmixing to (output, channel, point)."""
        mixing = invert(unmixing)
        spare = np.setdiff1d(np.arange(len(unmixing)), self.owned)
        filters = np.zeros((len(self.voices), *unmixing.shape[1:]), unmixing.dtype)
        for output, (voice, microphone) in enumerate(zip(self.voices, self.microphones, strict=True)):
            if voice in self.owned:
                filters[output] = mixing[microphone, voice] * unmixing[voice]
            if len(spare):
                filters[output] += self.share * transform(unmixing[spare].swapaxes(0, 1), mixing[microphone, spare])
        return filters


def seating_order(levels: Real, reference: int | None) -> tuple[Integers, Integers]:
    """The sources in the order of their nearest microphones, and the microphone at which each is then heard."""
    nearest = levels.argmax(1)
    leaning = levels @ np.arange(levels.shape[1]) / (levels.sum(1) + 1e-30)
    order = np.lexsort((leaning, nearest))
    return order, nearest[order] if reference is None else np.full(len(levels), reference)


def levels_of(first: Narrowband, gains: Real) -> Real:
    """Each source's power at each microphone."""
    reach = power(first.mixing)
    levels: Real = np.einsum("fms,fs->sm", reach, first.powers.mean(2) / (reach.sum(1) + 1e-30)) * gains**2
    return levels
