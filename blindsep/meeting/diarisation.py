"""Counts the talkers, and finds who speaks alone when, by clustering the signatures of the blocks.

It starts from far too many clusters. Each step assigns the blocks by Viterbi's algorithm, and then drops or merges one
cluster, until all that are left are clearly different people.
"""

from dataclasses import dataclass
from enum import Enum, auto
from itertools import combinations

import numpy as np

from blindsep.dsp.arrays import SMALL, Integers, Mask, Real, quantile
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.viterbi import likeliest_states
from blindsep.meeting.signatures import BAND_BINS, Signatures

FIRST_CLUSTERS = 20
CHANGE_COST = 0.6  # of a typical block's distance from its own cluster
# Distances run from 0 to about 1.
SAME_PLACE, NEXT_SEAT = 0.02, 0.05  # a sway of some centimetres makes up to the first
SAME_DIRECTION = 0.1  # leaning back makes up to this
LEAST_EVIDENCE = 0.16  # the distance, times the separation of the two clusters' blocks in standard deviations
SHORTEST_TURN, SHORTEST_UNMIXED_TURN = 5, 11  # in blocks. Two who speak at once look like a third, but not for long
FEW_CHANGES, TAKING_TURNS = 2, 0.3
"""Two people change over more often than this: in all, and for each turn of the one who has fewer."""
SHORT_MEETING = 160  # blocks, or 40 s of speech. In less, a group has too few turns for each two to change over
MANY_TURNS = 3  # with so many at each of two places, and no changing over, it is surely one person who has moved
MINOR = 0.1  # of an output's blocks. Fewer hardly change how clean it is


class Miscount(Enum):
    """Why the count may be wrong."""

    NEIGHBOURS = auto()
    """Two places are near and seldom change over: two people, or one who has moved."""
    FEWER = auto()
    MORE = auto()
    """There seem to be fewer, or more, than the given count."""


@dataclass(frozen=True, eq=False)
class Diarisation:
    labels: Integers
    """The talker of each block, from 0."""
    evidence: float
    """That for the two talkers who are most alike, as a multiple of the least that parts two people."""
    miscount: Miscount | None = None

    @property
    def talkers(self) -> int:
        return int(self.labels.max(initial=0)) + 1


def diarise(blocks: Signatures, talkers: int | None = None) -> Diarisation:
    """The blocks are those that sound, in order. With `talkers`, merging stops at that many."""
    if len(blocks) < 2 * SHORTEST_TURN:
        return Diarisation(np.zeros(len(blocks), int), np.inf)
    space = _Space(blocks)
    centres, miscount = space.scattered(), None
    while True:
        for _ in range(2):
            labels = space.assign(centres)
            centres, weights = space.centres(labels)
        if len(centres) == 1:
            return Diarisation(labels, np.inf)
        distances = space.distances(centres, weights, centres, weights) + np.diag([np.inf] * len(centres))
        evidence = distances / SAME_PLACE
        if distances.min() > SAME_PLACE or len(centres) <= (talkers or 0):
            spurious = _spurious(space, labels, centres, weights, distances)
            if spurious.any() and len(centres) > (talkers or 0):
                centres = np.delete(centres, np.where(spurious, np.bincount(labels), len(labels) + 1).argmin(), 0)
                continue
            if spurious.any() and (~spurious).sum() < 2:  # a given count has split scraps off voices that all overlap
                return Diarisation(labels, 0.0)
            evidence, doubtful = _evidence(space, labels, centres, weights, distances)
            is_done = len(centres) <= talkers if talkers else evidence.min() >= 1
            is_guess = doubtful.any() if is_done else doubtful.flat[evidence.argmin()]
            if is_guess and not talkers:
                miscount = Miscount.NEIGHBOURS
            elif not (is_guess or is_done) and evidence.min() >= 1:
                miscount = Miscount.MORE
            if is_done:
                return Diarisation(labels, float(evidence.min()), miscount)
        first, second = np.unravel_index(evidence.argmin(), evidence.shape)
        centres = space.centres(np.where(labels == second, first, labels))[0]


def runs_of(labels: Integers) -> tuple[Integers, Integers]:
    """The first block and the length of each run of one label."""
    edges = np.flatnonzero(np.diff(labels, prepend=-1, append=-1))
    return edges[:-1], np.diff(edges)


