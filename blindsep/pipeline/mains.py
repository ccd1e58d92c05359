"""Takes mains hum out before any other fit, which would mistake it for a source or a room."""

from dataclasses import dataclass

from blindsep.dsp.arrays import decibels
from blindsep.dsp.narrow import Narrowed
from blindsep.dsp.parallel import slices, spread
from blindsep.dsp.signal import Signal
from blindsep.models.base import Model
from blindsep.suppression.hum import find_hum
from blindsep.suppression.hum_model import CancelledHum, Dehum

LOOKS, LOOK_S = 3, 15  # hum stays for minutes, and shows within seconds
LOWEST_RATE = 4000  # a lower one holds too few harmonics


@dataclass(frozen=True)
class Dehummed:
    model: Model
    signal: Signal
    hertz: float
    level_db: float
    """Of the hum, beside all that was heard with it."""


def without_hum(signal: Signal) -> Dehummed | None:
    """None if there is none."""
    narrow = Narrowed(signal)
    length = LOOK_S * narrow.rate

    def hums(part: slice) -> bool:
        middle = (part.start + part.stop) // 2
        rows = narrow.read(max(part.start, middle - length // 2), min(part.stop, middle + length // 2))
        return any(find_hum(row, narrow.exact_rate) for row in rows)

    parts = slices(narrow.length, max(length, -(-narrow.length // LOOKS)))
    if signal.rate < LOWEST_RATE or not any(spread(hums, parts)):
        return None
    model = Dehum(signal.rate, tuple(range(signal.channels)), None, True)
    done = model.run(signal)
    if not (found := [each for each in done.findings if isinstance(each, CancelledHum)]):
        return None
    level_db = decibels(sum(each.energy for each in found) / sum(each.of_all for each in found))
    return Dehummed(model, done.signal, max(found, key=lambda each: each.energy).hertz, level_db)
