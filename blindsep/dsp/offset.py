"""Which DC offsets matter."""

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.excerpt import NOTABLE_OFFSET


def notable_offsets(means: Real, levels: Real) -> Real:
    """Each channel's mean, or 0 where that is small beside its standard deviation."""
    return np.where(np.abs(means) > NOTABLE_OFFSET * levels, means, 0)
