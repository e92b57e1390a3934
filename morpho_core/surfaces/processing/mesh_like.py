"""Meshes given as plain arrays."""

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh

type MeshLike = Mesh | tuple[ArrayLike, ArrayLike]


def to_mesh(mesh: MeshLike) -> Mesh:
    """Return `mesh` itself, or the `Mesh` of a (vertices, faces) pair."""
    match mesh:
        case Mesh():
            return mesh
        case (vertices, faces):
            return Mesh(np.asarray(vertices), np.asarray(faces))
    raise MorphoError(f"Expected a Mesh or a (vertices, faces) pair; got {type(mesh).__name__}.")
