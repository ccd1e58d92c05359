"""Finds the echoes in one continuous stretch of one channel: the cepstrum proposes, and the likelihood decides."""

from collections.abc import Iterator, Sequence

import numpy as np

from blindsep.dereverb.cepstrum import PITCH_S, SHORTEST_S, Cepstrum, Peak
from blindsep.dereverb.echo_likelihood import BRIEF, GATED, SHARP, Stretch, Trial, is_short, search_view
from blindsep.dereverb.echo_shapes import SHAPE_S, finer, gain_of, reshaped, smeared
from blindsep.dsp.arrays import Real
from blindsep.models.echoes import Echo

MOST_FOUND = 10
MOST_REFUSED = 3
LEAST_GAIN = 0.05
LEAST_EVIDENCE = 0.002  # in the mean log variance, like every loss
NOISE_BIAS = 1.02
LOUDEST = 3.0
LOUDEST_FEEDBACK = 0.92  # what never dies away is a loop or a steady tone


def find_echoes(samples: Real, rate: int, longest: int, known: Sequence[Echo] = ()) -> list[Echo]:
    """Echoes of up to `longest` samples. Those `known` from elsewhere are a start, and are tested like the rest."""
    if not known and not any(peak.convincing for peak in Cepstrum(samples, rate, longest).peaks(4)):
        return []
    trial = Trial(Stretch(samples, rate, search_view(known, rate)), known)
    if known:
        trial = _pruned(reshaped(trial.refined(8)))
    for _ in range(3):
        count = len(trial.echoes)
        grown = _grown(trial, longest)
        if len(grown.echoes) == count:
            break
        trial = _pruned(reshaped(smeared(_rekinded(grown).refined(8))))
        if len(trial.echoes) <= count:
            break
    return _from_first_arrival([echo for echo in _polished(samples, rate, trial.echoes) if _plausible(echo, rate)])


def at_full_rate(samples: Real, rate: int, echoes: Sequence[Echo], factor: int) -> list[Echo]:
    """Echoes that were found at `rate / factor`, fitted again with the treble, in which they may differ."""
    echoes = [finer(echo, factor) for echo in echoes]
    if any(gain_of(echo, rate) > 1 for echo in echoes):  # a fit counts delays from the loudest arrival
        return echoes
    fitted: Sequence[Echo] = reshaped(Trial(Stretch(samples, rate, search_view(echoes, rate)), echoes)).echoes
    if any(len(echo.shape) > 1 for echo in fitted):
        fitted = _polished(samples, rate, fitted)
    return list(fitted)


def _polished(samples: Real, rate: int, echoes: Sequence[Echo]) -> Sequence[Echo]:
    """The sharp fit, unless the other shows that noise has drawn its gains down."""
    if not echoes:
        return echoes
    # The transforms are circular: the inverse must ring out between the stretch's end and its start.
    feedback = min(0.9, 0.01 + sum(gain_of(echo, rate) for echo in echoes if not echo.repeats))
    ringing = min(2 * len(samples), round(-5 / np.log(feedback) * max(abs(echo.delay) for echo in echoes)))
    sharp = Trial(Stretch(samples, rate, SHARP, ringing), echoes).refined(12, 1e-6).echoes
    if any(len(echo.shape) > 1 for echo in echoes):  # free taps would run wild in the bands that the gate shuts
        return sharp
    safe = Trial(Stretch(samples, rate, GATED, ringing), echoes).refined(12, 1e-6).echoes
    sharp_gain, safe_gain = (sum(gain_of(echo, rate) for echo in fit) for fit in (sharp, safe))
    return safe if safe_gain > NOISE_BIAS * sharp_gain else sharp


def _from_first_arrival(echoes: Sequence[Echo]) -> list[Echo]:
    """The search counts delays from the loudest arrival, which may itself be an echo."""
    first = min(echoes, key=lambda echo: echo.delay, default=None)
    if first is not None and first.delay < 0:
        others = [Echo(0.0, np.ones(1)), *(echo for echo in echoes if echo is not first)]
        echoes = [e if e.repeats else Echo(e.delay - first.delay, e.shape / first.shape[0]) for e in others]
    return sorted(echoes, key=lambda echo: echo.delay)


