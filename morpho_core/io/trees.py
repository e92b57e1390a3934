"""Phylogenies in Newick and NEXUS files."""

import math
import re
from dataclasses import replace
from io import StringIO
from itertools import islice
from typing import Any

from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.sources import PathName, create_file_source
from morpho_core.model.sample import Sample
from morpho_core.model.tree import Lineage, create_tree_sample

TREE_SUFFIXES = (".nwk", ".newick", ".tre", ".tree", ".trees", ".nex", ".nexus", ".nxs")
TREE_SIGNATURE = re.compile(r"\s*(#NEXUS|(\[[^\]]*\]\s*)?\([\s(]*['\w][^,()\n]*:\s*[\d.])", re.I)
MAX_TREE_FILE_BYTES = 50_000_000
# Summed over all tips, the number of branches from the root.
MAX_LINEAGE_LENGTH = 2_000_000


def read_tree(path: PathName) -> Sample:
    """Read a rooted phylogeny with branch lengths. Of several trees, the first is read.

    Parameters
    ----------
    path : path
        A Newick or NEXUS file.

    Returns
    -------
    Sample
        One row for each tip, for `analyze_phylogeny` and `fit_pgls`.
    """
    return read_tree_source(ReadContext(create_file_source(path)))


def read_tree_source(context: ReadContext) -> Sample:
    tree, *others = _parse_trees(context)
    names: list[str] = []
    lineages: list[Lineage] = []
    paths: dict[Any, Lineage] = {}
    total_length = 0
    for number, node in enumerate(tree.preorder_node_iter()):
        if node.parent_node is None:
            paths[node] = []
            continue
        label, length = node.taxon.label if node.taxon else "", node.edge.length
        if length is None or not 0 <= length < math.inf:
            problem = "no length" if length is None else f"the length {length:g}"
            raise context.create_error(
                f"has a branch with {problem}{f', to {label}' if label else ''}; expected 0 or "
                "more on every branch. Export the tree with its branch lengths."
            )
        paths[node] = [*paths[node.parent_node], (number, float(length))]
        if (total_length := total_length + len(paths[node])) > MAX_LINEAGE_LENGTH:
            raise context.create_error("has too large a tree. Prune it to the species in use.")
        if node.is_leaf():
            if not label:
                raise context.create_error("has a tip without a name.")
            names.append(label)
            lineages.append(paths[node])
    if len(names) < 2:
        raise context.create_error("has no tree of two or more tips.")
    notes = ["The file has several trees, of which this is the first."] if others else []
    if tree.is_rooted is False:
        notes.append("The tree is marked as unrooted. Its outermost node is taken as the root.")
    return replace(create_tree_sample(names, lineages), notes=tuple(notes))


def _parse_trees(context: ReadContext) -> list[Any]:
    """Return the first one or two trees."""
    import dendropy
    from dendropy.utility.error import DataParseError

    if context.source.size > MAX_TREE_FILE_BYTES:
        raise context.create_error("is over 50 MB, the limit for trees. Save one tree on its own.")
    schema = "nexus" if context.text.lstrip().upper().startswith("#NEXUS") else "newick"
    text = context.text.strip().removesuffix(";") + ";"
    try:
        files = [StringIO(text)]
        trees = list(
            islice(dendropy.Tree.yield_from_files(files, schema, preserve_underscores=True), 2)
        )
    except DataParseError as error:
        problem = str(error.message).splitlines()[0].split(". ")[0].rstrip(".")
        if "Duplicate taxon" in str(error.message):
            problem = f"the tip {str(error.message).split(': ')[-1]} occurs twice"
        raise context.create_error(f"is not a valid tree: {problem[:200]}.") from None
    except RecursionError:
        raise context.create_error("has too deep a tree. Prune it to the species in use.") from None
    if not trees:
        raise context.create_error("has no tree.")
    return trees
