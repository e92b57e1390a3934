"""A small and a large input for every task, from any seed.

Small inputs are simulated. Large ones are real meshes wherever the task takes meshes.
"""

import math
import pickle
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import pdist, squareform

import morpho_core as mc
from morpho_core.model.concatenation import concatenate_samples
from tests.benchmarks import real_inputs
from tests.benchmarks.measuring import get_benchmark_directory
from tests.simulated import mask_landmarks, simulate_population

SIZES = ("small", "large")


def _pool_simulations(simulate, count, seed):
    """Return `count` specimens, taken evenly from as many simulated samples as necessary."""
    sample_count = math.ceil(count / len(simulate(seed)))
    pooled = concatenate_samples([simulate(seed + index) for index in range(sample_count)])
    return pooled.select(np.linspace(0, len(pooled) - 1, count).round().astype(int))


def _make_crania(count, seed):
    return replace(_pool_simulations(mc.simulated_crania, count, seed), meshes=())


def _make_fossil_and_crania(count, seed):
    return {"Crania": _make_crania(count, seed), "Fossil": mc.simulated_fossil(seed)}


def _make_sheared_and_crania(count, seed):
    return {"Crania": _make_crania(count, seed), "Sheared": mc.simulated_distorted(seed)}


def _make_broken_scan(count, seed):
    return {"Fossil": mc.simulated_fossil(seed)}


def _make_scans(count, seed):
    return {"Scans": mc.simulate_cranium_scans(count, seed)}


def _make_fossil_and_scans(count, seed):
    return {**_make_scans(count, seed), "Fossil": mc.simulate_broken_scan(seed)}


def _make_broken_vault(piece_count, seed):
    return {"Skullcap": mc.simulate_broken_vault(seed, piece_count)}


def _make_molars(count, seed):
    return {"Molars": mc.simulated_molars(count, seed, vertices=5000)}


def _make_unknown_and_molars(count, seed):
    molars = _make_molars(count + 1, seed)["Molars"]
    return {"Molars": molars.select(range(count)), "Unknown": mc.Sample(meshes=molars.meshes[-1:])}


def _make_partly_digitised(count, seed):
    molars = _make_molars(count, seed)["Molars"]
    coordinates = molars.coordinates.copy()
    coordinates[2:] = np.nan
    return {"Molars": replace(molars, coordinates=coordinates)}


def _make_two_molars(vertices, seed):
    return {"Molars": mc.simulated_molars(2, seed, vertices)}


def _make_distance_table(count, seed):
    distances = squareform(pdist(np.random.default_rng(seed).normal(size=(count, 4))))
    names = tuple(f"Tooth {number + 1}" for number in range(count))
    columns = {name: tuple(map(str, row)) for name, row in zip(names, distances, strict=True)}
    return {"Distances": mc.Sample(names=names, columns=columns)}


def _make_vaults(count, seed):
    return {"Vaults": _pool_simulations(mc.simulated_vaults, count, seed)}


def _make_canines(count, seed):
    return {"Canines": mc.simulated_canines(count, seed=seed)}


def _make_fragments(count, seed):
    return {"Fragments": _pool_simulations(mc.simulated_fragments, count, seed)}


def _make_fragments_and_living(count, seed):
    return {"Living": mc.simulated_skeletons(seed), **_make_fragments(count, seed)}


