"""Trellis-coded quantisation: the path of least squared error plus price times bits, by the Viterbi algorithm."""

import numpy as np

from blindsep.codec.jit import inlined, kernel
from blindsep.codec.symbols import LARGEST, NEXT_STATE, TOKEN_OF
from blindsep.dsp.arrays import Integers, Real

STATES = len(NEXT_STATE)
WAYS_IN = np.array([np.argwhere(state == NEXT_STATE) for state in range(STATES)])
"""(state, 2, 2): the state and parity of the two branches that lead to each."""
u64, f32 = np.uint64, np.float32


@inlined
def _branch(size: float, odd: int, parity: int, prices: Real) -> tuple[float, int]:
    """The cost and magnitude of the best choice with this parity."""
    magnitude = min(int((size + f32(odd)) * f32(0.5)), LARGEST - 1)
    magnitude += (magnitude ^ parity) & 1
    error = size - f32(max(2 * magnitude - odd, 0))
    cost = error * error + prices[TOKEN_OF[u64(magnitude)]]
    as_zero = size * size + prices[0]
    if parity == 0 and as_zero < cost:
        return as_zero, 0
    return cost, magnitude


@kernel
def quantise(
    scaled: Real,
    classes: Integers,
    live: Integers,
    starts: Integers,
    prices: Real,
    values: Integers,
    paths: Integers,
    costs: Real,
) -> None:
    """Fills `values` for one channel of `scaled` coefficients, in steps. `prices` is (class, odd, token).

    Each block starts in state 0, and passes over coefficients that are not `live`. `paths` has room for a block, and
    `costs` for 2 STATES + 4 numbers.
    """
    for block in range(len(starts) - 1):
        first, stop = starts[block], starts[block + 1]
        for state in range(STATES):
            costs[state] = f32(1e30) if state else f32(0)
        for at in range(first, stop):
            if not live[u64(at)]:
                continue
            size, own = abs(scaled[u64(at)]), prices[classes[u64(at)]]
            for kind in range(4):
                costs[2 * STATES + kind] = _branch(size, kind >> 1, kind & 1, own[kind >> 1])[0]
            path = 0
            for state in range(STATES):
                one, another = WAYS_IN[state, 0, 0], WAYS_IN[state, 1, 0]
                by_one = costs[one] + costs[2 * STATES + 2 * (one & 1) + WAYS_IN[state, 0, 1]]
                by_another = costs[another] + costs[2 * STATES + 2 * (another & 1) + WAYS_IN[state, 1, 1]]
                costs[STATES + state] = min(by_one, by_another)
                path |= (by_another < by_one) << state
            for state in range(STATES):
                costs[state] = costs[STATES + state]
            paths[u64(at - first)] = path
        best = 0
        for state in range(STATES):
            best = state if costs[state] < costs[best] else best
        for at in range(stop - 1, first - 1, -1):
            value = 0
            if live[u64(at)]:
                way = u64(paths[u64(at - first)] >> best & 1)
                best, parity = WAYS_IN[u64(best), way, 0], WAYS_IN[u64(best), way, 1]
                magnitude = _branch(abs(scaled[u64(at)]), best & 1, parity, prices[classes[u64(at)], best & 1])[1]
                value = max(2 * magnitude - (best & 1), 0)
            values[u64(at)] = -value if scaled[u64(at)] < 0 else value
