"""Luttrell's adaptive cluster expansion (ACE) network, for any vectors.

S. P. Luttrell (1997), "A discrete firing event analysis of the adaptive cluster expansion network", Network 7, 285-290.

| what | fit it with | which gives |
|---|---|---|
| one topographic vector quantiser | `fit_node` | `Node` |
| the paper's tree, whose parents read their children's events | `fit_tree` | `Tree` |
| its cluster expansion of a density | `fit_density` | `Density` |
| a tree of look-up tables that predicts a number | `fit_tables` | `TableTree` |
| a tree that codes sequences from the root down, at any rate | `fit_residual_tree` | `ResidualTree` |
| a tree that judges the order of a sequence | `fit_temporal_tree` | `TemporalTree` |
"""

from blindsep.ace.density import Density, fit_density
from blindsep.ace.lattice import Lattice
from blindsep.ace.node import Node, fit_node
from blindsep.ace.residual import SILENT, Layer, ResidualTree, fit_residual_tree
from blindsep.ace.tables import MEAN, SCALE, TableTree, Teacher, fit_tables, refine_tables
from blindsep.ace.temporal import TemporalTree, fit_temporal_tree
from blindsep.ace.tree import Tree, even_clusters, fit_tree, fuse

__all__ = [
    "MEAN",
    "SCALE",
    "SILENT",
    "Density",
    "Lattice",
    "Layer",
    "Node",
    "ResidualTree",
    "TableTree",
    "Teacher",
    "TemporalTree",
    "Tree",
    "even_clusters",
    "fit_density",
    "fit_node",
    "fit_residual_tree",
    "fit_tables",
    "fit_temporal_tree",
    "fit_tree",
    "fuse",
    "refine_tables",
]
