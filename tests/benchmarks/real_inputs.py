"""Real meshes as benchmark inputs. Each function returns samples by name, drawn from `seed`."""

from dataclasses import replace

import numpy as np

import morpho_core as mc
from tests import surface_sets
from tests.broken_bones import load_vienna_head
from tests.damaged_scans import DamagedScan, load_gorilla

_GENUS_COUNT = 4


def _draw_specimens(sample, count, seed):
    return sample.select(np.sort(np.random.default_rng(seed).permutation(len(sample))[:count]))


def load_molars(count, seed):
    """Return digitised molars in four groups: the largest genera, and the rest."""
    molars = _draw_specimens(surface_sets.load_rotated_sample("molars58", seed=seed), count, seed)
    genera = sorted(molars.group_members, key=lambda genus: -len(molars.group_members[genus]))
    groups = [genus if genus in genera[: _GENUS_COUNT - 1] else "Other" for genus in molars.groups]
    return {"Molars": replace(molars, columns={"genus": tuple(groups)})}


def load_unknown_and_molars(count, seed):
    molars = surface_sets.load_rotated_sample("platyrrhine50", seed=seed)
    molars = _draw_specimens(molars, count + 1, seed)
    return {"Molars": molars.select(range(count)), "Unknown": mc.Sample(meshes=molars.meshes[-1:])}


def load_tali(count, seed):
    tali = surface_sets.load_rotated_sample("tali27", seed=seed)
    return {"Tali": _draw_specimens(tali, count, seed)}


def load_femora(count, seed):
    return {"Femora": _draw_specimens(surface_sets.load_femora(), count, seed)}


def load_skulls(count, seed):
    return {"Skulls": _draw_specimens(surface_sets.load_mouse_skulls(None), count, seed)}


def load_partly_digitised_skulls(count, seed):
    skulls = load_skulls(count, seed)["Skulls"]
    return {"Skulls": surface_sets.clear_landmarks(skulls, slice(2, None))}


def _cut_specimen(mesh, landmarks, center):
    damage = DamagedScan.from_nearest_fifth(mesh, landmarks, center)
    return mc.Sample(damage.landmarks[None], ["Fossil"], meshes=[damage.bone])


def load_cut_skull_and_skulls(count, seed):
    skulls = load_skulls(count + 1, seed)["Skulls"]
    landmarks = skulls.coordinates[-1]
    fossil = _cut_specimen(skulls.meshes[-1], landmarks, landmarks[seed % len(landmarks)])
    return {"Skulls": skulls.select(range(count)), "Fossil": fossil}


def load_cut_gorilla(count, seed):
    """Return the gorilla cut around a lateral landmark, so that its mirror image can fill it."""
    mesh, landmarks = load_gorilla()
    pairs = mc.find_pairs(landmarks)
    widest = max(pairs, key=lambda pair: np.linalg.norm(np.subtract(*landmarks[list(pair)])))
    fossil = _cut_specimen(mesh, landmarks, landmarks[widest[seed % 2]])
    return {"Fossil": replace(fossil, scheme=replace(fossil.scheme, pairs=pairs))}


def load_head_fragments(count, seed):
    return {"Head": mc.Sample(meshes=load_vienna_head()[:count])}
