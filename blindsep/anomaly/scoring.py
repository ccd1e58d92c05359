"""A model of what normal sounds like: an ACE density over mel bands, or one for each label, and their order."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, fields, replace

import numpy as np

from blindsep.ace.density import Density
from blindsep.anomaly.features import BANDS, MelBands, last_seconds
from blindsep.anomaly.order import OrderModel
from blindsep.anomaly.scale import SMOOTHING, Scale, smoothed
from blindsep.anomaly.texture import GROUPS, TextureModel
from blindsep.dsp.arrays import Integers, Real
from blindsep.dsp.signal import Signal
from blindsep.errors import InputError
from blindsep.limits import MAX_LABELS, MAX_RATE, MAX_SCORING_CHANNELS
from blindsep.models.base import check_array

UNUSUAL = "unusual"
LONGEST_WINDOW = 2**15
"""That of the highest sample rate."""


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
        return levels_of(powers, self.floor).reshape(len(powers), -1) @ self.matrix


def levels_of(powers: Real, floor: float) -> Real:
    """In dB over the floor."""
    levels: Real = 10 * np.log10(powers / floor + 1)
    return levels


@dataclass(frozen=True)
class ScoringModel:
    rate: int
    bands: MelBands
    whitening: Whitening
    densities: tuple[Density, ...]
    names: tuple[str, ...]
    """One for each density. Sound that had no label has the empty name."""
    scale: Scale
    """Of the densities' surprise, in nats."""
    texture: TextureModel | None = None
    order: OrderModel | None = None
    """A model from release 0.1 has neither. One with labels has no order, since named sounds may come in any."""

    def __post_init__(self) -> None:
        filters, matrix = self.bands.filters, self.whitening.matrix
        trees = self.order.trees if self.order else ()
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
            and all(tree.codebooks.shape[::2] == (self.channels, BANDS) for tree in trees)
            and (not self.texture or self.texture.codebook.shape[1] == 2 * GROUPS * self.channels)
        )
        if not sound:
            raise ValueError("the parts of the model do not agree")

    @property
    def channels(self) -> int:
        return len(self.whitening.matrix) // BANDS

    def score(self, signal: Signal) -> Scores:
        """The signal has the model's rate and channels, and at least `bands.span` samples."""
        with np.errstate(all="ignore"):
            by_label, distances, events = self._listen(signal)
            # A change from one label to another is nothing unusual, so each vector counts under its own best.
            scores = self.scale(smoothed(by_label.min(1)))
            if self.texture:
                scores = np.maximum(scores, _squared_under_one(self.texture.scores(distances)))
            if self.order:
                # A strange sound would upset every parent over it, and so blur when it came.
                scores = np.maximum(scores, _squared_under_one(self.order.scores(events, skipped=scores > 1)))
        if not np.isfinite(scores).all():
            raise InputError("The model gives no finite score. It is damaged, or the samples are far past full scale.")
        return Scores(self.bands.middles(signal), scores, smoothed(by_label).argmin(1))

    def _listen(self, signal: Signal) -> list[Real]:
        """Each vector's surprises, texture distance and leaf events: a few numbers, so hours fit in memory."""
        kept: list[tuple[Real, Real, Integers]] = []
        before, nothing = None, np.zeros(0, int)
        for powers in self.bands.powers(signal):
            levels = levels_of(powers, self.whitening.floor)
            windows, before = last_seconds(levels, before), levels
            by_label = surprises(self.densities, self.whitening.vectors(powers))
            distances = self.texture.distances(windows) if self.texture else nothing
            kept.append((by_label, distances, self.order.events(levels, windows) if self.order else nothing))
        return [np.concatenate(blocks) for blocks in zip(*kept, strict=True)]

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
        numbers = np.array([self.whitening.floor, *astuple(self.scale)])
        if self.texture:
            stacked |= {"textures": self.texture.codebook, "texture_scale": np.array(astuple(self.texture.scale))}
        if self.order:
            stacked |= self.order.arrays()
        return {"filters": self.bands.filters, "whitening": self.whitening.matrix, "numbers": numbers, **stacked}

    @classmethod
    def from_arrays(cls, rate: int, names: list[str], arrays: Mapping[str, Real]) -> "ScoringModel":
        check_array("numbers", arrays["numbers"], 1)
        floor, typical, edge = map(float, arrays["numbers"])
        parts = zip(*(arrays[field.name][: MAX_LABELS + 2] for field in fields(Density)), strict=True)
        densities = tuple(Density(*part) for part in parts)
        whitening = Whitening(floor, arrays["whitening"])
        model = cls(rate, MelBands(arrays["filters"]), whitening, densities, tuple(names), Scale(typical, edge))
        if "textures" in arrays:
            scale = Scale.from_array(arrays["texture_scale"])
            model = replace(model, texture=TextureModel(arrays["textures"], scale))
        return replace(model, order=OrderModel.from_arrays(arrays)) if "order_usual" in arrays else model


def surprises(densities: Sequence[Density], vectors: Real) -> Real:
    """(vector, density), in nats."""
    return -np.stack([density.log_density(vectors) for density in densities], axis=1)


def _squared_under_one(scores: Real) -> Real:
    """So that, in a maximum of scores, the normal range of one hides no faint rise of another."""
    return np.where(scores > 0, scores * np.minimum(scores, 1), -np.inf)


def _without_blips(kinds: Integers, unusual: int) -> Integers:
    """A run of a label that is shorter than the smoothing joins the run before it."""
    starts = np.flatnonzero(np.diff(kinds, prepend=-1))
    lengths = np.diff(starts, append=len(kinds))
    kept = (lengths > SMOOTHING // 2) | (kinds[starts] == unusual)
    owners = np.maximum.accumulate(np.where(kept, np.arange(len(starts)), 0))
    return np.repeat(kinds[starts[owners]], lengths)
