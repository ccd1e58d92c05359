"""The learning rule of Bell and Sejnowski (1995) for N inputs and N outputs, in Amari's natural-gradient form."""

from dataclasses import dataclass

import numpy as np

from blindsep.bss.nonlinearities import Nonlinearity
from blindsep.dsp.arrays import Real

STEPS = 6000
BATCH = 256
FIRST_RATE, LAST_RATE = 0.2, 0.0003
STEPS_BETWEEN_CHECKS = 200
CHECKED_SAMPLES = 8192
LARGEST_CHANGE = 0.2
SETTLED_GAIN = 1e-3


@dataclass(frozen=True, eq=False)
class Layer:
    """u = W x + b, followed by a sigmoid. Inputs are (input, sample)."""

    weights: Real
    bias: Real
    nonlinearity: Nonlinearity

    def activation(self, inputs: Real) -> Real:
        u: Real = self.weights @ inputs + self.bias
        return u

    def entropy(self, inputs: Real) -> float:
        """Of the outputs, less that of the inputs: log |det W| + Σ log g'(u)."""
        slopes = self.nonlinearity.log_slope(self.activation(inputs))
        return float(np.linalg.slogdet(self.weights)[1] + slopes.sum(0).mean())

    def natural_gradient(self, inputs: Real) -> tuple[Real, Real]:
        """G, such that G W is the paper's W⁻ᵀ + (1 - 2y) xᵀ times WᵀW; and the gradient of the bias, 1 - 2y."""
        sums = self.weights @ inputs
        score = self.nonlinearity.score(sums + self.bias)
        return np.eye(len(sums)) + score @ sums.T / inputs.shape[1], score.mean(1, keepdims=True)


def maximise_entropy(inputs: Real, nonlinearity: Nonlinearity, steps: int = STEPS) -> tuple[Layer, list[float]]:
    """Mini-batches of shuffled, sphered samples at a falling rate. Returns the entropy along the way too."""
    count, length = inputs.shape
    shuffled = inputs.take(np.random.default_rng(0).permutation(length), axis=1).astype(float)
    checked = shuffled[:, :CHECKED_SAMPLES]
    layer, entropies = Layer(np.eye(count), np.zeros((count, 1)), nonlinearity), []
    for step, rate in enumerate(np.geomspace(FIRST_RATE, LAST_RATE, steps)):
        if step % STEPS_BETWEEN_CHECKS == 0:
            layer = Layer(layer.weights, layer.bias, nonlinearity.adapted_to(layer.activation(checked)))
            entropies.append(layer.entropy(checked))
        start = step % max(1, length // BATCH) * BATCH
        relative, bias = layer.natural_gradient(shuffled[:, start : start + BATCH])
        rate = min(rate, LARGEST_CHANGE / np.abs(relative).max())  # a steep sigmoid can meet a loud batch
        layer = Layer(layer.weights + rate * relative @ layer.weights, layer.bias + rate * bias, layer.nonlinearity)
    return layer, [*entropies, layer.entropy(checked)]


def has_settled(entropies: list[float], outputs: int) -> bool:
    return abs(entropies[-1] - entropies[-3]) < SETTLED_GAIN * outputs
