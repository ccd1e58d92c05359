"""A scikit-learn estimator for instantaneous ICA. It needs the `estimators` extra, and no command imports it."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import differential_entropy

from blindsep.bss import Demixing, Extended, Logistic, Nonlinearity, gaussian_ica, infomax
from blindsep.bss.gaussian_ica import ITERATIONS, LEAST_SAMPLES
from blindsep.bss.infomax import STEPS
from blindsep.dsp.arrays import Real
from blindsep.errors import require_extra

require_extra("sklearn", "estimators", "blindsep.estimators")

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin  # noqa: E402
from sklearn.utils import check_array, check_random_state  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["ICA"]

CLEAR_LEAD = 0.02  # in nats for each output: about the standard error of an entropy from a thousand samples
DITHER = 1e-4  # of an output's level


class ICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Independent component analysis, to stand where `sklearn.decomposition.FastICA` does. Data are (sample, feature).

    Args:
        n_components: by default, one for each feature. Data of a lower rank give fewer.
        algorithm: "gaussian" is `bss.gaussian_ica`, for 1024 or more samples of sources whose level or colour differs.
            "infomax" is Bell and Sejnowski's rule, `bss.infomax`. "auto" runs the first and extended infomax, and
            keeps the first unless the other's outputs are clearly more independent.
        nonlinearity: infomax's sigmoid. By default the logistic, or under "auto" `bss.Extended()`.
        max_iter: the sweeps of Gaussian ICA or, under "infomax", the steps. By default, the functions' own.
        random_state: for infomax's shuffle.

    Attributes:
        components_: the demixing matrix, (component, feature). Components have unit variance.
        mixing_: the mixing matrix, (feature, component).
        mean_: of each feature.
        n_iter_: the sweeps or steps that were taken.
        converged_: whether the objective had stopped changing.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        algorithm: str = "auto",
        nonlinearity: Nonlinearity | None = None,
        max_iter: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.nonlinearity = nonlinearity
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        if self.algorithm not in ("auto", "gaussian", "infomax"):
            raise ValueError(f'algorithm must be "auto", "gaussian" or "infomax", not {self.algorithm!r}')
        for name in ("n_components", "max_iter"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1")
        data = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        self.mean_ = data.mean(0)
        samples = np.ascontiguousarray((data - self.mean_).T)
        # Features may be in units that are far apart. Only a reduction, as in PCA, should depend on that.
        reduces = (self.n_components or len(samples)) < len(samples)
        units = np.where(reduces | (np.ptp(data, axis=0) == 0), 1, data.std(0))
        samples /= units[:, None]
        found, self.n_iter_ = self._separate(samples)
        deviations = (found.demixing @ samples).std(1)
        self.components_ = found.demixing / np.outer(deviations, units)
        self.mixing_ = found.mixing * np.outer(units, deviations)
        self.converged_, self._n_features_out = found.converged, len(deviations)
        return self

    def transform(self, X: ArrayLike) -> Real:
        """The sources, as (sample, component)."""
        check_is_fitted(self)
        sources: Real = (validate_data(self, X, dtype=np.float64, reset=False) - self.mean_) @ self.components_.T
        return sources

    def inverse_transform(self, X: ArrayLike) -> Real:
        """The mixture that these (sample, component) sources make."""
        check_is_fitted(self)
        mixture: Real = check_array(X) @ self.mixing_.T + self.mean_
        return mixture

    def _separate(self, samples: Real) -> tuple[Demixing, int]:
        """Also returns the number of iterations."""
        count, seed = self.n_components or len(samples), check_random_state(self.random_state).randint(2**31 - 1)

        def by_gaussian_ica() -> tuple[Demixing, int]:
            found = gaussian_ica(samples, count, iterations=self.max_iter or ITERATIONS, seed=seed)
            return found, len(found.objective)

        def by_infomax(sigmoid: Nonlinearity, steps: int) -> tuple[Demixing, int]:
            return infomax(samples, count, nonlinearity=self.nonlinearity or sigmoid, steps=steps, seed=seed), steps

        if self.algorithm == "gaussian":
            return by_gaussian_ica()
        if self.algorithm == "infomax":
            return by_infomax(Logistic(), self.max_iter or STEPS)
        extended = by_infomax(Extended(), STEPS)
        if samples.shape[1] < LEAST_SAMPLES:
            return extended
        gaussian = by_gaussian_ica()
        if len(gaussian[0].demixing) != len(extended[0].demixing):
            return extended
        lead = _dependence(gaussian[0].demixing @ samples) - _dependence(extended[0].demixing @ samples)
        return extended if lead > CLEAR_LEAD else gaussian


def _dependence(outputs: Real) -> float:
    """The mutual information of (output, sample) for each output, up to a constant, by spacing estimates of entropy."""
    # Samples that repeat exactly, as in digital silence, have no entropy to compare unless they are dithered.
    dither = np.random.default_rng(0).normal(0, DITHER, outputs.shape) * outputs.std(1, keepdims=True)
    entropies = differential_entropy(outputs + dither, axis=1, method="vasicek")
    return float(entropies.sum() - np.linalg.slogdet(np.atleast_2d(np.cov(outputs)))[1] / 2) / len(outputs)
