"""The alphabets of the format, and the integer tables that go with them."""

import numpy as np

TOKENS = 32
CLASSES = 80
"""A tree's sum, in eighths, picks one of these histograms."""
PRECISION = 16
"""Every histogram adds up to 2 to this power."""

# A magnitude is a token, which names a range, and raw bits for the place within it.
RAW_BITS = np.array([0] * 12 + [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15])
BASES = np.cumsum(1 << RAW_BITS) - (1 << RAW_BITS)
LARGEST = 65535
TOKEN_OF = np.repeat(np.arange(TOKENS, dtype=np.uint8), 1 << RAW_BITS)

# Trellis-coded quantisation: in an odd state a magnitude m > 0 stands for 2m - 1 steps, and in an even one for 2m.
NEXT_STATE = np.array([[0, 2], [5, 7], [1, 3], [6, 4], [2, 0], [4, 6], [3, 1], [7, 5]])

# Sizes are counted in eighths of an octave. GAINS[e] is 16 * 2^(e/8), and LOSSES[e] is 2^28 over that.
EXPONENTS = 128
GAINS = np.array([256, 279, 304, 332, 362, 395, 431, 470] * 16) << np.arange(EXPONENTS) // 8 >> 4
LOSSES = (1 << 28) // GAINS

# A mean magnitude, in sixteenths of a step, becomes the site of a leaf: the number of these that it reaches.
THRESHOLDS = (1, 2, 3, 4, 6, 8, 10, 13, 16, 20, 25, 31, 38, 47, 58, 72, 90, 112, 142, 180, 230, 300, 400, 540, 750,
              1100, 1700, 2800, 5000, 10000, 24000)  # fmt: skip
CEILING = 32767
SITE_OF = np.repeat(np.arange(32, dtype=np.uint8), np.diff([0, *THRESHOLDS, CEILING + 1]))

COEFFICIENT_LEAVES = 16
RATIO_LEAF = 6
COEFFICIENT_VARIANTS = 2
ENVELOPE_LEAVES = 12
ENVELOPE_VARIANTS = 8
OVERLAP_CHOICES = 4
"""A block's token is its scale times this, plus the number of scales by which its right overlap is shorter."""
