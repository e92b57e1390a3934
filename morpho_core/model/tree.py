"""A phylogeny, stored as a sample of its tips.

Each tip's cell in the column `LINEAGE_COLUMN` lists the branches from the root to it, such as
`n1:12.5/n4:3.1`. So tips can be renamed, sorted and removed like any specimens.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .arrays import FloatArray, IntArray
from .errors import MorphoError
from .sample import Sample

LINEAGE_COLUMN = "Lineage in the tree"

type Lineage = Sequence[tuple[int, float]]


def is_tree(sample: Sample) -> bool:
    return LINEAGE_COLUMN in sample.columns and not sample.landmark_count


def create_tree_sample(names: Sequence[str], lineages: Sequence[Lineage]) -> Sample:
    """Return the tips `names`, each with the (node number, branch length) from the root to it."""
    cells = ("/".join(f"n{node}:{length!r}" for node, length in path) for path in lineages)
    return Sample(names=tuple(names), columns={LINEAGE_COLUMN: tuple(cells)})


def _parse_lineage(name: str, cell: str) -> Lineage:
    try:
        branches = (branch.removeprefix("n").split(":") for branch in cell.split("/"))
        lineage = [(int(node), float(length)) for node, length in branches]
    except ValueError:
        lineage = []
    if not lineage or not all(0 <= length < np.inf for _, length in lineage):
        raise MorphoError(f"The lineage of the tip {name} was edited. Open the tree file again.")
    return lineage


@dataclass(frozen=True, eq=False)
class Tree:
    """A rooted tree without nodes of one child. Node 0 is the root, and parents precede children.

    `lengths` (nodes,) are those of the branches to `parents`, and `tip_nodes` follow `tip_names`.
    """

    tip_names: tuple[str, ...]
    tip_nodes: IntArray
    parents: IntArray
    lengths: FloatArray

    @classmethod
    def from_sample(cls, tips: Sample) -> Self:
        """Return the tree of these two or more `tips`, rooted at their last common ancestor."""
        lineages = list(map(_parse_lineage, tips.names, tips.columns[LINEAGE_COLUMN], strict=True))
        tip_counts = Counter(node for lineage in lineages for node, _ in lineage)
        indices: dict[int, int] = {}
        parents, lengths, tip_nodes = [0], [0.0], []
        for lineage in lineages:
            parent, length = 0, 0.0
            counts = [tip_counts[node] for node, _ in lineage]
            for (node, branch), count, next_count in zip(
                lineage, counts, [*counts[1:], 0], strict=True
            ):
                length += branch if count < len(tips) else 0
                if next_count < count < len(tips):
                    if node not in indices:
                        indices[node] = len(parents)
                        parents.append(parent)
                        lengths.append(length)
                    parent, length = indices[node], 0.0
            tip_nodes.append(parent)
        return cls(tips.names, np.array(tip_nodes), np.array(parents), np.array(lengths))

    def compute_shared_lengths(self) -> FloatArray:
        """Return (nodes, tips): the length of the path from the root that each pair shares."""
        descendants = self.list_descendants()
        shared = np.zeros(descendants.shape)
        for node in range(1, len(self.parents)):
            shared[node] = shared[self.parents[node]] + self.lengths[node] * descendants[node]
        return shared

    def list_descendants(self) -> np.typing.NDArray[np.bool_]:
        """Return (nodes, tips): whether each tip descends from, or is, each node."""
        descendants = np.zeros((len(self.parents), len(self.tip_nodes)), bool)
        descendants[self.tip_nodes, np.arange(len(self.tip_nodes))] = True
        for node in range(len(self.parents) - 1, 0, -1):
            descendants[self.parents[node]] |= descendants[node]
        return descendants
