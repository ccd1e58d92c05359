import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.signal import ShortTimeFFT

from blindsep.dsp.arrays import fast_length
from blindsep.dsp.assignment import best_assignment
from blindsep.dsp.excerpt import Excerpt, choose_stretches
from blindsep.dsp.signal import Samples
from blindsep.dsp.stft import Stft

NOISE = Samples(np.random.default_rng(0).standard_normal((2, 3000)).astype(np.float32), 8000)


@given(st.sampled_from([(64, 32), (64, 16), (90, 30), (256, 32)]), st.integers(-200, 3100), st.integers(1, 900))
def test_any_stretch_survives_the_stft(shape, start, count):
    stft, stop = Stft(*shape), start + count
    rebuilt = stft.synthesise(stft.analyse(NOISE, stft.frames_over(start, stop)), start, stop)
    np.testing.assert_allclose(rebuilt, NOISE.read(start, stop), atol=1e-5)


def test_the_stft_agrees_with_scipy():
    stft = Stft(64, 16)
    theirs = ShortTimeFFT(stft.window, 16, 1, phase_shift=None).stft(NOISE.samples).transpose(1, 0, 2)
    np.testing.assert_allclose(stft.analyse(NOISE) * 8, theirs, atol=1e-4)


@given(st.integers(1, 10**7))
def test_fast_lengths_are_even_smooth_and_close(least):
    size = fast_length(least)
    assert size % 2 == 0 and least <= size <= 1.25 * least + 2 and 30**24 % size == 0


@pytest.mark.parametrize("seed", range(40))
def test_the_assignment_is_as_good_as_scipys(seed):
    rng = np.random.default_rng(seed)
    merits = rng.standard_normal(rng.integers(1, 12, 2)).round(seed % 3)
    rows, columns = best_assignment(merits)
    assert len(set(rows)) == len(set(columns)) == min(merits.shape) and list(rows) == sorted(rows)
    assert merits[rows, columns].sum() == pytest.approx(merits[linear_sum_assignment(merits, maximize=True)].sum())


def test_an_excerpt_finds_a_guest_who_speaks_once_and_skips_silence():
    rate, rng = 1000, np.random.default_rng(0)
    host, guest = rng.standard_normal((2, 3600 * rate))
    guest[: 2000 * rate] = guest[2030 * rate :] = host[: 600 * rate] = host[2000 * rate : 2030 * rate] = 0
    stretches = choose_stretches(Samples(np.array([host + 0.2 * guest, guest + 0.2 * host]), rate), 40, 2)
    taken = np.concatenate([np.arange(*stretch) for stretch in stretches])
    assert len(taken) == 40 * rate and taken.min() >= 600 * rate
    assert np.mean(guest[taken] != 0) > 0.25 and np.mean(host[taken] != 0) > 0.25


@given(st.floats(0.005, 1), st.sampled_from([8000, 11025, 44100, 192000]), st.integers(2, 4))
def test_a_window_lasts_about_as_long_as_was_asked(seconds, rate, overlap):
    stft = Stft.lasting(seconds, rate, overlap)
    assert stft.overlap == overlap and seconds * rate - overlap <= stft.size <= 1.25 * seconds * rate + 3 * overlap


def test_an_excerpt_is_standardised_and_knows_what_it_took_away():
    samples = np.vstack([NOISE.samples * [[1e-9], [3e-9]] + [[0], [1e-8]], np.full((1, 3000), 0.3)])
    excerpt = Excerpt.of(Samples(samples, 8000), 1, 1)
    np.testing.assert_allclose(excerpt.samples.std(1), [1, 1, 0], atol=1e-6)
    np.testing.assert_allclose(excerpt.samples * excerpt.levels[:, None] + excerpt.means[:, None], samples, atol=1e-14)
