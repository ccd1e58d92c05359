"""Turns an unmixing matrix into a fit: each source at the level and polarity of its microphone, in their order."""

import numpy as np

from blindsep.bss.gaussian_ica import Unmixing
from blindsep.dsp.arrays import decibels
from blindsep.dsp.assignment import best_assignment
from blindsep.errors import InputError
from blindsep.limits import MAX_SOURCES
from blindsep.models.base import Fit
from blindsep.models.matrix import Matrix
from blindsep.pipeline.separation.options import Request
from blindsep.words import counted

POOR_ERROR = 0.1
SUREST_DB = 60.0
"""Past this the rounding of the input decides, which the estimate does not see."""


def as_fit(unmixing: Unmixing, request: Request) -> Fit:
    columns, count = unmixing.columns, len(unmixing.rows)
    if count > MAX_SOURCES:
        raise InputError(f"{request.name} holds {count} sources, and the limit is {MAX_SOURCES}. Give --sources.")
    _, owned = best_assignment(np.log(np.abs(columns.T) + 1e-30))
    nearest = owned if request.tracks else np.abs(columns).argmax(0)
    order = np.lexsort((owned, nearest))
    heard_at = nearest[order] if request.reference is None else np.full(count, request.reference)
    weights = columns[heard_at, order, None] * unmixing.rows[order]

    errors, heard = unmixing.errors[order], columns[heard_at] ** 2
    own_powers = heard[range(count), order]
    before = (heard.sum(1) - own_powers) / own_powers + errors
    gains: list[float | None] = [
        min(round(decibels(gain), 1), SUREST_DB) for gain in (before + 1e-12) / (errors + 1e-12)
    ]
    if request.tracks:  # a track that no source owns holds only bleed
        own = dict(zip(heard_at.tolist(), gains, strict=True))
        weights, heard_at = np.eye(len(columns))[:, heard_at] @ weights, np.arange(len(columns))
        gains = [own.get(track) for track in heard_at]

    by_rule = request.method == "infomax"
    summary = f"a plain mixture of {counted(count, 'source')}" + ", by the paper's rule" * by_rule
    evidence = {
        "method": "infomax" if by_rule else "matrix",
        "sources": count,
        "microphones": (heard_at + 1).tolist(),
        "quality_db": gains,
    }
    doubt = _doubt(unmixing)
    notes = (f"the separation is poor: {doubt}",) if doubt else ()
    return Fit(Matrix(weights), summary, evidence, notes, tuple(unmixing.objective), unmixing.converged)


def _doubt(unmixing: Unmixing) -> str:
    if unmixing.doubt:
        return unmixing.doubt
    if len(unmixing.errors) > 1 and unmixing.errors.mean() > POOR_ERROR:
        return f"there are more than {len(unmixing.errors)} sources (see --sources), or there is much noise"
    return "" if unmixing.converged else "the fit did not settle; a longer recording may help"
