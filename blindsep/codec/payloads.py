"""The payloads of an open .ace file, for any number of threads."""

from collections.abc import Callable
from typing import IO, TypeVar

from blindsep.codec.container import Contents
from blindsep.dsp.shared_file import SharedFile
from blindsep.errors import InputError

Parsed = TypeVar("Parsed")


class Payloads:
    """It takes over the file. With `salvage`, a packet that passes its checksum and makes no sense is silent."""

    def __init__(self, file: IO[bytes], name: str, contents: Contents, salvage: bool) -> None:
        self._bytes, self._name, self._places, self._salvage = SharedFile(file), name, contents.places, salvage
        self.header, self.coded_length = contents.header, contents.coded_length

    def parsed(self, packet: int, parse: Callable[[bytes], Parsed]) -> Parsed | None:
        """None for a packet that is silent or missing. `parse` raises ValueError for bytes that no encoder writes."""
        offset, length = self._places.get(packet, (0, 0))
        try:
            return parse(self._bytes.read(offset, length)) if length else None
        except ValueError as error:
            if self._salvage:
                return None
            where = f"byte {offset}, {self.header.seconds_at(packet):.1f} s in"
            raise InputError(f"{self._name} is damaged at {where}. --salvage recovers the rest.") from error
