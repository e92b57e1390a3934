"""The real collections of scans, in random poses, and measures of how well they were compared."""

from dataclasses import replace
from itertools import permutations

import numpy as np
from scipy.spatial.transform import Rotation

import morpho_core as mc
from morpho_core.landmarks.procrustes import center_points
from morpho_core.numerics.rotation import fit_rotation
from morpho_core.registration.pairwise.elastic import ElasticOperand, ElasticWarp, fit_pair
from morpho_core.registration.pairwise.poses import compute_rotation_angles
from morpho_core.registration.pairwise.warp_fit import fit_pair_weights
from morpho_core.shapespace.comparison.distance_matrix import DistanceMatrix
from morpho_core.shapespace.diffusion.distance_table import parse_distance_table
from morpho_core.surfaces.geometry.mesh_geometry import (
    compute_face_areas,
    compute_face_centers,
    extract_submesh,
)
from tests.shared_data import get_data_path, read_data_rows

# The authors' programs use these of the observer's 18.
USED_LANDMARK_COUNT = 16


def load_rotated_sample(name, selection=slice(None), seed=0):
    """A sample with its table's columns and any landmarks, each specimen randomly rotated."""
    rows = read_data_rows(f"surfaces/{name}/{'specimens' if name == 'tali27' else 'taxa'}.csv")[
        selection
    ]
    rotations = Rotation.random(len(rows), rng=seed).as_matrix()
    meshes = [mc.read_mesh(get_data_path(f"surfaces/{name}/{row['specimen']}.ply")) for row in rows]
    sample = mc.Sample(
        meshes=[
            replace(mesh, vertices=mesh.vertices @ rotation)
            for mesh, rotation in zip(meshes, rotations, strict=True)
        ],
        columns={title: [row[title] for row in rows] for title in rows[0]},
        group_by="genus" if "genus" in rows[0] else "",
    )
    if name != "molars58":
        return sample
    points_by_name = {}
    for row in read_data_rows("surfaces/molars58/landmarks.csv"):
        points_by_name.setdefault(row["specimen"], []).append([float(row[axis]) for axis in "xyz"])
    landmarks = (
        np.array([points_by_name[row["specimen"]][:USED_LANDMARK_COUNT] for row in rows])
        @ rotations
    )
    return replace(sample, coordinates=landmarks, scheme=mc.Scheme(), status=np.empty(0))


def compute_observer_angles(sample, transforms):
    """For each pair, the degrees between its alignment and that of its landmarks."""
    rotations = transforms[:, :3, :3].mT
    rotations = rotations / np.linalg.norm(rotations, axis=1, keepdims=True)
    first, second = np.triu_indices(len(sample), 1)
    landmarks = center_points(sample.coordinates)
    observed = fit_rotation(landmarks[first], landmarks[second], allow_reflection=True)
    return compute_rotation_angles(observed, rotations[first] @ rotations[second].mT)


def compute_transfer_errors(space, route=None):
    """For each ordered pair, the mean distance from mapped to true landmarks, at unit area."""
    landmarks, shapes = space.collection.sample.coordinates, space.collection.shapes
    return np.array(
        [
            np.linalg.norm(space.transfer(landmarks[i], i, j, route) - landmarks[j], axis=1).mean()
            / shapes[j].size
            for i, j in permutations(range(len(shapes)), 2)
        ]
    )


def refit_from_wrong_pose(space, pair_indices, degrees):
    """Return `space` with these pairs fitted from a pose off by `degrees`."""
    maps, weights = space.maps, space.weights.copy()
    measures = {name: values.copy() for name, values in space.measures.items()}
    for index in pair_indices:
        first, second = (maps.shapes[specimen].samples for specimen in maps.pairs[index])
        axis = space.orientation.rotations[maps.pairs[index, 1]][:, 2]
        rotation = space.orientation.initial_rotations[index]
        pose = rotation @ Rotation.from_rotvec(degrees * axis, degrees=True).as_matrix()
        fit = fit_pair(ElasticOperand(first), ElasticOperand(second), pose)
        images = ElasticWarp(first, pose, fit.weights[0])(first.points)
        weights[index] = fit_pair_weights((first, second), (first.points, images), rotation)
        measures["elastic"][index], measures["cp"][index] = fit.elastic, fit.cp
    return replace(space, weights=weights, measures=measures)


