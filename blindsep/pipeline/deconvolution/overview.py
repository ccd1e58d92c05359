"""What the stages of deconvolution share: the stretches to learn from, and the DC offsets to set aside."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.excerpt import choose_stretches
from blindsep.dsp.offset import notable_offsets
from blindsep.dsp.signal import Signal, Span
from blindsep.models.compound import chained
from blindsep.models.matrix import Centring
from blindsep.pipeline.deconvolution.result import Deconvolution

FITTED_S, STRETCH_S = 24, 8  # each stretch loses its first second or so to a filter's past, so they are long

Stretches = Sequence[tuple[int, int]]


@dataclass(frozen=True, eq=False)
class Overview:
    """It is made once, since each look at a filter's output has to compute that output."""

    stretches: Stretches
    offsets: Real
    """To a filter an offset is a step at the start of the recording, so it is taken away before and put back after."""

    @classmethod
    def of(cls, signal: Signal, stretches: Stretches | None = None) -> "Overview":
        stretches = stretches or choose_stretches(signal, FITTED_S, STRETCH_S)
        return cls(stretches, notable_offsets(*means_and_levels(signal, stretches)))

    def centred(self, signal: Signal) -> Signal:
        return Centring(self.offsets).applied_to(signal) if self.offsets.any() else signal

    def around(self, fit: Deconvolution) -> Deconvolution:
        """A fit on the centred signal, as one on the signal itself."""
        if fit.unchanged or not self.offsets.any():
            return fit
        return replace(fit, model=chained([Centring(self.offsets), fit.model, Centring(-self.offsets)]))


def means_and_levels(signal: Signal, stretches: Stretches) -> tuple[Real, Real]:
    """Of each channel. The level is its standard deviation."""

    def sums(block: Real) -> Real:
        block = block.astype(float, order="C")
        return np.array([block.sum(1), np.vecdot(block, block)])

    totals = [total for stretch in stretches for total in Span(signal, *stretch).map_blocks(sums)]
    means, powers = np.sum(totals, 0) / sum(stop - start for start, stop in stretches)
    return means, np.sqrt(np.maximum(0, powers - means**2))
