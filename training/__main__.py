"""python -m training bleed --speech DIR... --music DIR... -o bleed.npz"""

import argparse
import importlib
from pathlib import Path

import numpy as np

from blindsep.dsp.bands import bands_of
from blindsep.suppression import suppressor_stft
from blindsep.suppression.network import Network, read_network
from blindsep.suppression.running_frames import RunningFrames
from training.fit import fit, random_weights
from training.live import made_causal
from training.sounds import RATE, Material

# The module that makes each network's examples, and how much faint sounds count in its loss.
KINDS = {"bleed": ("tracks", 0.6), "sources": ("meetings", 0.4), "room": ("rooms", 2.0), "live": ("live", 0.6)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("--speech", type=Path, nargs="+", required=True, help="folders with a file for each voice")
    parser.add_argument("--music", type=Path, nargs="+", required=True)
    parser.add_argument("--scenes", type=int, default=1000)
    parser.add_argument("--steps", type=int, default=24000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--start", type=Path, help="weights to go on from")
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args()
    files = (
        [path for folder in folders for path in sorted(folder.iterdir())] for folders in (options.speech, options.music)
    )
    material, rng = Material(*files), np.random.default_rng(options.seed)
    module, loudness_weight = KINDS[options.kind]
    make = importlib.import_module(f"training.{module}").examples
    weights = read_network(options.start).weights if options.start else random_weights(rng)
    is_live = options.kind == "live"
    weights = made_causal(weights) if is_live else weights
    bands = bands_of(RunningFrames(1, 2 * RATE).stft if is_live else suppressor_stft(2 * RATE), 2 * RATE)
    # The canceller leans on its network, so a short first generation makes the examples of the second realistic.
    for part in [10, 1] if options.kind == "bleed" and not options.start else [1]:
        examples = [
            example for own in rng.spawn(options.scenes // part) for example in make(material, Network(weights), own)
        ]
        print(f"{len(examples)} examples", flush=True)
        weights = fit(weights, examples, options.steps // part, rng, loudness_weight, bands, is_live)
        np.savez_compressed(options.output, **{name: values.astype(np.float16) for name, values in weights.items()})


main()
