import numpy as np
from scipy.spatial import KDTree

from morpho_core.examples.crania import simulated_crania, simulated_fossil
from morpho_core.landmarks.procrustes import compute_centroid_size, gpa
from morpho_core.landmarks.symmetry import find_pairs


def test_simulated_crania_have_groups_dimorphism_and_symmetry():
    crania = simulated_crania()
    assert crania.complete.all()
    assert [len(rows) for rows in crania.group_members.values()] == [15, 15, 15]
    assert all("Simulated" in name for name in crania.names)
    sizes, male = compute_centroid_size(crania.coordinates), np.array(crania.columns["Sex"]) == "M"
    assert sizes[male].mean() > 1.02 * sizes[~male].mean()
    detected_pairs = find_pairs(gpa(crania).consensus)
    assert set(map(frozenset, detected_pairs)) == set(map(frozenset, crania.scheme.pairs))
    left, right = np.transpose(crania.scheme.pairs)
    assert (crania.coordinates[:, left, 0] > crania.coordinates[:, right, 0]).all()


def test_simulated_crania_are_determined_by_seed():
    repeated = simulated_crania.__wrapped__(0)
    assert repeated.fingerprint == simulated_crania().fingerprint != simulated_crania(1).fingerprint


def test_reference_mesh_is_closed_and_contains_landmarks():
    crania = simulated_crania()
    mesh = crania.meshes[0]
    starts, ends = mesh.faces.astype(np.int64), np.roll(mesh.faces, 1, axis=1).astype(np.int64)
    vertex_count = len(mesh.vertices)
    assert np.array_equal(
        np.sort(starts * vertex_count + ends, None), np.sort(ends * vertex_count + starts, None)
    )
    assert np.linalg.det(mesh.vertices[mesh.faces]).sum() > 0
    assert KDTree(mesh.vertices).query(crania.coordinates[0])[0].max() < 1.5


def test_simulated_fossil_lacks_surface_at_missing_landmarks():
    fossil, reference = simulated_fossil(), simulated_crania()
    missing = fossil.missing[0]
    assert 8 <= missing.sum() <= 10
    assert missing[fossil.scheme.names.index("Bregma")]
    assert len(fossil.meshes[0].faces) < 0.9 * len(reference.meshes[0].faces)
    assert KDTree(fossil.meshes[0].vertices).query(fossil.coordinates[0, ~missing])[0].max() < 1.5
