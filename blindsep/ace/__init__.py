"""Luttrell's adaptive cluster expansion (ACE) network for any vectors."""

from blindsep.ace.density import Density, fit_density
from blindsep.ace.lattice import Lattice
from blindsep.ace.node import Node, fit_node
from blindsep.ace.tables import TableTree, fit_tables
from blindsep.ace.tree import Tree, even_clusters, fit_tree, fuse

__all__ = [
    "Density",
    "Lattice",
    "Node",
    "TableTree",
    "Tree",
    "even_clusters",
    "fit_density",
    "fit_node",
    "fit_tables",
    "fit_tree",
    "fuse",
]
