"""Bones in pieces, in their true positions, and how to scramble and score them."""

from dataclasses import replace

import numpy as np
import pyvista as pv
from scipy.ndimage import distance_transform_edt, gaussian_filter
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import morpho_core as mc
from morpho_core.assembly.cutting import split_mesh
from morpho_core.assembly.transforms import create_transform, measure_separation, transform_mesh
from morpho_core.examples.broken_vault import break_solid
from tests.shared_data import get_data_path, read_data_rows, read_landmark_table


def load_vienna_head():
    return [
        mc.read_mesh(path) for path in sorted(get_data_path("fragments/vienna_head").glob("*.obj"))
    ]


def load_disarticulated_cranium():
    """Return the meshes, each configuration of landmarks, the face's mask, and the reference."""
    directory = "fragments/disarticulated_cranium"
    meshes = [
        mc.read_mesh(get_data_path(f"{directory}/DM_{part}_sur.ply")) for part in ("base", "face")
    ]
    rows, configurations = read_data_rows(f"{directory}/landmarks.csv"), {}
    for row in rows:
        configurations.setdefault(row["configuration"], []).append([float(row[c]) for c in "xyz"])
    face_mask = np.array([row["part"] == "face" for row in rows[:32]])
    names, _, coordinates = read_landmark_table("human_crania")
    configurations = {name: np.array(points) for name, points in configurations.items()}
    return meshes, configurations, face_mask, mc.Sample(coordinates, names)


def measure_face_error(points, original, face_mask):
    """Return the face's mean landmark error, once the braincases are superimposed."""
    transform = mc.fit_similarity(points[~face_mask], original[~face_mask], scale=False)
    return np.linalg.norm(transform(points) - original, axis=1)[face_mask].mean()


def cut_in_four(mesh, rng, kerf=0.0):
    """Cut `mesh` by a random plane and each half by another, losing a band of width `kerf`."""
    pieces = [mesh]
    for _ in range(2):
        halves = []
        for piece in pieces:
            normal = Rotation.random(rng=rng).as_matrix()[0]
            offset = np.quantile(piece.vertices @ normal, rng.uniform(0.4, 0.6))
            halves.append(split_mesh(piece, piece.vertices @ normal - offset + kerf / 2)[0])
            halves.append(split_mesh(piece, piece.vertices @ normal - offset - kerf / 2)[1])
        pieces = halves
    return [replace(piece, name="") for piece in pieces]


def detach_lateral_piece(mesh, side, kerf, rng):
    """Return a skull less a piece of one `side` of its second-longest axis, and that piece."""
    offsets = mesh.vertices - mesh.vertices.mean(axis=0)
    axes = np.linalg.svd(offsets, full_matrices=False)[2]
    heights = offsets @ (side * axes[1] + rng.normal(0, 0.15, 3))
    heights -= np.quantile(heights, 0.82)
    parts = split_mesh(mesh, heights + kerf / 2)[0], split_mesh(mesh, heights - kerf / 2)[1]
    return [replace(part, name="") for part in parts]


def build_hull(points):
    """Return a stand-in for the scan of a piece with these landmarks."""
    return mc.Mesh(points, ConvexHull(points).simplices)


def break_bone(mesh, spacing, piece_count, rng, wall_thickness=np.inf):
    """Break the closed `mesh`, hollowed to `wall_thickness`, with rough and slightly worn faces.

    The pieces are in the frame of the voxel grid.
    """
    surface = pv.PolyData.from_regular_faces(np.array(mesh.vertices), np.array(mesh.faces))
    image = surface.voxelize_binary_mask(spacing=spacing)
    mask = np.pad(np.asarray(image.active_scalars).reshape(image.dimensions, order="F") > 0, 4)
    depths = distance_transform_edt(mask)
    field = gaussian_filter(np.where(mask, 0.5 - depths, distance_transform_edt(~mask) - 0.5), 1)
    field = np.maximum(field, -field - wall_thickness / spacing)
    return break_solid(field, spacing, piece_count, rng)


def scramble_pieces(meshes, rng):
    """Return `meshes` in random poses, and those transforms."""
    size = np.ptp(np.vstack([mesh.vertices for mesh in meshes]), axis=0).max()
    rotations = Rotation.random(len(meshes), rng=rng).as_matrix()
    transforms = create_transform(rotations, np.zeros(3), rng.normal(0, size, (len(meshes), 3)))
    return list(map(transform_mesh, transforms, meshes, strict=True)), transforms


def displace_piece(mesh, degrees, distance, rng):
    """Return a rotation of `mesh` about its centroid and a shift, in random directions."""
    axis, direction = Rotation.random(2, rng=rng).as_matrix()[:, 0]
    rotation = Rotation.from_rotvec(degrees * axis, degrees=True).as_matrix()
    center = mesh.vertices.mean(axis=0)
    return create_transform(rotation, center, center + distance * direction)


def measure_errors(assembly, meshes, scrambles):
    """Return each piece's RMS error relative to the fixed piece, or NaN if it is unplaced."""
    totals = assembly.transforms @ scrambles
    fixed = totals[[piece.method for piece in assembly.pieces].index("fixed")]
    errors = [
        measure_separation(total, fixed, mesh.vertices)
        for total, mesh in zip(totals, meshes, strict=True)
    ]
    return np.where(assembly.placed_mask, errors, np.nan)