def _make_replicates(count, seed):
    crania = _make_crania(count // 2, seed)
    coordinates = np.random.default_rng(seed).normal(np.tile(crania.coordinates, (2, 1, 1)), 0.4)
    columns = {"Individual": crania.names * 2}
    return {"Replicates": mc.Sample(coordinates, columns=columns, individual_by="Individual")}


def _make_species_and_tree(count, seed):
    return {"Species": mc.simulate_species(seed, count), "Tree": mc.simulate_tree(seed, count)}


def _make_crania_sample(count, seed):
    return {"Crania": _make_crania(count, seed)}


def _make_measured_crania(count, seed):
    crania = _make_crania(count, seed)
    lengths = np.linalg.norm(crania.coordinates[:, 1:5] - crania.coordinates[:, :1], axis=2)
    columns = {
        f"Length {number}": tuple(map(str, cells)) for number, cells in enumerate(lengths.T, 1)
    }
    return {"Crania": replace(crania, columns={**crania.columns, **columns})}


def _scale_input(factory, unit, small_count, large_count):
    return (factory, small_count, unit), (factory, large_count, unit)


_SMALL_MOLARS = (_make_molars, 4, "molars")
_TWO_MOLARS = (_make_two_molars, 2000, "vertices")
_REAL_MOLARS = (real_inputs.load_molars, 16, "real molars")
_REAL_SKULLS = (real_inputs.load_skulls, 6, "mouse skulls")
_REAL_TALI = (real_inputs.load_tali, 6, "tali")
# The small and the large input, each as a sample factory, a count, and the count's unit.
_INPUTS_BY_JOB = {
    "statistics": _scale_input(_make_crania_sample, "crania", 18, 600),
    "reconstruct": _scale_input(_make_fossil_and_crania, "crania", 18, 120),
    "compare": (_SMALL_MOLARS, _REAL_MOLARS),
    "dimorphism": _scale_input(_make_canines, "canines", 10, 300),
}
_INPUTS_BY_TASK = {
    "measurement_error": _scale_input(_make_replicates, "digitisations", 18, 600),
    "phylogenetic_signal": _scale_input(_make_species_and_tree, "species", 18, 600),
    "pgls": _scale_input(_make_species_and_tree, "species", 18, 600),
    "pls": _scale_input(_make_measured_crania, "crania", 18, 600),
    "complete_surface": (
        (_make_broken_scan, 1, "cranium"),
        (real_inputs.load_cut_gorilla, 1, "gorilla cranium"),
    ),
    "reconstruct_scan": (
        (_make_fossil_and_scans, 2, "scans"),
        (real_inputs.load_cut_skull_and_skulls, 4, "mouse skulls"),
    ),
    "shape_model": ((_make_scans, 2, "scans"), (real_inputs.load_femora, 6, "femora")),
    "assemble": (
        (_make_broken_vault, 2, "pieces"),
        (real_inputs.load_head_fragments, 5, "real fragments"),
    ),
    "slide": _scale_input(_make_vaults, "vaults", 6, 60),
    "retrodeform": _scale_input(_make_sheared_and_crania, "crania", 18, 600),
    "align": (_SMALL_MOLARS, _REAL_TALI),
    "prepare_meshes": (_SMALL_MOLARS, _REAL_SKULLS),
    "transfer_landmarks": (
        (_make_partly_digitised, 4, "molars"),
        (real_inputs.load_partly_digitised_skulls, 4, "mouse skulls"),
    ),
    "classify": (
        (_make_unknown_and_molars, 4, "molars"),
        (real_inputs.load_unknown_and_molars, 16, "real molars"),
    ),
    "surface_landmarks": (_TWO_MOLARS, (real_inputs.load_skulls, 1, "mouse skull")),
    "register": (_TWO_MOLARS, (real_inputs.load_tali, 2, "tali")),
    "diffuse_table": _scale_input(_make_distance_table, "specimens", 15, 500),
    "dimorphism_multivariate": _scale_input(_make_fragments, "skeletons", 16, 480),
    "dimorphism_resampling": _scale_input(_make_fragments_and_living, "skeletons", 16, 480),
}


def make_task_samples(task, size, seed):
    """Return a description of the input, and its samples by name. They are cached on disk."""
    if not task.inputs:
        return "defaults", {}
    factory, count, unit = _INPUTS_BY_TASK.get(task.id, _INPUTS_BY_JOB[task.job])[SIZES.index(size)]
    path = get_benchmark_directory() / f"{factory.__name__}-{count}-{seed}.pickle"
    if not path.exists():
        path.write_bytes(pickle.dumps(factory(count, seed)))
    return f"{count:,} {unit}", pickle.loads(path.read_bytes())


def write_samples(samples, output_directory):
    """Write `samples` as the files that a user would have, and return the paths."""
    paths = []
    for name, sample in samples.items():
        if sample.landmark_count or not sample.has_meshes:
            paths.append(mc.write_landmarks(sample, output_directory / f"{name}.csv"))
        if sample.has_meshes:
            paths.append(mc.write_meshes(sample, output_directory / f"{name} scans"))
    return paths


def make_dense_landmarks(specimens, landmarks, seed):
    """Return bilaterally symmetric (specimens, landmarks, 3) coordinates."""
    pairs = landmarks * 9 // 20
    rng = np.random.default_rng(seed)
    return simulate_population(rng, specimens, pairs=pairs, midline=landmarks - 2 * pairs)


def remove_quarter(points):
    """Set the quarter of `points` nearest to the first one to NaN."""
    return mask_landmarks(
        points, np.linalg.norm(points - points[0], axis=1).argsort()[: len(points) // 4]
    )
