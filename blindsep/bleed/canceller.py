"""Cancels the leaks between tracks, and suppresses what is left of them.

    track_i = own_i + Σ_j leak_ij(own_j)

Each round takes the tracks in turn. It predicts a track's leaks from the present estimate of the others' own sounds,
subtracts them, and estimates its own sound anew. What is subtracted is silent while its source is, so a voice that is
alone is not touched.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from blindsep.bleed.distortion import likeliest_distortion
from blindsep.bleed.leak_filter import FRAMES_PER_TAP, Prediction, predict_leak, reached_frames, retimed
from blindsep.bleed.leaks import Leak, Leaks, Thresholds, delayed, find_leaks, ownership
from blindsep.bleed.track import Track
from blindsep.dsp.arrays import TINY, Complex, Mask, Real, quantile, unit_scale
from blindsep.dsp.bands import VOICE
from blindsep.dsp.parallel import slices, spread
from blindsep.dsp.smoothing import moving_max, moving_mean
from blindsep.suppression.leftover import bases_of
from blindsep.suppression.network import Network, built_in_network
from blindsep.suppression.noise import Noise, estimate_noise, vetted
from blindsep.suppression.suppressor import FINE_BINS, VOICE_ALONE, Observer, Residual, each_share, mean_power, suppress

CANCELLED_BINS = 2 * FINE_BINS  # to 8 kHz. Above, a sway of 5 mm turns the phase, and only the suppressor helps
SOUNDING = 1e-4  # of a track's loud frames. Quieter ones leak nothing that a filter should look for
LEADING = 0.15  # of a frame. By levels alone, a track whose talker is silent can seem to own nearly this much
GROUPS = 3  # many tracks are taken in so many groups, side by side in each. All at once would lose 0.3 dB
LEAST_JUMP, JUMP_FRAMES = 0.02, 9  # in frames: more than any drift makes, and those that a jump upsets
UNTRUSTED = 0.1  # the part of a cell that counts as the track's own at first, whoever seems to own it


@dataclass(frozen=True, eq=False)
class Cancellation:
    samples: Real
    """(channel, sample). A track that holds no leak is as it was."""
    leaks: Leaks
    errors: Real
    """For each channel, the expected energy of what is still wrong."""
    movement: float
    """The mean square of how far the leaks strayed from fixed filters, as a part of themselves."""


@dataclass(frozen=True, eq=False)
class _Estimate:
    """What is known of one track so far."""

    own: Complex
    """(channel, frame, bin): its own sound, in the bins that are cancelled"""
    levels: Real
    """(frame, band): the power of that, in all bands"""
    sounding: Mask
    """The frames in which there is enough of it to leak."""
    variance: Real
    """(frame, bin): the power that no filter should explain"""
    noise: Noise
    presence: Real | None = None
    predictions: Mapping[int, Prediction] = field(default_factory=dict)


def cancel_bleed(
    samples: Real,
    rate: int,
    tracks: Sequence[Sequence[int]] | None = None,
    *,
    rounds: int = 2,
    taps: int = 9,
    limit_db: float | None = None,
    denoise: bool = False,
    thresholds: Thresholds | None = None,
    leaks: Leaks | None = None,
    network: Network | None = None,
    observe: Observer | None = None,
) -> Cancellation:
    """Learns from these samples alone, which should last from ten seconds to about a minute.

    Args:
        samples: (channel, sample).
        rate: in Hz.
        tracks: the channels of each track. By default, each channel is one.
        rounds: a third gains about 1 dB.
        taps: the length of the filters, in frames of 24 ms.
        limit_db: how far the suppressor may turn a cell down. 0 gives the linear filter alone.
        denoise: whether steady noise goes too, from every track.
        thresholds: for `find_leaks`, from the rest of the recording.
        leaks: what `leaks_between` found in the same samples, if that is at hand.
        network: the suppressor's, by default the built-in one.
        observe: is shown each track's number and residual in each round, as training needs.
    """
    groups, heard, scale = _as_tracks(samples, rate, tracks)
    network, leaks = network or built_in_network("bleed"), find_leaks(heard, thresholds) if leaks is None else leaks
    targets = range(len(heard)) if denoise else sorted({target for _, target in leaks})
    if not targets:
        return Cancellation(samples.copy(), leaks, np.zeros(len(samples)), 0)
    estimates = spread(lambda k: _first_estimate(heard[k], ownership(heard, leaks, k)), range(len(heard)))

    def cancel(index: int, bins: int, is_last: bool) -> tuple[Residual, dict[int, Prediction]]:
        into = {source: leak for (source, target), leak in leaks.items() if target == index}
        residual, predictions = _cancel(heard[index], estimates[index], into, estimates, taps, bins, is_last)
        if observe:
            observe(index, residual, slice(None))
        if denoise and is_last:
            residual = replace(residual, noise=vetted(residual.noise, residual.powers, residual.levels, residual.bands))
        return replace(residual, active=residual.unexplained()), predictions

    def improve(index: int, bins: int) -> _Estimate:
        return _next_estimate(heard[index], *cancel(index, bins, False), network)

    def finish(index: int) -> list[float]:
        residual, predictions = cancel(index, CANCELLED_BINS, True)
        errors[groups[index]] = suppress(residual, network, limit_db=limit_db, denoise=denoise) / scale**2
        cleaned[groups[index]] = heard[index].stft.from_frames(residual.spectra, samples.shape[1], 1 / scale)
        return [prediction.movement() for prediction in predictions.values()]

    for done in range(rounds - 1):
        bins = CANCELLED_BINS if done else FINE_BINS  # the first round is only a start
        for part in slices(len(targets), max(1, round(len(targets) / GROUPS))):
            for index, better in zip(targets[part], spread(partial(improve, bins=bins), targets[part]), strict=True):
                estimates[index] = better
    cleaned, errors = samples.copy(), np.zeros(len(samples))
    movements = [movement for each in spread(finish, targets) for movement in each]
    return Cancellation(cleaned, leaks, errors, float(np.mean(movements or 0)))


def leaks_between(samples: Real, rate: int, tracks: Sequence[Sequence[int]] | None = None) -> Leaks:
    """The first step of `cancel_bleed` alone."""
    return find_leaks(_as_tracks(samples, rate, tracks)[1])


def _as_tracks(
    samples: Real, rate: int, tracks: Sequence[Sequence[int]] | None
) -> tuple[list[list[int]], list[Track], float]:
    """The channels of each, the tracks, and the gain that has brought them near unit level."""
    groups = [list(group) for group in tracks or [[channel] for channel in range(len(samples))]]
    scale = unit_scale(samples[:, ::61])
    heard = spread(lambda group: Track.of(samples[group], rate, scale), groups)
    return groups, heard, scale


def _first_estimate(track: Track, owned: Real) -> _Estimate:
    low = track.spectra[..., :CANCELLED_BINS]
    shares = track.bands.at_bins(owned, low.shape[2])
    variance = moving_mean(mean_power(low), 3, 0) * (shares * (1 - UNTRUSTED) + UNTRUSTED)
    variance += track.noise.spectrum[: low.shape[2]]
    levels = track.levels * owned**2
    sounding = _sounding(track, levels) & (levels.sum(1) > LEADING * track.levels.sum(1))
    return _Estimate(low * shares, levels, sounding, variance, track.noise)


def _sounding(track: Track, own_levels: Real) -> Mask:
    sounding: Mask = own_levels.sum(1) > SOUNDING * quantile(track.levels.sum(1), 0.98)
    return sounding


def _cancel(
    track: Track,
    estimate: _Estimate,
    leaks: Mapping[int, Leak],
    sources: Sequence[_Estimate],
    taps: int,
    bins: int,
    is_last: bool,
) -> tuple[Residual, dict[int, Prediction]]:
    """Fits each leak in turn, to what the others leave. Only the last round takes in the treble, and works in place."""
    spectra = track.spectra if is_last else track.spectra[..., :CANCELLED_BINS].copy()
    bands, low = track.bands.under(spectra.shape[2]), spectra[..., : min(bins, estimate.variance.shape[1])]
    removed, predictions, bases, patterns = low.copy(), dict(estimate.predictions), [], []
    misplaced: Real | float = 0.0
    frames_per_tap = FRAMES_PER_TAP if is_last else FRAMES_PER_TAP // 2  # the earlier rounds lose 0.05 dB by it
    for earlier in predictions.values():
        low[:, earlier.frames, : earlier.spectra.shape[2]] -= earlier.spectra
    for source, leak in leaks.items():
        delays, own = leak.delays_s / track.hop_s, sources[source].own[..., : low.shape[2]]
        levels = delayed(sources[source].levels, delays)[:, : bands.count] * leak.is_heard[:, None]
        frames = np.flatnonzero(reached_frames(delayed(sources[source].sounding, delays), taps) & leak.is_heard)
        if before := predictions.pop(source, None):
            unexplained = None if leak.is_near else low[0, frames]
            low[:, before.frames, : before.spectra.shape[2]] += before.spectra
        if not len(frames):
            continue
        played, weights = retimed(own, delays, frames), 1 / estimate.variance[frames, : low.shape[2]]
        patterns.append((frames, mean_power(played[..., :FINE_BINS])))
        gains = None
        if before:
            if unexplained is not None:
                bent = likeliest_distortion(played.mean(0), unexplained, weights, track.rate / track.stft.size)
                played = np.concatenate([played, bent[None]])
            gains = before.gains[:, np.searchsorted(before.frames, frames).clip(max=len(before.frames) - 1)]
        rest = low[:, frames]
        leak_and_gains = predict_leak(played, rest, weights, bands, taps, gains, frames_per_tap=frames_per_tap)
        predictions[source] = found = Prediction(frames, *leak_and_gains)
        low[:, frames] = rest - found.spectra
        predicted = np.zeros_like(levels)
        predicted[frames] = bands.means(mean_power(found.spectra))
        bases.append(bases_of(levels, predicted))
        misplaced = misplaced + _around_jumps(predicted, delays)
    removed -= low
    residual = Residual.predicted(spectra, removed, estimate.noise, bands, bases, patterns, estimate.presence)
    return replace(residual, leftover=residual.leftover + misplaced), predictions


def _around_jumps(predicted: Real, delays: Real) -> Real | float:
    """Where the delay jumps, the filter is wrong for a moment, and leaves as much as the whole leak."""
    jumps = np.abs(np.diff(delays, prepend=delays[0])) > LEAST_JUMP
    return moving_max(predicted, 5, 0) * moving_max(jumps, JUMP_FRAMES)[:, None] if jumps.any() else 0.0


def _next_estimate(
    track: Track, residual: Residual, predictions: Mapping[int, Prediction], network: Network
) -> _Estimate:
    bands, leftover = residual.bands, residual.leftover
    own, variance, levels = np.empty_like(residual.spectra), np.empty_like(residual.powers), track.levels.copy()
    for frames, shares in each_share(residual, network, VOICE_ALONE):
        np.multiply(residual.spectra[:, frames], shares, out=own[:, frames])
        voice = residual.powers[frames] * shares
        variance[frames] = voice + bands.at_bins(leftover[frames]) + residual.noise.spectrum
        levels[frames, : bands.count] = bands.means(voice * shares) + TINY
    low, top = levels[:, : bands.count], slice(bands.count - 2, bands.count - 1)
    levels[:, bands.count :] *= (levels[:, top] / track.levels[:, top]).clip(max=1)  # the treble follows the band below
    presence = moving_mean(low / (low + leftover + residual.floor), 3, 0)
    presence = moving_max(moving_max(presence, 3, 0), 3)
    presence = np.maximum(presence, 0.95 * (2 * presence[:, VOICE].mean(1, keepdims=True)).clip(max=1))
    presence = np.pad(presence, [(0, 0), (0, track.bands.count - bands.count)], "edge")
    # Where the others never pause, the tone shows only once they are cancelled.
    spectrum, seen = track.noise.spectrum.copy(), estimate_noise(residual.powers, residual.levels, bands)
    is_lower = np.log(seen.spectrum / spectrum[: len(seen.spectrum)]).mean() <= 0
    spectrum[: len(seen.spectrum)] = seen.spectrum
    noise = replace(seen, spectrum=spectrum) if is_lower else track.noise
    return _Estimate(own, levels, _sounding(track, levels), variance, noise, presence, predictions)
