"""Infomax ICA: the rule of Bell and Sejnowski (1995) for N inputs and N outputs, as a natural gradient (Amari 1998).

With u = W x + b and a sigmoid y = g(u), it maximises the entropy of y. For the logistic g:

    H = log |det W| + Σ log g'(u)
    ΔW ∝ (W⁻ᵀ + (1 - 2y) xᵀ) WᵀW        Δb ∝ 1 - 2y
"""

from dataclasses import dataclass

import numpy as np

from blindsep.bss.demixing import Demixing
from blindsep.bss.nonlinearities import LOGISTIC, Nonlinearity
from blindsep.bss.whitening import principal_axes, rank_of, whitening_onto
from blindsep.dsp.arrays import Real, unit_scale
from blindsep.dsp.convergence import has_converged
from blindsep.models.base import check_array

STEPS = 6000  # of 256 samples: some tens of passes over a few seconds of sound
# The entropy of 8192 samples costs about as much as 32 steps, so it is taken seldom.
STEPS_BETWEEN_CHECKS, CHECKED_SAMPLES = 200, 8192
LARGEST_CHANGE = 0.2  # of W in one step: a steep sigmoid can meet a loud batch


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


def infomax(
    samples: Real,
    sources: int | None = None,
    *,
    nonlinearity: Nonlinearity = LOGISTIC,
    steps: int = STEPS,
    batch: int = 256,
    rates: tuple[float, float] = (0.2, 0.0003),
    initial: Real | None = None,
    tolerance: float = 1e-3,
    seed: int = 0,
) -> Demixing:
    """Separates an instantaneous mixture by stochastic gradient ascent on whitened, shuffled samples.

    Args:
        samples: (channel, sample). The matrices are for these less their mean.
        sources: how many principal components are kept. By default, all that hold more than rounding.
        nonlinearity: the sigmoid g, whose slope is the density that is expected of a source.
        steps: the number of updates.
        batch: the samples in each.
        rates: the first and the last learning rate. It falls geometrically.
        initial: a (source, channel) matrix to start from. By default, the whitening.
        tolerance: the fit has converged if the last check changed each output's entropy by less than this.
        seed: of the shuffle.

    Returns:
        The matrices, for outputs of unit variance, and H at every 200th step.
    """
    check_array("samples", samples, 2, "fi")
    centred = samples - samples.mean(1, keepdims=True, dtype=float)
    centred *= (scale := unit_scale(centred))
    length = centred.shape[1]
    strengths, axes = principal_axes(centred @ centred.T / length)
    count = rank_of(strengths, sources if initial is None else len(initial))
    whitening, colouring = whitening_onto(strengths, axes, count)
    shuffled = (whitening @ centred).take(np.random.default_rng(seed).permutation(length), axis=1)
    checked = shuffled[:, :CHECKED_SAMPLES]

    start = np.eye(count) if initial is None else initial @ colouring / scale
    layer, entropies = Layer(start, np.zeros((count, 1)), nonlinearity), []
    for step, rate in enumerate(np.geomspace(*rates, steps)):
        if step % STEPS_BETWEEN_CHECKS == 0:
            layer = Layer(layer.weights, layer.bias, nonlinearity.adapted_to(layer.activation(checked)))
            entropies.append(layer.entropy(checked))
        first = step % max(1, length // batch) * batch
        relative, bias = layer.natural_gradient(shuffled[:, first : first + batch])
        rate = LARGEST_CHANGE / max(LARGEST_CHANGE / rate, np.abs(relative).max())
        layer = Layer(layer.weights + rate * relative @ layer.weights, layer.bias + rate * bias, layer.nonlinearity)
    entropies.append(layer.entropy(checked))

    weights = layer.weights / np.linalg.norm(layer.weights, axis=1, keepdims=True)
    demixing, mixing = weights @ whitening * scale, colouring @ np.linalg.inv(weights) / scale
    return Demixing(demixing, mixing, tuple(entropies), has_converged(entropies, tolerance * count))
