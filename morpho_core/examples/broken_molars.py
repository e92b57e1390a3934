"""Simulated damage to simulated molars."""

import numpy as np

from morpho_core.model.sample import Sample, Status
from morpho_core.surfaces.geometry import mesh_geometry

_CHIPPED_FRACTION = 0.18


def chip_crown(molars: Sample, index: int) -> Sample:
    """Return `molars` without the surface round the first cusp of the specimen at `index`."""
    mesh = molars.meshes[index]
    assert mesh is not None
    offsets = mesh_geometry.compute_face_centers(mesh) - molars.coordinates[index, 0]
    distances = mesh_geometry.compute_lengths(offsets)
    is_retained = distances > np.quantile(distances, _CHIPPED_FRACTION)
    chipped = molars.with_mesh(index, mesh_geometry.extract_submesh(mesh, is_retained)[0])
    return chipped.marked(index, [0], Status.MISSING)
