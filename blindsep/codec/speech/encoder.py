"""Encodes speech a few minutes at a time, each at one price for a bit, and never past its size."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from blindsep.ace.residual import ResidualTree
from blindsep.codec.container import FRAME_BYTES, Header
from blindsep.codec.speech.model import SpeechModel
from blindsep.codec.speech.packet import Balance, Packet, frames_of
from blindsep.codec.speech.resampling import at_rate
from blindsep.codec.speech.vocoder import COMPRESSION, FRAME_S, Frames, vocoder_at
from blindsep.dsp.arrays import TINY
from blindsep.dsp.parallel import Progress, slices, spread
from blindsep.dsp.signal import Signal

BATCH_PACKETS = 16
"""Over two minutes, so that a pause leaves its bytes to the talk around it."""
PITCH_PRICE, TREE_PRICE = 0.005, 0.0016
"""What a bit is worth at 1 kbit/s: in the fit of the pitch, and as a first guess in the tree's squared error."""
STEEPNESS = 2.1
"""The tree's price falls with about this power of the bit rate."""
CHEAPEST, DEAREST = 5e-5, 100.0
"""Prices at which nearly every node fires, and none."""
SPARE, LAST_SPARE = 0.06, 0.01
"""The share of its bytes that a batch may leave. The next one takes them up."""
MOST_TRIES = 8
"""Two or three are usual."""
PAUSE_DB, PAUSE_PRICE = (-45, -35), 6
"""This far under a packet's loudest frame there is mostly noise, whose ups and downs are worth fewer bits."""


def encode_speech(
    signal: Signal, header: Header, model: SpeechModel, most_bytes: int, progress: Progress | None = None
) -> Iterator[bytes]:
    """The payload of each packet, for a file of at most `most_bytes`, which is at least `least_bytes`."""
    signal, vocoder = at_rate(signal, header.coded_rate), vocoder_at(header.coded_rate)
    tree, frames = model.tree(vocoder.bands), frames_of(header, header.packets - 1).stop
    allowed = most_bytes - header.size - FRAME_BYTES * header.packets
    kbps = allowed / 125 / (frames * FRAME_S)
    price, earning_frames, used = TREE_PRICE / kbps**STEEPNESS, 0, 0

    def analyse(packet: int) -> Frames:
        return vocoder.analyse(signal, frames_of(header, packet), PITCH_PRICE / kbps)

    for batch in slices(header.packets, BATCH_PACKETS):
        heard = spread(analyse, range(batch.start, batch.stop))
        earning_frames += sum(len(packet.levels) for packet in heard if packet.levels.any())  # silence earns nothing
        room = allowed * earning_frames // frames - used
        price, payloads = _search_price(heard, tree, price, room, LAST_SPARE if batch.stop == header.packets else SPARE)
        used += sum(map(len, payloads))
        yield from payloads
        if progress:
            progress(batch.stop, header.packets)


def _search_price(
    heard: Sequence[Frames], tree: ResidualTree, price: float, room: int, spare: float
) -> tuple[float, list[bytes]]:
    """Searches for the price at which the payloads just fit."""
    best = price, [b""] * len(heard)
    if not (scales := [Balance.of(packet.levels).scale for packet in heard if packet.levels.any()]):
        return best
    too_cheap, too_dear = 0.0, np.inf
    for attempt in range(1, MOST_TRIES + 1):
        payloads = spread(partial(_payload, tree=tree, price=price, loudest=max(scales)), heard)
        size = sum(map(len, payloads))
        if size > room:
            too_cheap = price
        else:
            best, too_dear = (price, payloads), price
            if size >= room * (1 - spare) or price == CHEAPEST:
                break
        price = float(np.clip(price * (size / (room * (1 - spare / 2) + 1e-9)) ** STEEPNESS, CHEAPEST, DEAREST))
        if not too_cheap < price < too_dear:
            price = min((too_cheap * too_dear) ** 0.5, DEAREST)
        elif too_dear == np.inf:  # nothing fits yet, so ever longer strides make sure that something will
            price = min(price * (1 + spare) ** (3**attempt // 3 - 1), DEAREST)
    return best


def _payload(frames: Frames, tree: ResidualTree, price: float, loudest: float) -> bytes:
    """The tree sees every packet at one level. Bits are dearer in a quiet one, or room tone would take as many."""
    if not frames.levels.any():
        return b""
    balance = Balance.of(frames.levels)
    powers = (frames.levels ** (1 / COMPRESSION)).sum(1)
    worth = np.interp(10 * np.log10(powers / powers.max() + TINY), PAUSE_DB, [1 / PAUSE_PRICE, 1])
    events = tree.encode(balance.relative(frames.levels), price * (loudest / balance.scale) ** 2 / worth)
    return Packet(balance, frames.pitches, events).to_bytes()