def _grown(trial: Trial, longest: int) -> Trial:
    """Adds echoes one by one, unrefined: a gain that is refined while other echoes remain goes astray."""
    rate, refused = trial.stretch.rate, list[float]()
    cepstrum, peaks = None, list[Peak]()
    while len(trial.echoes) < MOST_FOUND and len(refused) < MOST_REFUSED:
        if cepstrum is None:
            cepstrum = Cepstrum(trial.dry, rate, longest)
            peaks = [peak for peak in cepstrum.peaks(8) if peak.convincing or trial.echoes]
        near = 0.8 * SHORTEST_S * rate
        taken = [(abs(echo.delay), max(near, len(echo.shape) / 2)) for echo in trial.echoes]
        taken += [(delay, near) for delay in refused]
        peak = next((p for p in peaks if all(abs(p.delay - delay) > reach for delay, reach in taken)), None)
        if peak is None:
            break
        readings = list(_readings(peak, cepstrum))
        plainest, base = readings[0][0], trial
        if is_short([plainest], rate) and not is_short(trial.echoes, rate):
            base = Trial(Stretch(trial.stretch.samples, rate, BRIEF), trial.echoes)
        tried = ((Trial(base.stretch, [*base.echoes, echo]), handicap) for echo, handicap in readings)
        best = min(tried, key=lambda pair: pair[0].loss + pair[1])[0]
        # Undoing one of several echoes, or a loud one at a rough gain, can make things worse at first.
        if best.loss < base.loss or (peak.prominence > 30 and len(peaks) > 1):
            trial, cepstrum = best, None
        else:
            refused.append(peak.delay)
    return trial


def _readings(peak: Peak, cepstrum: Cepstrum) -> Iterator[tuple[Echo, float]]:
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


def _rekinded(trial: Trial) -> Trial:
    """Whether an echo repeats, or is the louder, shows best once the others are undone."""
    for index, echo in enumerate(trial.echoes if len(trial.echoes) > 1 else ()):
        readings = [echo._replace(repeats=not echo.repeats)] if echo.delay > 0 else []
        if len(echo.shape) == 1 and not echo.repeats and (echo.delay < 0 or abs(echo.shape[0]) > 0.8 / LOUDEST):
            readings.append(echo._replace(delay=-echo.delay))
        for reading in readings:
            other = trial.swapped(index, reading)
            trial = other if other.loss < trial.loss else trial
    # A single echo that was taken for a repeating one has drawn in others, to cancel its repeats of each.
    for echo in (echo for echo in trial.echoes if echo.repeats):
        sums = echo.peak + np.array([other.peak for other in trial.echoes])
        rest = [other for other in trial.echoes if other.delay != echo.delay and np.abs(sums - other.peak).min() > 2]
        if len(rest) + 1 < len(trial.echoes):
            other = Trial(trial.stretch, [*rest, echo._replace(repeats=False)]).refined(5)
            trial = other if other.loss < trial.loss else trial
    return trial


def _pruned(trial: Trial) -> Trial:
    """Keeps an echo only if leaving it out raises the loss, and in the way that a real one would."""
    for index in reversed(range(len(trial.echoes))):
        without = trial.swapped(index)
        if not _is_real(trial, index, without):
            trial = without
    return trial


def _plausible(echo: Echo, rate: int) -> bool:
    if echo.repeats and np.abs(np.fft.rfft(echo.shape, 4 * len(echo.shape))).max() > LOUDEST_FEEDBACK:
        return False
    return (LEAST_GAIN if echo.delay > 0 else 0.8 / LOUDEST) < gain_of(echo, rate) < LOUDEST


def _is_real(trial: Trial, index: int, without: Trial) -> bool:
    echo, rate, evidence = trial.echoes[index], trial.stretch.rate, without.loss - trial.loss
    if evidence < LEAST_EVIDENCE or not _plausible(echo, rate):
        return False
    change = without.log_variance - trial.log_variance
    helped, harmed = float((change > 0.5).mean()), float((change < -0.5).mean())
    if is_short([echo], rate):
        # A held pitch is a short repeating echo too, but only while the note lasts.
        return not echo.repeats or harmed < 0.5 * helped + 0.02
    # A drum sample that comes again on the beat is as like the next beat as the last one, where an echo only follows.
    asymmetry = trial.swapped(index, Echo(-echo.delay, echo.shape[::-1], echo.repeats)).loss - trial.loss
    if asymmetry > evidence:
        return True
    # It also comes only at times, so taking it away adds it elsewhere. At a gain of 1, no echo has an asymmetry.
    return harmed < 0.5 * helped + 0.001 and (gain_of(echo, rate) > 0.85 or asymmetry > 0.2 * evidence)
