"""An .ace file as a signal."""

from collections.abc import Callable, Iterator
from typing import IO, Any

from blindsep.codec.container import Contents
from blindsep.codec.model import CodingModel
from blindsep.codec.payloads import Payloads
from blindsep.codec.speech.model import SpeechModel
from blindsep.codec.speech.resampling import at_rate
from blindsep.codec.speech.synthesis import SpeechSynthesis
from blindsep.dsp.arrays import Real
from blindsep.dsp.parallel import Outcome
from blindsep.dsp.signal import Samples, Signal, Span


class Decoded(Signal):
    """It takes over the file. Missing packets are silent, and the signal ends with the last intact one or at `stop`.

    With `salvage`, a packet that passes its checksum and still makes no sense is silent too.
    """

    def __init__(
        self,
        file: IO[bytes],
        name: str,
        contents: Contents,
        model: CodingModel | SpeechModel,
        salvage: bool = False,
        start: int = 0,
        stop: int | None = None,
    ) -> None:
        header, payloads = contents.header, Payloads(file, name, contents, salvage)
        stop = min(stop or header.length, contents.length)
        self.rate, self.channels, self.length, self._peaks = header.rate, header.channels, stop - start, header.peaks
        self._sound: Signal
        if isinstance(model, SpeechModel):
            self._sound = Span(at_rate(SpeechSynthesis(payloads, model), header.rate), start, stop)
        else:
            from blindsep.codec.synthesis import Synthesis  # loads numba

            self._sound = Synthesis(payloads, model, start, stop)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the samples themselves: the file may have no name."""
        return Samples, (self.whole(), self.rate)

    def map_blocks(self, work: Callable[[Real], Outcome], size: int | None = None) -> Iterator[Outcome]:
        return self._sound.map_blocks(lambda block: work(block.clip(*self._peaks)), size)

    def _within(self, start: int, stop: int) -> Real:
        return self._sound.read(start, stop).clip(*self._peaks)