def read_published_distances(date, names):
    """Return the authors' cP distances of this date between these molars."""
    path = get_data_path(f"surfaces/expected/molars58_cp_distance_{date}.csv")
    matrix = parse_distance_table(mc.read_table(path))
    indices = [matrix.names.index(name) for name in names]
    return matrix.values[np.ix_(indices, indices)]


def count_correct_sides(mirrored, sides):
    """How many specimens are mirrored with their own side, whichever side that is."""
    match_count = int((mirrored == (np.array(sides) == sides[0])).sum())
    return max(match_count, len(sides) - match_count)


def make_folded_strip(angle):
    """A bumpy strip between two flat wings, which fold up by this angle without stretching."""
    x, y = np.meshgrid(np.arange(-20, 21) / 10, np.arange(-12, 13) / 10, indexing="ij")
    z = 0.6 * np.maximum(0, 1 - x**2) ** 2 * np.exp(-4 * (y - 0.3 * x - 0.2) ** 2)
    wing = np.maximum(np.abs(x) - 1, 0)
    y = y * (1 + 0.1 * x)
    x, z = x - np.sign(x) * wing * (1 - np.cos(angle)), z - wing * np.sin(angle)
    index = np.arange(x.size).reshape(x.shape)
    a, b, c, d = (
        corner.ravel()
        for corner in (index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:])
    )
    faces = np.vstack([np.column_stack([a, b, c]), np.column_stack([a, c, d])])
    return mc.Mesh(np.column_stack([x.ravel(), y.ravel(), z.ravel()]), faces)


def cut_hole(mesh, center, area_fraction):
    """Return the mesh without the faces nearest to `center`, and the radius of the hole."""
    distances = np.linalg.norm(compute_face_centers(mesh) - center, axis=1)
    weights = compute_face_areas(mesh)
    radius = np.quantile(distances, area_fraction, weights=weights, method="inverted_cdf")
    return replace(extract_submesh(mesh, distances > radius)[0], name=mesh.name), radius


def load_mouse_skulls(specimen_count):
    """Return the first skulls, with their 51 manual landmarks."""
    paths = sorted(get_data_path("bones/mouse_skulls").glob("*.ply"))[:specimen_count]
    landmarks = [mc.read_landmarks(path.with_suffix(".mrk.json")).coordinates[0] for path in paths]
    return mc.Sample(np.array(landmarks), meshes=[mc.read_mesh(path) for path in paths])


def clear_landmarks(sample, indices):
    """Return the sample with these specimens not digitised."""
    coordinates = sample.coordinates.copy()
    coordinates[indices] = np.nan
    return replace(sample, coordinates=coordinates)


def make_line_matrix(positions, groups, names=None):
    values = np.abs(np.subtract.outer(positions, positions)).astype(float)
    names = names or [f"s{number}" for number in range(len(positions))]
    return DistanceMatrix("Distance", values, tuple(names), tuple(groups))


def load_femora(count=None):
    """Return femora with the median of all raters' placements of each landmark."""
    placements = {}
    for row in read_data_rows("bones/human_femora/landmarks.csv"):
        point = [float(row[axis]) for axis in "xyz"]
        placements.setdefault(row["id"], {}).setdefault(row["landmark"], []).append(point)
    names = list(placements)[:count]
    coordinates = [
        [np.nanmedian(points, axis=0) for points in placements[name].values()] for name in names
    ]
    meshes = [mc.read_mesh(get_data_path(f"bones/human_femora/{name}.ply")) for name in names]
    return mc.Sample(coordinates, names, meshes=meshes, unit="mm")
