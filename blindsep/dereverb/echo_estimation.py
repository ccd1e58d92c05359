"""Estimates discrete echoes in one channel by maximum likelihood. The cepstrum proposes, and the likelihood decides.

    x = (B / A) s,    B = 1 + Σ single echoes,    A = 1 - Σ repeating echoes,    an echo = gain · z^-delay

The loss is the mean log variance of s under a local Gaussian model, with A / B scaled to a determinant of 1. Gains and
fractional delays follow its gradient, which for a delay is the rule of Bell and Sejnowski (1995), Δd ∝ score · w · ẋ.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from blindsep.dereverb.cepstrum import PITCH_S, SHORTEST_S, Cepstrum, Peak
from blindsep.dereverb.echo_likelihood import BRIEF, GATED, SHARP, Hypothesis, Observation, analysis_for, is_short
from blindsep.dereverb.echo_shapes import SHAPE_S, finer, gain_of, reshaped, smeared
from blindsep.dereverb.echo_variance import Analysis
from blindsep.dsp.arrays import Real
from blindsep.dsp.parallel import spread
from blindsep.dsp.signal import Samples
from blindsep.models.base import check_array
from blindsep.models.echoes import Echo, EchoFilter

MOST_REFUSED = 3  # peaks that fail before the search gives up: each costs several transforms of all the samples
UNMISTAKABLE = 30  # the prominence of a peak that is kept even if it raises the loss for now
MOST_SETBACKS = 2  # of that kind. Real echoes cause one, and beeps one with every peak
LEAST_GAIN = 0.05  # chance makes cepstral peaks of about this size
NOISE_BIAS = 1.02  # the gated fit is the rougher one, so its gains must be clearly higher
LOUDEST = 3.0  # past this the first arrival is a faint echo before the sound
LOUDEST_FEEDBACK = 0.92  # what never dies away is a loop or a steady tone
LEAST_DAMPING = 0.02  # the same for all of them together: they would ring for 200 repeats


@dataclass(frozen=True, eq=False)
class EchoEstimate:
    echoes: tuple[Echo, ...] = ()
    """In the order of their delays."""
    objective: tuple[float, ...] = ()
    """The mean log-likelihood during the last refinement."""
    converged: bool | None = None
    """None if there was nothing to refine."""

    @cached_property
    def filter(self) -> EchoFilter | None:
        """The inverse, A / B, if there are echoes."""
        return EchoFilter.undoing(self.echoes) if self.echoes else None

    def remove_from(self, samples: Real) -> Real:
        """(sample,) through that filter."""
        return self.filter.applied_to(Samples(samples[None], 1)).whole()[0] if self.filter else samples


def estimate_echoes(
    samples: Real,
    rate: int,
    *,
    max_delay: int | None = None,
    initial: Sequence[Echo] = (),
    most_echoes: int = 10,
    least_evidence: float = 0.002,
) -> EchoEstimate:
    """Adds echoes one by one, refines them together, and keeps those whose absence would raise the loss.

    Args:
        samples: (sample,), one continuous stretch of at least half a second.
        rate: in Hz, from 4000 on.
        max_delay: in samples. By default 2 s, and never over 0.4 of the samples.
        initial: echoes to start from, which are tested like the rest.
        most_echoes: where the search stops.
        least_evidence: by how much an echo must lower the loss.
    """
    check_array("samples", samples, 1)
    max_delay = 2 * rate if max_delay is None else max_delay
    cepstrum = None if initial else Cepstrum(samples, rate, max_delay)
    if cepstrum and not any(peak.convincing for peak in cepstrum.peaks):
        return EchoEstimate()
    current = Hypothesis(Observation(samples, rate, analysis_for(initial, rate)), initial)
    if initial:
        current = _pruned(reshaped(current.refined(8)), least_evidence)
    for _ in range(3):
        count = len(current.echoes)
        grown, cepstrum = _grown(current, cepstrum, max_delay, most_echoes), None
        if len(grown.echoes) == count:
            break
        current = _pruned(reshaped(smeared(_without_loops(_reinterpreted(grown).refined(8)))), least_evidence)
        if len(current.echoes) <= count:
            break
    estimate = _polished(samples, rate, current.echoes) if current.echoes else EchoEstimate()
    return replace(estimate, echoes=_from_first_arrival([echo for echo in estimate.echoes if _plausible(echo, rate)]))


def at_full_rate(samples: Real, rate: int, estimate: EchoEstimate, factor: int) -> EchoEstimate:
    """Echoes that were found at `rate / factor`, fitted again with the treble, in which they may differ."""
    echoes = tuple(finer(echo, factor) for echo in estimate.echoes)
    if all(gain_of(echo, rate) <= 1 for echo in echoes):  # a fit counts delays from the loudest arrival
        echoes = reshaped(Hypothesis(Observation(samples, rate, analysis_for(echoes, rate)), echoes)).echoes
        if any(len(echo.shape) > 1 for echo in echoes):
            return _polished(samples, rate, echoes)
    return replace(estimate, echoes=echoes)


def _polished(samples: Real, rate: int, echoes: Sequence[Echo]) -> EchoEstimate:
    """The sharp fit, unless the gated one shows that noise has drawn its gains down."""
    # The transforms are circular: the inverse must ring out between the stretch's end and its start.
    feedback = min(0.9, 0.01 + sum(gain_of(echo, rate) for echo in echoes if not echo.repeats))
    ringing = min(2 * len(samples), round(-5 / np.log(feedback) * max(abs(echo.delay) for echo in echoes)))

    def fit(analysis: Analysis) -> EchoEstimate:
        best, minimum = Hypothesis(Observation(samples, rate, analysis, ringing), echoes).descend(12, 1e-6)
        return EchoEstimate(best.echoes, tuple(-loss for loss in minimum.losses), minimum.converged)

    if any(len(echo.shape) > 1 for echo in echoes):  # free taps would run wild in the bands that the gate shuts
        return fit(SHARP)
    sharp, gated = spread(fit, (SHARP, GATED))
    sharp_gain, gated_gain = (sum(gain_of(echo, rate) for echo in each.echoes) for each in (sharp, gated))
    return gated if gated_gain > NOISE_BIAS * sharp_gain else sharp


def _from_first_arrival(echoes: Sequence[Echo]) -> tuple[Echo, ...]:
    """The search counts delays from the loudest arrival, which may itself be an echo."""
    first = min(echoes, key=lambda echo: echo.delay, default=None)
    if first is not None and first.delay < 0:
        others = [Echo(0.0, np.ones(1)), *(echo for echo in echoes if echo is not first)]
        echoes = [e if e.repeats else Echo(e.delay - first.delay, e.shape / first.shape[0]) for e in others]
    return tuple(sorted(echoes, key=lambda echo: echo.delay))


def _grown(current: Hypothesis, cepstrum: Cepstrum | None, longest: int, most: int) -> Hypothesis:
    """Adds echoes one by one, from the cepstrum of what is left. The first such may be given.

    They stay unrefined: a gain that is refined while other echoes remain goes astray.
    """
    rate, refused, likeliest, setbacks = current.observation.rate, list[float](), current, 0
    while len(current.echoes) < most and len(refused) < MOST_REFUSED:
        cepstrum = cepstrum or Cepstrum(current.dry, rate, longest)
        peaks = [peak for peak in cepstrum.peaks if peak.convincing or current.echoes]
        near = 0.8 * SHORTEST_S * rate
        taken = [(abs(echo.delay), max(near, len(echo.shape) / 2)) for echo in current.echoes]
        taken += [(delay, near) for delay in refused]
        peak = next((p for p in peaks if all(abs(p.delay - delay) > reach for delay, reach in taken)), None)
        if peak is None:
            break
        candidates, handicaps = zip(*_candidates(peak, cepstrum), strict=True)
        base = current
        if is_short(candidates[:1], rate) and not is_short(current.echoes, rate):
            base = Hypothesis(Observation(current.observation.samples, rate, BRIEF), current.echoes)
        tried = spread(partial(base.swapped, len(base.echoes)), candidates)
        best = tried[np.add([each.loss for each in tried], handicaps).argmin()]
        # Undoing one of several echoes, or a loud one at a rough gain, can make things worse at first.
        is_setback = best.loss >= base.loss
        if is_setback and (peak.prominence < UNMISTAKABLE or len(peaks) == 1):
            refused.append(peak.delay)
        elif (setbacks := setbacks + is_setback) > MOST_SETBACKS:
            return likeliest
        else:
            current, cepstrum, likeliest = best, None, likeliest if setbacks else best
    return current


def _candidates(peak: Peak, cepstrum: Cepstrum) -> Iterator[tuple[Echo, float]]:
    """The echoes that would make this peak, each with the loss by which it must beat the plainest."""
    gain = np.clip([peak.gain], -0.95, 0.95)
    yield Echo(peak.delay, gain), 0.0
    yield Echo(peak.delay, gain, repeats=True), 0.01
    if abs(peak.gain) > 0.8 / LOUDEST:
        yield Echo(-peak.delay, gain), 0.01
    if peak.delay > PITCH_S * cepstrum.rate:
        shape = cepstrum.around(round(peak.delay), int(SHAPE_S * cepstrum.rate))
        if peak.gain**2 < 0.8 * (shape @ shape) or abs(shape).max() < 0.55 * abs(peak.gain):
            yield Echo(round(peak.delay), shape), 0.03
            yield Echo(round(peak.delay), shape, repeats=True), 0.04


def _reinterpreted(current: Hypothesis) -> Hypothesis:
    """Whether an echo repeats, or is the louder, shows best once the others are undone."""
    for index, echo in enumerate(current.echoes if len(current.echoes) > 1 else ()):
        readings = [echo._replace(repeats=not echo.repeats)] if echo.delay > 0 else []
        if len(echo.shape) == 1 and not echo.repeats and (echo.delay < 0 or abs(echo.shape[0]) > 0.8 / LOUDEST):
            readings.append(echo._replace(delay=-echo.delay))
        current = min([current, *spread(partial(current.swapped, index), readings)], key=lambda each: each.loss)
    # A single echo that was taken for a repeating one has drawn in others, to cancel its repeats of each.
    for echo in (echo for echo in current.echoes if echo.repeats):
        sums = echo.peak + np.array([other.peak for other in current.echoes])
        rest = [other for other in current.echoes if other.delay != echo.delay and np.abs(sums - other.peak).min() > 2]
        if len(rest) + 1 < len(current.echoes):
            other = Hypothesis(current.observation, [*rest, echo._replace(repeats=False)]).refined(5)
            current = other if other.loss < current.loss else current
    return current


def _without_loops(current: Hypothesis) -> Hypothesis:
    """Repeating echoes that together never die away describe a periodic sound, even if each alone would."""
    if current.repeating is None or np.abs(current.repeating).min() > LEAST_DAMPING:
        return current
    return Hypothesis(current.observation, [echo for echo in current.echoes if not echo.repeats])


def _pruned(current: Hypothesis, least_evidence: float) -> Hypothesis:
    """Keeps an echo only if leaving it out raises the loss, and in the way that a real one would."""
    for index in reversed(range(len(current.echoes))):
        echo = current.echoes[index]
        mirrored = Echo(-echo.delay, echo.shape[::-1], echo.repeats)
        without, backward = spread(partial(current.swapped, index), (None, mirrored))
        if without.loss - current.loss < least_evidence or not _is_real(echo, current, without, backward):
            current = without
    return current


def _plausible(echo: Echo, rate: int) -> bool:
    if echo.repeats and np.abs(np.fft.rfft(echo.shape, 4 * len(echo.shape))).max() > LOUDEST_FEEDBACK:
        return False
    return (LEAST_GAIN if echo.delay > 0 else 0.8 / LOUDEST) < gain_of(echo, rate) < LOUDEST


def _is_real(echo: Echo, current: Hypothesis, without: Hypothesis, backward: Hypothesis) -> bool:
    """`backward` has the echo before the sound, and not after it."""
    rate, evidence = current.observation.rate, without.loss - current.loss
    if not _plausible(echo, rate):
        return False
    change = without.log_variance - current.log_variance
    helped, harmed = float((change > 0.5).mean()), float((change < -0.5).mean())
    if is_short([echo], rate):
        # A held pitch is a short repeating echo too, but only while the note lasts.
        return not echo.repeats or harmed < 0.5 * helped + 0.02
    # A drum sample that comes again on the beat is as like the next beat as the last one, where an echo only follows.
    asymmetry = backward.loss - current.loss
    if asymmetry > evidence:
        return True
    # It also comes only at times, so taking it away adds it elsewhere. At a gain of 1, no echo has an asymmetry.
    return harmed < 0.5 * helped + 0.001 and (gain_of(echo, rate) > 0.85 or asymmetry > 0.2 * evidence)
