import numpy as np
import pytest

from blindsep.dsp.bands import GROUP
from blindsep.suppression import built_in_network
from blindsep.suppression.network import DILATIONS, POOLED_GROUPS, REACH


def by_loops(weights, features):
    """Residual blocks that convolve over time and then over groups of bands, with silence beyond the edges."""
    frames, groups = len(features), features.shape[1] // GROUP
    cells = [(t, g) for t in range(frames) for g in range(groups)]
    state = {
        (t, g): features[t, GROUP * g : GROUP * (g + 1)].ravel() @ weights["in"] + weights["in_bias"] for t, g in cells
    }
    for block, dilation in enumerate(DILATIONS):
        active, hidden = {cell: np.maximum(state[cell], 0) for cell in cells}, {}
        for t, g in cells:
            total = np.mean([active[t, k] for k in range(min(groups, POOLED_GROUPS))], 0) @ weights[f"overall{block}"]
            for tap, frame in enumerate([t - dilation, t, t + dilation]):
                if 0 <= frame < frames:
                    total += active[frame, g] @ weights[f"time{block}"][tap]
            hidden[t, g] = np.maximum(total + weights[f"time{block}_bias"], 0)
        for t, g in cells:
            state[t, g] += weights[f"frequency{block}_bias"]
            for tap, group in enumerate([g - 1, g, g + 1]):
                if 0 <= group < groups:
                    state[t, g] += hidden[t, group] @ weights[f"frequency{block}"][tap]
    outputs = [np.maximum(state[cell], 0) @ weights["out"] + weights["out_bias"] for cell in cells]
    return np.reshape(outputs, (frames, groups * GROUP, -1))


def features_for(network, frames, bands):
    return np.random.default_rng(0).standard_normal((frames, bands, len(network.weights["in"]) // GROUP), np.float32)


@pytest.mark.parametrize("name", ["bleed", "sources"])
@pytest.mark.parametrize(("frames", "bands"), [(20, 40), (13, 44), (1, 32)])
def test_the_network_agrees_with_plain_loops(name, frames, bands):
    network = built_in_network(name)
    features = features_for(network, frames, bands)
    np.testing.assert_allclose(network(features), by_loops(network.weights, features.astype(float)), atol=1e-3)


def test_its_reach_is_as_stated_so_that_runs_of_frames_join():
    network = built_in_network("bleed")
    features = features_for(network, 41, 40)
    changed = features + (np.arange(41) == 20)[:, None, None]
    moved = np.flatnonzero(np.abs(network(changed) - network(features)).max((1, 2)) > 1e-5)
    assert (moved[0], moved[-1]) == (20 - REACH, 20 + REACH)
