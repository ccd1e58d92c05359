"""The two trees whose parents span time."""

from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.metrics import mutual_info_score

from blindsep.ace import SILENT, Lattice, fit_residual_tree, fit_temporal_tree

SHAPE = (8, (0, 4)), (4, (0, 4)), (2, (0, 2, 4)), (1, (0, 2, 4))


def drifting(frames, seed):
    """Neighbouring frames and dimensions are alike, as in a spectrogram."""
    return lfilter([0.3], [1, -0.95], np.random.default_rng(seed).standard_normal((frames, 4)).cumsum(1), axis=0)


@cache
def tree():
    return fit_residual_tree([drifting(800, seed) for seed in range(6)], SHAPE, Lattice((4, 4)), leak=0.4)


def error(events, sequence):
    return np.mean((tree().decode(events) - sequence) ** 2)


def test_decoding_adds_up_the_terms_of_the_nodes_that_fire():
    events, expected = tree().encode(drifting(32, 9), 0.1), np.zeros((48, 4))
    assert any((fired == SILENT).any() for fired in events)
    for layer, fired in zip(tree().layers, events, strict=True):
        for place, cluster in np.argwhere(fired != SILENT):
            own, first = slice(*layer.edges[cluster : cluster + 2]), 8 + place * layer.span - layer.span // 2
            expected[first:][: layer.codebook.shape[1], own] += layer.codebook[fired[place, cluster], :, own]
    np.testing.assert_allclose(tree().decode(events), expected[8:-8], atol=1e-5)


def test_each_layer_and_each_sweep_brings_the_sequence_closer():
    sequence = drifting(800, 9)
    greedy = tree().encode(sequence, sweeps=1)
    errors = [error(greedy[:depth], sequence) for depth in (1, 2, 3, 4)] + [error(tree().encode(sequence), sequence)]
    assert all(np.diff(errors) < 0) and errors[-1] < 0.03 * sequence.var()


def test_a_higher_price_fires_fewer_nodes():
    counts = [
        sum((fired != SILENT).sum() for fired in tree().encode(drifting(80, 9), price)) for price in (0, 0.05, 1e4)
    ]
    assert counts[0] == 10 + 20 + 80 + 160 and counts[0] > counts[1] > counts[2] == 0


def test_neighbours_on_a_lattice_decode_alike():
    """Two sites at random differ by twice the variance."""
    for layer in tree().layers:
        steps = np.diff(layer.codebook.reshape(4, 4, -1), axis=0)
        assert np.mean(steps**2) < 0.6 * 2 * layer.codebook.var(0).mean()


def played(*channels):
    """(frame, sensor, dimension): each letter is a direction of its own, with a little noise."""
    levels = np.eye(6)[[[".abcxy".index(letter) for letter in channel] for channel in channels]].swapaxes(0, 1)
    return levels + 0.02 * np.random.default_rng(0).standard_normal(levels.shape)


def test_a_parents_term_averages_to_the_mutual_information_of_its_children():
    states = np.cumsum(np.random.default_rng(0).random(20000) < 0.1) % 2
    model = fit_temporal_tree([frames := states[:, None, None] * 1.0], Lattice((2,)), 1, leak=0)
    terms = model.expansion(model.leaves(frames))
    assert np.nanmean(terms) == pytest.approx(mutual_info_score(states[:-1], states[1:]), rel=0.01)


def test_only_a_parent_that_spans_the_gap_notices_two_sounds_swapped():
    model = fit_temporal_tree([played("a...b...c..." * 200)], Lattice((6, 6)), 3)
    right, wrong = (
        np.nanmin(model.expansion(model.leaves(played(tune * 3))), axis=0) for tune in ("a...b...c...", "a...c...b...")
    )
    assert right.min() > -1.5 and wrong[0] > -1.5 and wrong[2] < min(-0.5, right[2] - 2)


def test_the_parent_that_fuses_notices_sensors_out_of_step():
    model = fit_temporal_tree([played("aabb" * 200, "xxyy" * 200)], Lattice((2, 2)), 1)
    together, apart = (model.expansion(model.leaves(played("aabb" * 5, other * 5)))[:, 0] for other in ("xxyy", "yyxx"))
    assert together.min() > 0.5 and apart.max() < -3


def test_no_parent_reaches_over_a_gap():
    model = fit_temporal_tree([played("ab" * 100)], Lattice((2,)), 2)
    leaves = model.leaves(played("ab" * 10))
    leaves[10] = -1
    assert [np.flatnonzero(np.isnan(terms)).tolist() for terms in model.expansion(leaves).T] == [
        [0, 10, 11],
        [0, 1, 9, 10, 11, 12, 19],
    ]
