import numpy as np
import pytest
from scipy.signal import lfilter, sawtooth
from sklearn.decomposition import FastICA
from sklearn.utils.estimator_checks import check_estimator

from blindsep.estimators import ICA
from tests.signals import voices, worst_si_sdr

MIXING = np.array([[1, 1, 1], [0.5, 2, 1], [1.5, 1, 2]])


@pytest.mark.parametrize("estimator", [ICA(), ICA(algorithm="infomax", max_iter=300)], ids=repr)
def test_it_passes_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize(("algorithm", "least_db"), [("auto", 60), ("gaussian", 60), ("infomax", 30)])
def test_it_stands_where_fastica_does(algorithm, least_db):
    sources = voices(3, 5)
    data = (MIXING @ sources).T * [1e-4, 1, 1e4] + 5
    ica = ICA(3, algorithm=algorithm, random_state=0)
    found = ica.fit_transform(data)
    assert worst_si_sdr(found.T, sources) > least_db and ica.converged_
    np.testing.assert_allclose(found.std(0), 1)
    np.testing.assert_allclose(ica.inverse_transform(found), data, atol=1e-7)
    np.testing.assert_allclose(ica.components_ @ ica.mixing_, np.eye(3), atol=1e-7)


def waves(length):
    time = np.linspace(0, 8, length)
    clean = np.array([np.sin(2 * time), np.sign(np.sin(3 * time)), sawtooth(2 * np.pi * time)])
    return clean + 0.2 * np.random.default_rng(0).standard_normal(clean.shape)


def independent(length):
    rng = np.random.default_rng(0)
    return np.array([rng.laplace(size=length), rng.uniform(-1, 1, length), rng.exponential(size=length)])


@pytest.mark.parametrize("length", [500, 2000, 20_000])
@pytest.mark.parametrize("kind", [waves, independent])
def test_on_data_that_are_no_sound_it_keeps_up_with_fastica(kind, length):
    sources = kind(length)
    ours, theirs = (method(3, random_state=0).fit_transform((MIXING @ sources).T).T for method in (ICA, FastICA))
    assert worst_si_sdr(ours, sources) > min(25, worst_si_sdr(theirs, sources) - 4)


def test_coloured_gaussian_sources_come_apart():
    white = np.random.default_rng(0).standard_normal((3, 20_000))
    sources = np.array([lfilter([1], [1, pole], row) for pole, row in zip((-0.9, 0, 0.7), white, strict=True)])
    assert worst_si_sdr(ICA(random_state=0).fit_transform((MIXING @ sources).T).T, sources) > 30


def test_fewer_components_than_features():
    sources = voices(2, 5)
    ica = ICA(2, random_state=0).fit((MIXING[:, :2] @ sources).T)
    assert ica.components_.shape == (2, 3) and list(ica.get_feature_names_out()) == ["ica0", "ica1"]
    assert worst_si_sdr(ica.components_ @ MIXING[:, :2] @ sources, sources) > 60
