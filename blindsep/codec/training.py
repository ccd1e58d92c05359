"""Learns a coding model: encode some excerpts, teach the trees what came, and repeat."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from blindsep.ace.lattice import Lattice
from blindsep.ace.node import tally
from blindsep.ace.tables import MEAN, SCALE, SITES, STIFFNESS, TableTree, Teacher, fit_tables, refine_tables
from blindsep.choices import TUNES
from blindsep.codec.analysis import Analysis
from blindsep.codec.container import Header
from blindsep.codec.layout import SEAM_SCALE
from blindsep.codec.model import CORRECTED, NOISE_UNITS, TABLES, CodingModel, pack, unpack
from blindsep.codec.packet import Scheme
from blindsep.codec.survey import GRID, coarseness_for, read_source, survey
from blindsep.codec.symbols import BASES, CLASSES, OVERLAP_CHOICES, PRECISION, RATIO_LEAF, RAW_BITS, TOKENS
from blindsep.codec.training_set import TrainingClip
from blindsep.codec.tuning import tuning_for
from blindsep.dsp.arrays import Integers, Real
from blindsep.dsp.parallel import Progress, spread

MOST_EXAMPLES = 3_000_000
"""Coefficients, at about 100 bytes each. A new model gets twice as many, which would adapt one under 0.05 dB better."""
LARGEST_TAUGHT = 4000
"""In steps. A few larger values would rule the mean of their pair."""
CLASSES_APART = 6
"""Classes to a unit of the sum while a tree is refined, so that a step moves a term by three classes at most."""
ADAPTING = 1000.0, 300.0
"""`PRIOR_TOKENS` and `STIFFNESS` where the start is a trained model, which a few seconds should not overrule."""
PRIOR_TOKENS = 20.0
"""How many tokens a histogram needs to outweigh the one that it starts from."""


@dataclass(frozen=True)
class _ClassMap:
    """How a tree's sum maps onto the classes: class = offset + classes_per_unit × sum."""

    teacher: Teacher
    offset: float
    classes_per_unit: float

    @property
    def middles(self) -> Real:
        return (np.arange(CLASSES) + 0.5 - self.offset) / self.classes_per_unit

    def fit(self, leaves: Integers, targets: Real) -> Integers:
        tree = fit_tables(leaves, targets, self.teacher)
        terms = 8 * self.classes_per_unit * tree.terms
        terms[-1] += 8 * self.offset
        return pack(TableTree(tree.events, terms))


def _refined(packed: Integers, counts: Integers, leaves: Integers, symbols: Integers, stiffness: float) -> Integers:
    """The tree with its terms moved to where these histograms code the symbols (variant × TOKENS + token) shortest."""
    chances = np.einsum("dc,vct->dvt", Lattice((CLASSES,)).leakage(1.5), counts / (1 << PRECISION))
    gradients = np.gradient(np.log(chances), axis=0) * CLASSES_APART
    fisher = np.broadcast_to((chances * gradients**2).sum(2, keepdims=True), gradients.shape)
    tables = np.array([gradients, fisher], np.float32).reshape(2, -1)

    def slopes(symbols: Integers, sums: Real) -> tuple[Real, Real]:
        cells = np.clip(sums * CLASSES_APART, 0, CLASSES - 1).astype(np.int32) * chances[0].size + symbols
        return tables[0].take(cells), tables[1].take(cells)

    tree = unpack(packed)
    start = TableTree(tree.events, tree.terms / 8 / CLASSES_APART)
    tree = refine_tables(start, leaves, symbols, slopes, stiffness)
    return pack(TableTree(tree.events, tree.terms * 8 * CLASSES_APART))


_MAGNITUDES, _CHANGES = _ClassMap(SCALE, 36, 6), _ClassMap(MEAN, 40, 5)


