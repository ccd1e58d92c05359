from itertools import permutations

import numpy as np
import pytest

from blindsep.bss.permutation_alignment import align_permutations, best_orders


@pytest.mark.parametrize("sources", [2, 3, 5])
@pytest.mark.parametrize("run", [1, 130])
def test_scrambled_bands_and_blocks_of_bands_are_put_in_one_order(sources, run):
    rng = np.random.default_rng(sources)
    powers = np.exp(1.5 * rng.standard_normal((sources, 200))) * rng.exponential(size=(520, sources, 200))
    scramble = rng.permuted(np.tile(np.arange(sources), (520 // run, 1)), axis=1).repeat(run, 0)
    order = align_permutations(np.take_along_axis(powers, scramble[..., None], 1).astype(np.float32), 8.0)
    assert len(np.unique(np.take_along_axis(scramble, order, 1), axis=0)) == 1


def test_a_clear_order_is_found_from_any_start():
    orders = np.array(list(permutations(range(4))))
    match = np.eye(4)[orders] + 0.3 * np.random.default_rng(0).random((24, 4, 4))
    np.testing.assert_array_equal(best_orders(match), orders)
