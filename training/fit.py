"""The network of `blindsep.suppression.network` in PyTorch, and its training."""

import numpy as np
import torch
from torch.nn.functional import logsigmoid, pad

from blindsep.dsp.bands import GROUP
from blindsep.suppression.network import DILATIONS, POOLED_GROUPS
from training.examples import FIRST_COARSE_BAND, STRUCTURE_STEP

WIDTH, FEATURES, OUTPUTS = 48, 10, 12
BATCH = 8
ERROR_FLOOR = 5e-5  # of a loud frame: an error 43 dB down is not worth more effort


def random_weights(rng):
    shapes = {"in": (GROUP * FEATURES, WIDTH), "out": (WIDTH, GROUP * OUTPUTS)}
    for block in range(len(DILATIONS)):
        shapes |= {f"{axis}{block}": (3, WIDTH, WIDTH) for axis in ("time", "frequency")}
    weights = {name: rng.normal(0, 0.5 / np.sqrt(np.prod(shape[:-1])), shape) for name, shape in shapes.items()}
    weights |= {f"{name}_bias": np.zeros(shape[-1]) for name, shape in shapes.items()}
    weights |= {f"overall{block}": rng.normal(0, 0.05, (WIDTH, WIDTH)) for block in range(len(DILATIONS))}
    weights["out"] *= 0.1
    return {name: values.astype(np.float32) for name, values in weights.items()}


def outputs_of(weights, features, is_causal):
    """From (example, frame, band, feature) to (example, frame, band, output)."""
    count, frames, bands, _ = features.shape
    groups = bands // GROUP
    state = features.reshape(count, frames, groups, -1) @ weights["in"] + weights["in_bias"]
    for block, step in enumerate(DILATIONS):
        active = state.relu()
        wide = pad(active, (0, 0, 0, 0, *((2 * step, 0) if is_causal else (step, step))))
        taps = [wide[:, tap * step : tap * step + frames] for tap in range(3)]
        hidden = torch.cat(taps, 3) @ weights[f"time{block}"].flatten(0, 1)
        overall = active[:, :, :POOLED_GROUPS].mean(2, keepdim=True) @ weights[f"overall{block}"]
        active = (hidden + (overall + weights[f"time{block}_bias"])).relu()
        wide = pad(active, (0, 0, 1, 1))
        change = torch.cat([wide[:, :, :groups], active, wide[:, :, 2:]], 3) @ weights[f"frequency{block}"].flatten(
            0, 1
        )
        state = state + change + weights[f"frequency{block}_bias"]
    return (state.relu() @ weights["out"] + weights["out_bias"]).reshape(count, frames, bands, -1)


def losses_of(weights, triangles, is_causal, features, structures, targets):
    """(example, share): the log of the squared error, and of an error in loudness, which weighs faint sounds too."""
    bands, bins = features.shape[2], structures.shape[3]
    outputs = outputs_of(weights, features, is_causal).unflatten(3, (2, -1)).permute(0, 3, 4, 1, 2)
    fine = outputs.contiguous() @ triangles[:bands, :bins]
    offsets, slopes = fine.split([1, OUTPUTS // 2 - 1], 2)
    fine = offsets[:, :, 0] + (slopes * (STRUCTURE_STEP * structures[:, None])).sum(2)
    logs = logsigmoid(torch.cat([fine, outputs[:, :, 0, :, FIRST_COARSE_BAND:]], 3))
    powers, shares = targets[:, :1], targets[:, 1:]
    widths = torch.cat([torch.ones(bins), triangles[FIRST_COARSE_BAND:bands, bins:].sum(1).clamp(1e-3, 200)])
    squared = (powers.exp() * (logs.exp() - shares) ** 2).sum(3).mean(2)
    loudness = (0.3 * powers).exp() * widths**0.5 * ((0.4 * logs).exp() - shares.clamp(1e-4, 1) ** 0.4) ** 2
    return (squared + ERROR_FLOOR).log(), (loudness.sum(3).mean(2) + 0.02).log()


def fit(initial, examples, steps, rng, loudness_weight, bands, is_causal):
    """`bands` are those of the widest example."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    weights = {name: torch.tensor(values, requires_grad=True) for name, values in initial.items()}
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, steps, pct_start=0.05, final_div_factor=30)
    by_width, recent, triangles = {}, [], torch.tensor(bands.triangles)
    for example in examples:
        by_width.setdefault(example[0].shape, []).append(example)
    for step in range(1, steps + 1):
        alike = by_width[examples[rng.integers(len(examples))][0].shape]
        batch = zip(*(alike[index] for index in rng.integers(len(alike), size=BATCH)), strict=True)
        squared, loudness = losses_of(
            weights, triangles, is_causal, *(torch.from_numpy(np.stack(part)).float() for part in batch)
        )
        optimiser.zero_grad()
        ((squared + loudness_weight * loudness) * torch.tensor([0.5, 1])).mean().backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1)
        optimiser.step()
        schedule.step()
        recent.append(squared.mean(0).detach().numpy())
        if step % 1000 == 0:
            print(f"step {step}: errors of {(np.mean(recent[-1000:], 0) * 10 / np.log(10)).round(2)} dB", flush=True)
    return {name: values.detach().numpy() for name, values in weights.items()}
