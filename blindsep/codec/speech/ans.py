"""An entropy coder on Python's unbounded integers: asymmetric numeral systems (Duda 2013), with no renormalising.

A speech packet has few symbols, so this is quicker than loading numba for the range coder. `Writer` and `Reader` have
the same methods, so one function can describe a payload to both.
"""

from bisect import bisect_right
from collections.abc import Sequence


class Writer:
    def __init__(self) -> None:
        self._shares: list[tuple[int, int, int]] = []

    def symbol(self, sums: Sequence[int], symbol: int) -> int:
        """`sums` is a cumulative histogram, from 0 to its total."""
        self._shares.append((sums[symbol], sums[symbol + 1] - sums[symbol], sums[-1]))
        return symbol

    def finish(self) -> bytes:
        """What is pushed last is read first."""
        number = 0
        for start, count, total in reversed(self._shares):
            number, rest = divmod(number, count)
            number = number * total + start + rest
        return number.to_bytes((number.bit_length() + 7) // 8, "little")


class Reader:
    def __init__(self, data: bytes) -> None:
        self._number = int.from_bytes(data, "little")

    def symbol(self, sums: Sequence[int], _: int) -> int:
        number, slot = divmod(self._number, sums[-1])
        symbol = bisect_right(sums, slot) - 1
        self._number = number * (sums[symbol + 1] - sums[symbol]) + slot - sums[symbol]
        return symbol
