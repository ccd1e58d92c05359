import numpy as np
import pytest

from blindsep.pipeline.separation.quality import assess
from tests.signals import RATE, voices


def test_the_quality_figure_follows_the_leak():
    sources = voices(2)
    heard = np.tile(sources.sum(0), (2, 1))
    figures = []
    for leak in (0.5, 0.1, 0.03):
        first, _ = assess(np.array([[1 - leak, leak], [leak, 1 - leak]]) @ sources, heard, RATE)
        figures.append(first.gain_db)
        assert first.is_poor == (leak == 0.5)
    assert figures[0] == 0 and 0 < figures[1] < 20 and figures[2] - figures[1] == pytest.approx(10.5, abs=2)
