"""Follows talkers and microphones that move in a long recording, with one model for each arrangement.

Probes all along the recording show where the models so far separate worst. A model fitted there is kept if it is
clearly better for a while, and then the search goes on.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.excerpt import choose_stretches
from blindsep.dsp.narrow import Narrowed
from blindsep.dsp.parallel import spread
from blindsep.dsp.signal import Signal, Span
from blindsep.dsp.viterbi import likeliest_states
from blindsep.errors import InputError
from blindsep.models.base import Model
from blindsep.models.compound import Schedule
from blindsep.pipeline.separation.comparison import contrast, in_the_order_of
from blindsep.pipeline.separation.result import Separation

SHORTEST_S = 75
PROBE_S, SPACING_S, MOST_PROBES = 2, 4, 150
TRIAL_S = 30
MATCHED_S = 20
FADE_S = 0.2
MOST_MODELS = 24
MISSES_ALLOWED = 2
HANDICAP_DB = 1.0
"""A model does about this much better than others on the very sound that it was fitted to."""
CHANGE_COST_DB = 8.0
LARGEST_LEAD_DB = 3.0
"""What one probe can count for, so that a change takes several."""
SEARCH_RATE = 8000

Refit = Callable[[Signal], Separation]


def follow_movement(signal: Signal, overall: Separation, refit: Refit, ordered: bool) -> Separation:
    """`refit` fits a part of the signal as `overall` was fitted, and if `ordered` its outputs keep their order."""
    if signal.seconds < SHORTEST_S or overall.sources < 2:
        return overall
    narrow = Narrowed(signal, SEARCH_RATE)
    first = overall if narrow.factor == 1 else _fit_like(overall, refit, narrow)
    changes = [narrow.factor * change for change in _Search(narrow, first, refit).changes()] if first else []
    if not changes:
        return overall

    def fit_part(part: Signal) -> Separation:
        fit = _fit_like(overall, refit, part) or overall
        start, stop = choose_stretches(part, MATCHED_S, MATCHED_S)[0]
        return fit if ordered else in_the_order_of(fit, overall.model, Span(part, start, stop))

    edges = [0, *changes, signal.length]
    fits = [fit_part(Span(signal, start, stop)) for start, stop in pairwise(edges)]
    main = int(np.diff(edges).argmax())
    schedule = Schedule(tuple(fit.model for fit in fits), tuple(changes), round(FADE_S * signal.rate), main)
    changes_s = tuple(change / signal.rate for change in changes)
    return replace(fits[main], model=schedule, changes_s=changes_s, miscount=overall.miscount)


def _fit_like(other: Separation, refit: Refit, part: Signal) -> Separation | None:
    """A fit that misses a source is of no use: it would do harm when that source spoke again."""
    with suppress(InputError):
        fit = refit(part)
        if fit.model.outputs == other.model.outputs and fit.sources >= other.sources:
            return fit
    return None


class _Search:
    def __init__(self, signal: Signal, overall: Separation, refit: Refit) -> None:
        self.signal, self.overall, self.refit = signal, overall, refit
        self.probe = PROBE_S * signal.rate
        count = min(MOST_PROBES, int(signal.seconds / SPACING_S))
        self.starts = np.linspace(0, signal.length - self.probe, count).astype(int).tolist()
        self.width = max(2, round(TRIAL_S * count / signal.seconds))
        self.models, self.scores = [overall.model], [self._scored(overall.model, self.starts)]

    def changes(self) -> list[int]:
        self._try_the_worst_places()
        return [
            self._moment(self.models[before], self.models[after], probe)
            for probe, (before, after) in enumerate(pairwise(self._owners()))
            if before != after
        ]

    def _scored(self, model: Model, starts: list[int]) -> Real:
        return np.array(spread(lambda start: contrast(model, self.signal, start, start + self.probe).mean(), starts))

    def _try_the_worst_places(self) -> None:
        untried, misses = self.scores[0] > 1e-3, 0  # digital silence has no contrast
        while misses < MISSES_ALLOWED and len(self.models) < MOST_MODELS:
            current = np.where(untried, np.array(self.scores)[self._owners(), range(len(untried))], np.inf)
            windows = np.lib.stride_tricks.sliding_window_view(current, self.width).mean(1)
            if not np.isfinite(windows.min()):
                return
            first = int(windows.argmin())
            starts = self.starts[first : first + self.width]
            untried[max(0, first - self.width) : first + 2 * self.width] = False
            misses += 1
            fit = _fit_like(self.overall, self.refit, Span(self.signal, starts[0], starts[-1] + self.probe))
            if fit and self._scored(fit.model, starts).mean() - HANDICAP_DB > windows[first]:
                self.models.append(fit.model)
                self.scores.append(self._scored(fit.model, self.starts) - HANDICAP_DB)
                if len(self.models) - 1 in self._owners():  # the new model is in use
                    misses = 0

    def _owners(self) -> list[int]:
        """The model for each probe."""
        leads = self.scores - np.max(self.scores, axis=0)
        return likeliest_states(leads.clip(-LARGEST_LEAD_DB), CHANGE_COST_DB)

    def _moment(self, before: Model, after: Model, probe: int) -> int:
        """From the middle of this probe to that of the next: the sample up to which the earlier model leads most."""
        start, stop = (edge + self.probe // 2 for edge in self.starts[probe : probe + 2])
        stop -= round(2 * FADE_S * self.signal.rate)
        lead = np.cumsum(contrast(before, self.signal, start, stop) - contrast(after, self.signal, start, stop))
        return int(start + (stop - start) * lead.argmax() // len(lead))
