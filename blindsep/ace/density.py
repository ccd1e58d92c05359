"""The cluster expansion of a probability density (Luttrell 1997, section 4).

    log Pr(x) = Σ_leaves log Pr(x_leaf) + Σ_parents log [Pr(a, b) / (Pr(a) Pr(b))]

A parent's term has the mutual information of its children as its mean. Each site of a leaf has a Gaussian for what
its event leaves out, and the events are summed over, so the density integrates to one exactly.
"""

from dataclasses import dataclass

import numpy as np

from blindsep.ace.tree import Tree, families
from blindsep.dsp.arrays import Integers, Real
from blindsep.models.base import check_array

MOST_SITES = 64  # a parent weighs every pair of them


@dataclass(frozen=True)
class Density:
    """Every cluster has the same number of dimensions."""

    clusters: Integers
    """(leaf, dimension): the columns that each leaf reads."""
    means: Real
    """(leaf, site, dimension)"""
    whiteners: Real
    """(leaf, site, dimension, dimension): the inverse of each covariance's Cholesky factor."""
    joints: Real
    """(parent, site, site): Pr(a, b)."""
    events: Integers
    """(parent, site, site): the parent's event for each pair."""

    def __post_init__(self) -> None:
        for name, dimensions in ("means", 3), ("whiteners", 4), ("joints", 3):
            check_array(name, getattr(self, name), dimensions)
        check_array("clusters", self.clusters, 2, "i")
        check_array("events", self.events, 3, "i")
        leaves, sites, size = self.means.shape
        sound = (
            sites <= MOST_SITES
            and self.clusters.shape == (leaves, size)
            and self.whiteners.shape == (leaves, sites, size, size)
            and self.joints.shape == self.events.shape == (leaves - 1, sites, sites)
            and np.array_equal(np.sort(self.clusters, None), np.arange(self.clusters.size))
            and 0 <= self.events.min() <= self.events.max() < sites
        )
        if not sound:
            raise ValueError("the parts of the density do not agree")

    def terms(self, vectors: Real) -> Real:
        """(vector, node). A row's sum is the log density, and the sum over a subtree is that of its own clusters."""
        leaves, sites, _ = self.means.shape
        marginals = [joint.sum(axis) for joint in self.joints for axis in (1, 0)]
        terms = np.empty((len(vectors), 2 * leaves - 1))
        evidence = []  # Pr(x | y) / Pr(x), for the clusters under each node
        for leaf in range(leaves):
            logs = self._log_gaussians(leaf, vectors)
            peak = logs.max(1, keepdims=True)
            likelihood = np.exp(logs - peak)
            total = likelihood @ marginals[leaf]
            terms[:, leaf] = peak[:, 0] + np.log(total)
            evidence.append(likelihood / total[:, None])
        for joint, events, (parent, first, second) in zip(self.joints, self.events, families(leaves), strict=True):
            routes = joint.reshape(-1, 1) * np.eye(sites)[events.ravel()]
            reached = (evidence[first][:, :, None] * evidence[second][:, None, :]).reshape(len(vectors), -1) @ routes
            shares = routes.sum(0)
            likelihood = reached / np.maximum(shares, 1e-300)
            total = likelihood @ (marginals[parent] if parent < len(marginals) else shares)
            terms[:, parent] = np.log(total)
            evidence.append(likelihood / total[:, None])
        return terms

    def log_density(self, vectors: Real) -> Real:
        """(vector,), in nats."""
        total: Real = self.terms(vectors).sum(1)
        return total

    def mutual_informations(self) -> Real:
        """Between the events of each parent's children, in nats."""
        apart = self.joints.sum(2, keepdims=True) * self.joints.sum(1, keepdims=True)
        seen = self.joints > 0
        ratios = np.where(seen, self.joints, 1) / np.where(seen, apart, 1)
        informations: Real = (self.joints * np.log(ratios)).sum((1, 2))
        return informations

    def _log_gaussians(self, leaf: int, vectors: Real) -> Real:
        whiteners = self.whiteners[leaf]
        sites, dimensions, _ = whiteners.shape
        white = (vectors[:, self.clusters[leaf]] @ whiteners.reshape(-1, dimensions).T).reshape(-1, sites, dimensions)
        white -= np.einsum("sij,sj->si", whiteners, self.means[leaf])
        volumes = np.log(np.einsum("sii->si", whiteners)).sum(1) - dimensions / 2 * np.log(2 * np.pi)
        logs: Real = volumes - np.einsum("vsi,vsi->vs", white, white) / 2
        return logs


def fit_density(
    tree: Tree, vectors: Real, floor: float = 1e-6, *, prior_vectors: float = 4.0, prior_pairs: float = 0.25
) -> Density:
    """Counts the events of a tree, and fits a Gaussian to each site of each leaf.

    Args:
        tree: one with two leaves or more, whose clusters are of one size.
        vectors: (vector, dimension).
        floor: added to every variance.
        prior_vectors: for each dimension, how many vectors a site needs to outweigh the covariance of its leaf.
        prior_pairs: for each pair of sites, how many vectors it takes to outweigh independence.
    """
    fired = tree.encode(vectors)
    sites, leaves = tree.lattice.size, len(tree.clusters)
    gaussians = [
        _gaussians(vectors[:, cluster], fired[:, leaf], sites, floor, prior_vectors)
        for leaf, cluster in enumerate(tree.clusters)
    ]
    shares = [
        (np.bincount(fired[:, leaf], minlength=sites) + 0.1) / (len(vectors) + 0.1 * sites) for leaf in range(leaves)
    ]
    every_pair = tree.lattice.coordinates[np.indices((sites, sites)).reshape(2, -1).T].reshape(sites**2, -1)
    joints, events = [], []
    for parent, first, second in families(leaves):
        counts = np.bincount(fired[:, first] * sites + fired[:, second], minlength=sites**2).reshape(sites, sites)
        joint = counts + prior_pairs * sites**2 * np.outer(shares[first], shares[second])
        joints.append(joint / joint.sum())
        events.append(tree.nodes[parent].encode(every_pair).reshape(sites, sites))
        shares.append(np.bincount(events[-1].ravel(), joints[-1].ravel(), sites))
    means, whiteners = map(np.array, zip(*gaussians, strict=True))
    return Density(np.array(tree.clusters), means, whiteners, np.array(joints), np.array(events, np.int16))


def _gaussians(vectors: Real, events: Integers, sites: int, floor: float, prior_vectors: float) -> tuple[Real, Real]:
    """Each site's mean and whitener. A site with few vectors borrows from the whole leaf."""
    dimensions = vectors.shape[1]
    members = [vectors[events == site] for site in range(sites)]
    means = np.array([own.mean(0) if len(own) else vectors.mean(0) for own in members])
    scatters = np.array([(own - mean).T @ (own - mean) for own, mean in zip(members, means, strict=True)])
    prior = prior_vectors * dimensions
    counts = np.array([len(own) for own in members])[:, None, None]
    covariances = (scatters + prior * scatters.sum(0) / len(vectors)) / (counts + prior) + floor * np.eye(dimensions)
    return means, np.tril(np.linalg.inv(np.linalg.cholesky(covariances)))
