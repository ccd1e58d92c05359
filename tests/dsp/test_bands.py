"""Pooling into bands and back, against the plain products."""

import numpy as np
import pytest

from blindsep.dsp.bands import bands_of
from blindsep.suppression import suppressor_stft


@pytest.mark.parametrize("rate", [300, 8000, 16000, 44100, 96000])
@pytest.mark.parametrize("part", [0.1, 0.6, 1])
def test_bands_are_products_with_their_triangles(rate, part):
    bands, rng = bands_of(suppressor_stft(rate), rate), np.random.default_rng(0)
    bins = round(part * len(bands.averages))
    cells, levels = rng.random((2, 5, bins), np.float32), rng.random((2, 5, bands.count), np.float32)
    np.testing.assert_allclose(bands.means(cells), cells @ bands.averages[:bins], rtol=1e-5)
    np.testing.assert_allclose(bands.sums(cells), cells @ bands.triangles[:, :bins].T, rtol=1e-5)
    np.testing.assert_allclose(bands.at_bins(levels, bins), levels @ bands.triangles[:, :bins], rtol=1e-5)
