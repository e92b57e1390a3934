"""The area and the volume of a surface, or of a part of one."""

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.geometry.mesh_geometry import compute_lengths


def compute_area_and_volume(mesh: Mesh) -> FloatArray:
    """Return the area, and the signed volume of the cones from the origin to the faces."""
    area_vectors = mesh_geometry.compute_area_vectors(mesh)
    volume = np.vdot(mesh.vertices[mesh.faces[:, 0]], area_vectors) / 3
    return np.array([compute_lengths(area_vectors).sum(), volume])