class Observations(NamedTuple):
    """What the encoder met. A record's row is its leaves, its variant and its token."""

    blocks: Integers
    """Left overlap × TOKENS + token."""
    envelope: Integers
    coefficients: Integers
    values: Integers
    sizes: Real
    """For each row of `coefficients`, its magnitude in steps after and before quantising."""


def train(
    clips: Sequence[TrainingClip], start: CodingModel | None = None, progress: Progress | None = None
) -> CodingModel:
    """From nothing, or by adapting `start`, which needs far less material."""
    model, rounds = start or blank_model(), 2 if start else 4
    schedule = [(number, tune) for number in range(1, rounds + 1) for tune in TUNES]
    for done, (number, tune) in enumerate(schedule, 1):
        most = MOST_EXAMPLES * (1 if start else 2) // len(clips) // (1 if number == rounds else 4)
        model = CodingModel({**model.tables, **_learn(tune, start, _observe_all(clips, model, tune, most))})
        if progress:
            progress(done, len(schedule))
    return model


def blank_model() -> CodingModel:
    """Trees that go by one pair of leaves alone, and histograms from formulas."""
    tables = {name: np.zeros(shape, kind) for name, (kind, shape) in TABLES.items()}
    means = np.exp(_MAGNITUDES.middles)[:, None] / 2
    magnitudes = 2.0**RAW_BITS * (1 + BASES / (6 * means + 0.1)) ** -7
    changes = np.exp(-np.abs(np.arange(TOKENS) - 16 - _CHANGES.middles[:, None]))
    for tune in TUNES:
        tables[f"{tune}_blocks"][:] = _histograms(np.ones(TOKENS))
        tables[f"{tune}_counts"][:] = _histograms(magnitudes)
        sites = np.indices((SITES, SITES)).reshape(2, -1)
        tables[f"{tune}_tree"][2] = 32 * (8 * 28 + 6 * sites.sum(0))
    tables["envelope_tree"][-1] = 32 * 8 * _CHANGES.offset
    tables["envelope_counts"][:] = _histograms(changes)
    tables["noise"][:] = NOISE_UNITS * np.minimum(0.08 * 2 ** (np.arange(SITES) / 3), 0.75)
    return CodingModel(tables)


