"""Finds the talkers of a whole recording, in bounded memory, and where each sits."""

from dataclasses import dataclass, replace

import numpy as np

from blindsep.dsp.arrays import Complex, Integers, Real
from blindsep.dsp.parallel import slices, spread, spread_lazily
from blindsep.dsp.signal import Signal
from blindsep.meeting.covariances import TOP_HZ, meeting_stft, spatial_covariance
from blindsep.meeting.diarisation import Miscount, diarise, runs_of
from blindsep.meeting.signatures import Signatures, speech_weights

PIECE_S = 30  # long enough to hold a pause, which shows the noise
MOST_BLOCKS = 1200  # five minutes. Beyond that, the past is thinned out
KEPT_BLOCKS, KEPT_RUN = 96, 16  # of each talker, and of each turn
LEARNT_BLOCKS = 100


@dataclass(frozen=True, eq=False)
class Talkers:
    solos: tuple[Integers, ...]
    """For each talker, the first samples of some blocks in which they speak alone."""
    evidence: float
    miscount: Miscount | None = None
    """For these two, see `Diarisation`."""

    def covariances(self, signal: Signal) -> Complex:
        """(talker, bin, channel, channel), for `separate_turns`."""
        stft = meeting_stft(signal.rate)
        bins, early = stft.bins_under(TOP_HZ, signal.rate), stft.hop

        def learn(starts: Integers) -> Complex:
            stretches = (signal.read(start - early, start + early + stft.size) for start in starts.tolist())
            spectra = np.dstack(
                [stft.transform(each[:, at : at + stft.size], bins) for each in stretches for at in (0, 2 * early)]
            )
            return spatial_covariance(spectra, speech_weights(spectra)[1])

        return np.array(spread(learn, self.solos))


def find_talkers(signal: Signal, count: int | None = None) -> Talkers:
    """The channels must be near unit level. The talkers are counted unless the evidence bears `count` out."""

    def sign(piece: slice) -> Signatures:
        return Signatures.of(signal, piece.start, piece.stop)

    pool: list[Signatures] = []
    for blocks in spread_lazily(sign, slices(signal.length, PIECE_S * signal.rate)):
        if sum(map(len, pool)) > MOST_BLOCKS:
            pool = [_thinned(Signatures.joining(pool).sounding())]
        pool.append(blocks)
    blocks = Signatures.joining(pool).sounding()
    found = diarise(blocks, count)
    if count and (found.talkers < count or found.evidence < 1):
        found = diarise(blocks)
        if found.talkers != count:
            found = replace(found, miscount=Miscount.FEWER if found.talkers < count else Miscount.MORE)
    solos = []
    for own in found.labels == np.arange(found.talkers)[:, None]:
        inner = own & np.roll(own, 1) & np.roll(own, -1)  # turns overlap at their ends
        solos.append(_evenly(blocks.starts[inner if inner.any() else own], LEARNT_BLOCKS))
    return Talkers(tuple(solos), found.evidence, found.miscount)


def _thinned(blocks: Signatures) -> Signatures:
    """Parts of a few turns of each talker, in order."""
    labels = diarise(blocks).labels
    firsts, lengths = runs_of(labels)
    parts = [
        part
        for first, length in zip(firsts, lengths, strict=True)
        for part in np.array_split(np.arange(first, first + length), -(-length // KEPT_RUN))
    ]
    kept = np.zeros(len(blocks), bool)
    for talker in np.unique(labels):
        own = [part for part in parts if labels[part[0]] == talker]
        for index in _evenly(np.arange(len(own)), -(-KEPT_BLOCKS * len(own) // sum(map(len, own)))):
            kept[own[index]] = True
    return blocks[kept]


def _evenly(values: Real, most: int) -> Real:
    chosen: Real = values[np.linspace(0, len(values) - 1, min(len(values), most)).astype(int)]
    return chosen