class _Space:
    """The blocks' mean signatures, and how far each band of each can be trusted."""

    def __init__(self, blocks: Signatures) -> None:
        self.sums, self.weights = blocks.sums, blocks.weights
        self.means = self.sums / (self.weights[..., None] + np.float32(1e-6))
        self.overall = self.sums.sum(0) / (self.weights.sum(0)[:, None] + np.float32(1e-6))
        # Neighbouring blocks mostly hold one talker, so their difference shows how a single cell scatters.
        cells = self.weights[1:] * self.weights[:-1] / (self.weights[1:] + self.weights[:-1] + 1e-6)
        self.scatter = quantile(cells * (np.diff(self.means, axis=0) ** 2).sum(2), 0.5, cells > 0.3 * BAND_BINS) + 1e-6
        self.trust = (
            self.weights / (self.weights + 1.5 * BAND_BINS) / (self.scatter / np.median(self.scatter)).clip(0.3) ** 0.5
        )
        self._trusted = (self.means * self.trust[..., None]).reshape(len(blocks), -1)
        self._lengths = np.vecdot(self._trusted, self.means.reshape(len(blocks), -1))

    def costs(self, centres: Real) -> Real:
        """(block, cluster): weighted squared distances."""
        products = self._trusted @ centres.reshape(len(centres), -1).T
        costs: Real = self._lengths[:, None] - 2 * products + self.trust @ (centres**2).sum(2).T
        return costs

    def assign(self, centres: Real) -> Integers:
        costs = self.costs(centres)
        path = likeliest_states(-costs.T, CHANGE_COST * float(np.median(costs.min(1))))
        return np.unique(path, return_inverse=True)[1]

    def centres(self, labels: Integers) -> tuple[Real, Real]:
        """And the weight behind each of their bands."""
        members = (labels == np.unique(labels)[:, None]).astype(np.float32)
        return self._shrunk(np.tensordot(members, self.sums, 1), members @ self.weights)

    def scattered(self) -> Real:
        """Centres to start from: stretches of five blocks, each the farthest from those before."""
        centres, weights = self._shrunk(5 * moving_mean(self.sums, 5, 0), 5 * moving_mean(self.weights, 5, 0))
        is_full, chosen = weights.sum(1) > 0.4 * quantile(weights.sum(1), 0.8), [int(weights.sum(1).argmax())]
        nearest = np.full(len(centres), np.inf)
        while len(chosen) < FIRST_CLUSTERS:
            latest = self.distances(centres, weights, centres[chosen[-1:]], np.full_like(weights[:1], 1e3))
            nearest = np.minimum(nearest, latest[:, 0])
            chosen.append(int((nearest * is_full).argmax()))
        return centres[chosen]

    def distances(self, centres: Real, weights: Real, others: Real, other_weights: Real) -> Real:
        """Squared, relative to the centres' size, and less what chance adds."""
        lengths = np.vecdot(centres, centres)[:, None] + np.vecdot(others, others)
        squares = lengths - 2 * (centres.swapaxes(0, 1) @ others.transpose(1, 2, 0)).transpose(1, 2, 0)
        doubts = 1 / (weights[:, None] + 1e-3) + 1 / (other_weights + 1e-3)
        trust = 1 / (1 + 3.5 * BAND_BINS * doubts)
        distances: Real = (trust * (squares - self.scatter * doubts) / (lengths + SMALL)).sum(2) / trust.sum(2)
        return distances

    def _shrunk(self, sums: Real, weights: Real) -> tuple[Real, Real]:
        return (sums + 2 * self.overall) / (weights[..., None] + 2), weights


def _spurious(space: _Space, labels: Integers, centres: Real, weights: Real, distances: Real) -> Integers:
    """The clusters that never last a turn, and those that lie between two larger ones and never last long."""
    firsts, lengths = runs_of(labels)
    longest, sizes = np.zeros(len(centres)), np.bincount(labels)
    np.maximum.at(longest, labels[firsts], lengths)
    spurious = longest < SHORTEST_TURN
    if spurious.any():
        return spurious
    for index in np.flatnonzero(longest < SHORTEST_UNMIXED_TURN):
        larger = [other for other, size in enumerate(sizes) if other != index and size > 0.7 * sizes[index]]
        between = [
            share * centres[a] + (1 - share) * centres[b]
            for a, b in combinations(larger, 2)
            for share in (0.3, 0.5, 0.7)
        ]
        if between:
            found = space.distances(
                centres[[index]], weights[[index]], np.array(between), np.full((len(between), 1), 1e4)
            )
            spurious[index] = found.min() < 0.5 * distances[index].min()
    return spurious


def _evidence(space: _Space, labels: Integers, centres: Real, weights: Real, distances: Real) -> tuple[Real, Mask]:
    """For each pair of clusters: over 1 if they are two people, and whether that is a guess."""
    costs, evidence, doubtful = space.costs(centres), distances.copy(), np.zeros(distances.shape, bool)
    moved = NEXT_SEAT if len(labels) < SHORT_MEETING and len(centres) > 2 else SAME_DIRECTION
    own = costs[np.arange(len(labels)), labels]
    # A block has drawn its own centre toward itself. This is its cost without that.
    shares = space.weights / (weights[labels] + 2)
    own = own + (space.trust * ((space.means - centres[labels]) ** 2).sum(2) * ((1 - shares) ** -2 - 1)).sum(1)
    firsts, lengths = runs_of(labels)
    turns = labels[firsts][lengths >= SHORTEST_TURN - 1]
    for first, second in combinations(range(len(centres)), 2):
        span = space.trust @ ((centres[first] - centres[second]) ** 2).sum(1) + SMALL
        leads = [((costs[:, rival] - own) / span)[labels == each] for each, rival in ((first, second), (second, first))]
        middles = [np.median(lead) for lead in leads]
        deviation = 1.48 * np.median(
            np.abs(np.concatenate([lead - middle for lead, middle in zip(leads, middles, strict=True)]))
        )
        found = distances[first, second] * sum(middles) / (deviation + SMALL) / LEAST_EVIDENCE
        theirs = turns[(turns == first) | (turns == second)]
        fewer = min((theirs == first).sum(), (theirs == second).sum())
        if np.count_nonzero(np.diff(theirs)) <= max(FEW_CHANGES, TAKING_TURNS * fewer):
            distance, sizes = distances[first, second], np.bincount(labels)[[first, second]]
            may_be_two = found >= 1 and fewer < MANY_TURNS and sizes.min() > MINOR * sizes.sum()
            doubtful[first, second] = doubtful[second, first] = may_be_two and NEXT_SEAT < distance < SAME_DIRECTION
            found = min(found, distance / moved)  # one person, who has moved
        evidence[first, second] = evidence[second, first] = found
    return evidence, doubtful
