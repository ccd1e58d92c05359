"""Blind source separation on arrays. docs/library.md has examples, and docs/methods/references.md the papers.

Samples are (channel, sample), spectra are (bin, channel, frame), and everything counts from 0.
"""

from blindsep.bss.aligned_auxiva import AlignedDemixing, aligned_auxiva
from blindsep.bss.auxiva import auxiva
from blindsep.bss.cacgmm import SpatialMixture, aligned_cacgmm, cacgmm, panned_cacgmm
from blindsep.bss.demixing import Demixing, estimate_mixing, frequency_response
from blindsep.bss.fir_refinement import FirDemixing, refine_fir
from blindsep.bss.gaussian_ica import GaussianDemixing, gaussian_ica
from blindsep.bss.infomax import infomax
from blindsep.bss.iterative_projection import iterative_projection
from blindsep.bss.microphones import Assignment, assign_microphones
from blindsep.bss.nonlinearities import Exponential, Extended, Logistic, Nonlinearity, Tanh
from blindsep.bss.permutation_alignment import align_permutations
from blindsep.bss.projection_back import projection_back
from blindsep.bss.source_model import SourceModel
from blindsep.dsp.stft import Stft

__all__ = [
    "AlignedDemixing",
    "Assignment",
    "Demixing",
    "Exponential",
    "Extended",
    "FirDemixing",
    "GaussianDemixing",
    "Logistic",
    "Nonlinearity",
    "SourceModel",
    "SpatialMixture",
    "Stft",
    "Tanh",
    "align_permutations",
    "aligned_auxiva",
    "aligned_cacgmm",
    "assign_microphones",
    "auxiva",
    "cacgmm",
    "estimate_mixing",
    "frequency_response",
    "gaussian_ica",
    "infomax",
    "iterative_projection",
    "panned_cacgmm",
    "projection_back",
    "refine_fir",
]
