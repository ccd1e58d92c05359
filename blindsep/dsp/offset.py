"""Which DC offsets matter."""

import numpy as np

from blindsep.dsp.arrays import Real, quantile
from blindsep.dsp.excerpt import Excerpt

NOTABLE_OFFSET = 0.03  # beside its channel's level. A smaller one may be chance
BLOCK_S = 0.5  # long enough for a voice's own mean to vanish


def notable_offsets(means: Real, levels: Real) -> Real:
    """Each channel's mean, or 0 where that is small beside its standard deviation."""
    return np.where(np.abs(means) > NOTABLE_OFFSET * levels, means, 0)


def steady_means(excerpt: Excerpt) -> Real:
    """As much of each mean as is nearly always there. One that comes and goes with a source is that source's."""
    blocks = np.array_split(excerpt.samples, max(1, int(excerpt.seconds / BLOCK_S)), axis=1)
    means = np.array([block.mean(1) for block in blocks]) * excerpt.levels + excerpt.means
    steady: Real = np.clip(0, quantile(means, 0.1), -quantile(-means, 0.1))
    return steady
