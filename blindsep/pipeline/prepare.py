"""Finds the channels that add nothing: dead ones, and copies of another."""

from dataclasses import dataclass

import numpy as np

from blindsep.dsp.arrays import Real

DEAD = 1e-12
"""Of the loudest channel's power."""
COPY = 1e-6
"""The share of a channel that another may leave unexplained."""
CODED_COPY = 1e-3
"""The same for two of one level, as a lossy coder leaves the sides of a mono file."""


@dataclass(frozen=True, eq=False)
class Census:
    distinct: list[int]
    dead: list[int]
    copies: dict[int, int]
    """The original of each copy."""
    rebuild: Real
    """(channel, distinct channel): makes every channel from the distinct ones."""

    @classmethod
    def of(cls, covariance: Real) -> "Census":
        powers = np.diag(covariance)
        live = powers > DEAD * powers.max()
        distinct: list[int] = []
        copies = {}
        # The loudest of a set of copies stands for them, as it has the least rounding in it.
        for channel in sorted(
            np.flatnonzero(live).tolist(), key=lambda channel: -round(np.log2(powers[channel] / powers.max()))
        ):
            alike = [k for k in distinct if _are_alike(powers[channel], powers[k], covariance[channel, k])]
            if alike:
                copies[channel] = alike[0]
            else:
                distinct.append(channel)
        distinct.sort()
        rebuild = np.eye(len(powers))[:, distinct]
        for copy, original in copies.items():
            rebuild[copy] = rebuild[original] * covariance[copy, original] / powers[original]
        return cls(distinct, np.flatnonzero(~live).tolist(), copies, rebuild)

    def remarks(self, numbers: list[int]) -> tuple[str, ...]:
        """In words, with the channels numbered as the user knows them."""
        return (
            *(f"channel {numbers[channel]} is silent" for channel in self.dead),
            *(f"channel {numbers[copy]} is a copy of channel {numbers[k]}" for copy, k in sorted(self.copies.items())),
        )


def _are_alike(power: float, other: float, product: float) -> bool:
    return bool(product**2 > (1 - COPY) * power * other or power + other - 2 * product < CODED_COPY * power)
