"""Real scans with a known region removed, and the error of a patch against that region."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

import morpho_core as mc
from morpho_core.landmarks.spline import ThinPlateSpline
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from morpho_core.surfaces.geometry.mesh_geometry import (
    compute_face_areas,
    compute_face_centers,
    compute_lengths,
    extract_submesh,
    find_boundary_loops,
)
from tests.shared_data import get_data_path, read_data_rows


@dataclass(frozen=True)
class DamagedScan:
    """`cut` marks the faces of `whole` that are gone, and `landmarks` is NaN for those on them."""

    whole: mc.Mesh
    cut: np.ndarray
    landmarks: np.ndarray

    @classmethod
    def from_sphere(cls, whole, landmarks, center, radius):
        cut = (compute_lengths(whole.vertices - center) < radius)[whole.faces].any(axis=1)
        missing = compute_lengths(landmarks - center)[:, None] < radius
        return cls(whole, cut, np.where(missing, np.nan, landmarks))

    @classmethod
    def from_nearest_fifth(cls, whole, landmarks, center):
        radius = np.quantile(compute_lengths(whole.vertices - center), 0.2)
        return cls.from_sphere(whole, landmarks, center, radius)

    @property
    def bone(self):
        return extract_submesh(self.whole, ~self.cut)[0]

    def close_break(self):
        """Return the bone with a fan over each hole, as a scan of a real break would have."""
        vertices, faces = [*self.bone.vertices], [*self.bone.faces]
        for loop in find_boundary_loops(self.bone):
            faces += [(end, start, len(vertices)) for start, end in pairwise([*loop, loop[0]])]
            vertices.append(np.mean([vertices[index] for index in loop], axis=0))
        return replace(self.whole, vertices=np.array(vertices), faces=np.array(faces), colors=None)

    def compute_error(self, patch):
        """Return the mean vertex-to-triangle distance, in both directions."""
        missing = extract_submesh(self.whole, self.cut)[0]
        directions = (patch, missing), (missing, patch)
        return np.mean(
            [
                find_closest_points(target, source.vertices).distances.mean()
                for source, target in directions
            ]
        )

    def is_over_cut(self, mesh):
        return self.cut[find_closest_points(self.whole, compute_face_centers(mesh)).faces]

    def compute_fraction_over_bone(self, patch):
        return np.average(~self.is_over_cut(patch), weights=compute_face_areas(patch))

    def compute_spline_error(self, reference, reference_landmarks):
        """Return the error of the reference, warped by the landmarks and trimmed to the cut."""
        present = ~np.isnan(self.landmarks[:, 0])
        spline = ThinPlateSpline(reference_landmarks[present], self.landmarks[present])
        warped = replace(reference, vertices=spline(reference.vertices))
        return self.compute_error(extract_submesh(warped, self.is_over_cut(warped))[0])


def load_molar(name, rng):
    """A tooth of molars58 and its 16 landmarks, in a random pose."""
    rows = [
        row for row in read_data_rows("surfaces/molars58/landmarks.csv") if row["specimen"] == name
    ]
    landmarks = np.array([[float(row[axis]) for axis in "xyz"] for row in rows[:16]])
    mesh = mc.read_mesh(get_data_path(f"surfaces/molars58/{name}.ply"))
    pose = Rotation.from_quat(rng.normal(size=4)).as_matrix()
    return replace(mesh, vertices=mesh.vertices @ pose), landmarks @ pose


def generate_molar_trials(seed, step=1):
    """Each tooth with a fifth cut away, its true landmarks, and another tooth of its genus."""
    rng = np.random.default_rng(seed)
    genus = {row["specimen"]: row["genus"] for row in read_data_rows("surfaces/molars58/taxa.csv")}
    for name in [name for name in genus if genus[name]][::step]:
        relatives = [other for other in genus if other != name and genus[other] == genus[name]]
        mesh, landmarks = load_molar(name, rng)
        damage = DamagedScan.from_nearest_fifth(mesh, landmarks, rng.choice(landmarks))
        yield damage, landmarks, load_molar(str(rng.choice(relatives)), rng)


def load_gorilla():
    mesh = mc.read_mesh(get_data_path("landmarks/original/Gor_template_low_res.ply"))
    sample = mc.read_landmarks(get_data_path("landmarks/original/Gorilla_template_LM1.json"))
    return mesh, sample.coordinates[0]
