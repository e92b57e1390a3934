"""Faults planted in intact landmarks, and whether the checks find and repair them."""

import numpy as np

import morpho_core as mc


def _choose_two_landmarks(points, rng):
    return rng.choice(np.flatnonzero(~np.isnan(points[:, 0])), 2, replace=False)


def mirror_specimen(points, rng):
    points[:, rng.integers(points.shape[1])] *= -1


def change_unit(points, rng):
    points *= rng.choice([0.001, 0.1, 10, 1 / 25.4])


def swap_two_landmarks(points, rng):
    pair = _choose_two_landmarks(points, rng)
    points[pair] = points[pair[::-1]]


def shift_landmark_run(points, rng):
    start = rng.integers(len(points) - 3)
    points[start : start + 4] = np.roll(points[start : start + 4], 1, axis=0)


def shuffle_landmarks(points, rng):
    rng.shuffle(points)


def displace_landmark(points, rng):
    """Move one landmark by half the specimen's RMS radius."""
    step = rng.normal(size=points.shape[1])
    radius = np.sqrt(np.nanvar(points, axis=0).sum())
    points[_choose_two_landmarks(points, rng)[0]] += 0.5 * radius * step / np.linalg.norm(step)


def insert_missing_code(points, rng):
    points[_choose_two_landmarks(points, rng)[0]] = rng.choice([9999, -999])


def hide_region(points, rng):
    """Return `points` without a random quarter, and the index of the landmark next to the gap."""
    center = points[rng.choice(np.flatnonzero(~np.isnan(points[:, 0])))]
    order = np.argsort(np.linalg.norm(points - center, axis=1))
    hidden_count = np.sum(~np.isnan(points[:, 0])) // 4
    damaged = points.copy()
    damaged[order[:hidden_count]] = np.nan
    return damaged, int(order[hidden_count])


def displace_beside_gap(points, index, distance, rng):
    """Return `points` with landmark `index` moved by `distance` in a random direction."""
    step, displaced = rng.normal(size=points.shape[1]), points.copy()
    displaced[index] += distance * step / np.linalg.norm(step)
    return displaced


def shear_specimen(points, rng, shear=0.3):
    """Return `points` sheared along one random principal axis, in proportion to another."""
    axes = np.linalg.eigh(np.cov(points[~np.isnan(points[:, 0])].T))[1].T
    first, second = rng.permutation(axes)[:2]
    return points + shear * np.outer(points @ first, second)


FAULTS = {
    mirror_specimen: "mirrored",
    change_unit: "scale",
    swap_two_landmarks: "order",
    shift_landmark_run: "order",
    shuffle_landmarks: "order",
    displace_landmark: "wild",
    insert_missing_code: "wild",
}


def plant_and_check(intact, plant, fault, rng, count):
    """Return, for `count` corrupted specimens, whether each was reported and correctly repaired."""
    rows = rng.choice(len(intact), count, replace=False)
    corrupted = intact.copy()
    for row in rows:
        plant(corrupted[row], rng)
    sample = mc.Sample(corrupted)
    findings = mc.check_sample(sample)
    outcomes = []
    for row in rows:
        specimen_findings = [
            finding for finding in findings if finding.specimen == sample.names[row]
        ]
        repairs = [
            finding.repairs[0]
            for finding in specimen_findings
            if finding.fault.replace("sides", "order") == fault
        ]
        repaired = mc.repaired(sample.select(row), repairs).coordinates
        is_repaired = bool(repairs and len(repaired)) and _matches_truth(repaired[0], intact[row])
        outcomes.append((bool(specimen_findings), is_repaired))
    return outcomes


def _matches_truth(points, truth):
    shared = ~np.isnan(points + truth)[:, 0]
    fit = mc.fit_similarity(points[shared], truth[shared], scale=False)
    is_retained = shared.sum() >= (~np.isnan(truth[:, 0])).sum() - 1
    return is_retained and np.allclose(fit(points[shared]), truth[shared], atol=1e-6)