def observe(clip: TrainingClip, model: CodingModel, tune: str, most: int) -> list[Observations]:
    """Encodes each packet, and keeps up to `most` of the coefficients."""
    signal, tuning = clip.signal, tuning_for(tune, clip.kbps, clip.signal)
    header = Header(signal.channels, signal.rate, signal.length, model.hash, tuning.shaping)
    scheme = Scheme(header.layout, tuning.shaping, model)
    sources = [read_source(signal, header, packet) for packet in range(header.packets)]
    sources = [source for source in sources if source.samples.any()]
    curve = sum((survey(source, header.layout, tuning.shaping)[0] for source in sources), np.zeros(len(GRID)))
    size = clip.kbps * 125 * signal.seconds
    coarseness = coarseness_for(curve, size)
    analyses = [Analysis(source, scheme, tuning, coarseness) for source in sources]
    used = sum(len(analysis.quantised(coarseness).payload) for analysis in analyses)
    coarseness = coarseness_for(curve, size * size / (used + 1))  # the survey can be far out on unusual sound
    observed = []
    for analysis in analyses:
        coded = analysis.quantised(coarseness, keep_leaves=True)
        packet, record = coded.packet, coded.coefficient_leaves
        overlaps = np.append(SEAM_SCALE, (packet.scales - packet.tokens % OVERLAP_CHOICES)[:-1])
        # The walk goes block by block, and through the channels within each.
        channels, places = np.nonzero(packet.ratios)
        order = np.argsort(np.searchsorted(analysis.starts, places, "right"), kind="stable")
        kept = np.random.default_rng(len(record)).permutation(len(record))[: most // len(sources)]
        at = channels[order[kept]], places[order[kept]]
        blocks = overlaps * TOKENS + packet.tokens
        rows = np.asfortranarray(record[kept])  # the trees read a leaf at a time
        observed.append(
            Observations(blocks, coded.envelope_leaves, rows, abs(packet.values[at]), abs(coded.scaled[at]))
        )
    return observed


def _observe_all(clips: Sequence[TrainingClip], model: CodingModel, tune: str, most: int) -> Observations | None:
    parts = chain.from_iterable(spread(partial(observe, model=model, tune=tune, most=most), clips))
    columns = list(zip(*parts, strict=True))
    return Observations(*map(np.concatenate, columns)) if columns else None


def _learn(tune: str, start: CodingModel | None, observed: Observations | None) -> dict[str, Integers]:
    if observed is None:
        return {}
    fallback = (start or blank_model()).tables
    prior, stiffness = ADAPTING if start else (PRIOR_TOKENS, STIFFNESS)
    tables = {f"{tune}_blocks": _counted(observed.blocks, fallback[f"{tune}_blocks"], prior)}

    def teach(name: str, class_map: _ClassMap, record: Integers, targets: Real) -> Integers:
        sites, (variants, tokens) = np.ascontiguousarray(record.T[:-2]), record.T[-2:].astype(np.int16)

        def histograms(packed: Integers) -> tuple[Integers, Integers]:
            classes = np.clip(unpack(packed).predict(sites) // 8, 0, CLASSES - 1).astype(np.int16)
            cells = (variants * CLASSES + classes) * TOKENS + tokens
            return classes, _counted(cells, fallback[f"{name}_counts"], prior)

        packed = fallback[f"{name}_tree"] if start else class_map.fit(sites, targets)
        packed = _refined(packed, histograms(packed)[1], sites, variants * TOKENS + tokens, stiffness)
        classes, tables[f"{name}_counts"] = histograms(packed)
        tables[f"{name}_tree"] = packed
        return classes

    if len(observed.envelope):
        teach("envelope", _CHANGES, observed.envelope, observed.envelope[:, -1] - 16.0)
    if len(observed.coefficients):
        classes = teach(tune, _MAGNITUDES, observed.coefficients, np.minimum(observed.values, LARGEST_TAUGHT))
        errors, zero = observed.sizes - observed.values.astype(np.float32), observed.values == 0
        cells = classes * CORRECTED + np.minimum(observed.values, CORRECTED) - 1
        tables[f"{tune}_corrections"] = _means(cells[~zero], 64 * errors[~zero], fallback[f"{tune}_corrections"])
        if tune == "listening":
            cells = classes * SITES + observed.coefficients[:, RATIO_LEAF]
            tables["noise"] = _means(cells[zero], NOISE_UNITS * errors[zero], fallback["noise"])
    return tables


def _means(cells: Integers, values: Real, fallback: Integers) -> Integers:
    counts, sums = tally(values[:, None], cells, fallback.size)
    means, limits = (sums[:, 0] + PRIOR_TOKENS * fallback.ravel()) / (counts + PRIOR_TOKENS), np.iinfo(fallback.dtype)
    table: Integers = np.clip(np.round(means), limits.min, limits.max).astype(fallback.dtype).reshape(fallback.shape)
    return table


def _counted(cells: Integers, fallback: Integers, prior: float) -> Integers:
    counts = np.bincount(cells, minlength=fallback.size).reshape(fallback.shape)
    return _histograms(counts + prior * fallback / (1 << PRECISION))


def _histograms(weights: Real) -> Integers:
    """Counts of at least 1 that add up to 2^PRECISION along the last axis."""
    counts = 1 + (weights / weights.sum(-1, keepdims=True) * ((1 << PRECISION) - TOKENS)).astype(int)
    counts += (np.arange(TOKENS) == counts.argmax(-1)[..., None]) * ((1 << PRECISION) - counts.sum(-1, keepdims=True))
    histograms: Integers = counts.astype("<u2")
    return histograms
