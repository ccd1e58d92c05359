"""A model of what normal sounds like: an ACE density over mel bands, or one for each label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from blindsep.ace.density import Density
from blindsep.anomaly.features import BANDS, MelBands
from blindsep.dsp.arrays import Integers, Real
from blindsep.dsp.signal import Signal
from blindsep.errors import InputError
from blindsep.limits import MAX_LABELS, MAX_RATE, MAX_SCORING_CHANNELS
from blindsep.models.base import check_array

SMOOTHING = 7
"""Scores are means over this many vectors: about half a second."""
UNUSUAL = "unusual"
LONGEST_WINDOW = 2**15


@dataclass(frozen=True)
class Stretch:
    start_s: float
    end_s: float
    score: float
    """Its highest."""
    name: str


@dataclass(frozen=True)
class Scores:
    """One entry for each vector. A score of 0 is typical of the training sound, and 1 is the edge of it."""

    times: Real
    scores: Real
    labels: Integers
    """The likeliest of the model's names."""


@dataclass(frozen=True)
class Whitening:
    """Band powers to vectors whose dimensions are uncorrelated, and still in order of frequency."""

    floor: float
    matrix: Real

    def vectors(self, powers: Real) -> Real:
        return levels_of(powers, self.floor) @ self.matrix


def levels_of(powers: Real, floor: float) -> Real:
    """(vector, channel, band) to (vector, channel × band), in dB over the floor."""
    levels: Real = 10 * np.log10(powers / floor + 1).reshape(len(powers), -1)
    return levels


@dataclass(frozen=True)
class ScoringModel:
    rate: int
    bands: MelBands
    whitening: Whitening
    densities: tuple[Density, ...]
    names: tuple[str, ...]
    """One for each density. Sound that had no label has the empty name."""
    typical: float
    edge: float
    """The surprise, in nats, of training sound that was held out: its median, and a little past its highest."""

    def __post_init__(self) -> None:
        filters, matrix = self.bands.filters, self.whitening.matrix
        check_array("filters", filters, 2)
        check_array("whitening", matrix, 2)
        sound = (
            type(self.rate) is int
            and 1 <= self.rate <= MAX_RATE
            and len(filters) == BANDS
            and 512 <= self.bands.stft.size <= LONGEST_WINDOW
            and filters.min() >= 0
            and matrix.shape == (self.channels * BANDS,) * 2
            and self.channels <= MAX_SCORING_CHANNELS
            and 1 <= len(self.densities) == len(self.names) <= MAX_LABELS + 1
            and all(isinstance(name, str) for name in self.names)
            and all(density.clusters.size == self.channels * BANDS for density in self.densities)
            and 0 < self.whitening.floor < np.inf
            and -np.inf < self.typical < self.edge < np.inf
        )
        if not sound:
            raise ValueError("the parts of the model do not agree")

    @property
    def channels(self) -> int:
        return len(self.whitening.matrix) // BANDS

    def score(self, signal: Signal) -> Scores:
        """The signal has the model's rate and channels, and at least `bands.span` samples."""
        with np.errstate(all="ignore"):
            blocks = [surprises(self.densities, self.whitening.vectors(powers)) for powers in self.bands.powers(signal)]
            by_label = smoothed(np.concatenate(blocks))
            # A change from one label to another is nothing unusual, so each vector counts under its own best.
            scores = smoothed(np.concatenate(blocks).min(1, keepdims=True))[:, 0] - self.typical
            scores /= self.edge - self.typical
        if not np.isfinite(scores).all():
            raise InputError("The model gives no finite score. It is damaged, or the samples are far past full scale.")
        return Scores(self.bands.middles(signal), scores, by_label.argmin(1))

    def stretches(self, scores: Scores, seconds: float, threshold: float = 1.0) -> list[Stretch]:
        """Runs of one label, and runs that score over the threshold."""
        names = (*self.names, UNUSUAL)
        kinds = _without_blips(np.where(scores.scores > threshold, len(self.names), scores.labels), len(self.names))
        starts = np.flatnonzero(np.diff(kinds, prepend=-1))
        edges = np.concatenate([[0], (scores.times[starts[1:]] + scores.times[starts[1:] - 1]) / 2, [seconds]]).tolist()
        peaks = np.maximum.reduceat(scores.scores, starts).tolist()
        runs = zip(edges, edges[1:], peaks, (names[kind] for kind in kinds[starts]), strict=False)
        return [Stretch(*run) for run in runs if run[-1]]

    def arrays(self) -> dict[str, Real]:
        stacked = {
            field.name: np.array([getattr(one, field.name) for one in self.densities]) for field in fields(Density)
        }
        numbers = np.array([self.whitening.floor, self.typical, self.edge])
        return {"filters": self.bands.filters, "whitening": self.whitening.matrix, "numbers": numbers, **stacked}

    @classmethod
    def from_arrays(cls, rate: int, names: list[str], arrays: Mapping[str, Real]) -> "ScoringModel":
        check_array("numbers", arrays["numbers"], 1)
        floor, typical, edge = map(float, arrays["numbers"])
        parts = zip(*(arrays[field.name][: MAX_LABELS + 2] for field in fields(Density)), strict=True)
        densities = tuple(Density(*part) for part in parts)
        whitening = Whitening(floor, arrays["whitening"])
        return cls(rate, MelBands(arrays["filters"]), whitening, densities, tuple(names), typical, edge)


def surprises(densities: Sequence[Density], vectors: Real) -> Real:
    """(vector, density), in nats."""
    return -np.stack([density.log_density(vectors) for density in densities], axis=1)


def smoothed(values: Real) -> Real:
    """A moving mean down the columns. Near an end the window stays whole, so that no score is noisier than the rest."""
    width = min(SMOOTHING, len(values))
    means = np.lib.stride_tricks.sliding_window_view(values, width, axis=0).mean(2)
    return np.pad(means, [(width // 2, (width - 1) // 2), (0, 0)], "edge")


def _without_blips(kinds: Integers, unusual: int) -> Integers:
    """A run of a label that is shorter than the smoothing joins the run before it."""
    starts = np.flatnonzero(np.diff(kinds, prepend=-1))
    lengths = np.diff(starts, append=len(kinds))
    kept = (lengths > SMOOTHING // 2) | (kinds[starts] == unusual)
    owners = np.maximum.accumulate(np.where(kept, np.arange(len(starts)), 0))
    return np.repeat(kinds[starts[owners]], lengths)
