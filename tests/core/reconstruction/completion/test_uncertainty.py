"""Calibration, and the things that must not pass for independent observations."""

from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.reconstruction.estimators.reference_set import ReferenceSet
from tests.benchmarks.validation import load_sample
from tests.fossil_trials import (
    draw_region_mask,
    generate_trials,
    list_held_out_sets,
    load_homo_faces,
    load_table,
    score_trials,
)
from tests.simulated import apply_random_pose, mask_landmarks, simulate_population

MISSING_INDICES = [2, 9, 30]


@pytest.fixture(scope="module")
def apes():
    return replace(load_sample("ape_crania"), unit="mm")


def mask_regions(coordinates, fraction):
    rng = np.random.default_rng(0)
    return np.array(
        [mask_landmarks(points, draw_region_mask(points, rng, fraction)) for points in coordinates]
    )


def digitize_twice(sample, deviation, has_column):
    noise = np.random.default_rng(0).normal(0, deviation, sample.coordinates.shape)
    return mc.Sample(
        np.concatenate([sample.coordinates, sample.coordinates + noise]),
        (*sample.names, *(f"second {index}" for index in range(len(sample)))),
        columns={"genus": 2 * sample.groups, "individual": 2 * sample.names},
        group_by="genus",
        individual_by="individual" if has_column else "",
        unit=sample.unit,
    )


def test_ellipsoids_are_calibrated_on_fossil_homo():
    fossils, recent = load_homo_faces()
    error, expected_error, coverage = score_trials(generate_trials(fossils, recent, 6))
    assert 0.92 < coverage < 0.98
    assert error < 4.5
    assert expected_error == pytest.approx(error, rel=0.15)


def test_ellipsoids_are_calibrated_on_distorted_apes():
    *_, coverage = score_trials(list_held_out_sets()["Artificially distorted apes from Pan"])
    assert 0.92 < coverage < 0.98


@pytest.mark.parametrize("first_method", ["bayes", "mirror"])
@pytest.mark.parametrize("remasked_indices", [[], [0, 5, 11]])
def test_earlier_estimates_in_fossil_are_estimated_again(apes, first_method, remasked_indices):
    fossil = apes.select(0).marked(0, range(20), mc.Status.MISSING)
    expected = mc.reconstruct(fossil, apes)
    completed = mc.reconstruct(fossil, apes, first_method).sample
    completed = completed.marked(0, remasked_indices, mc.Status.MISSING)
    actual = mc.reconstruct(completed, apes)
    assert actual.coordinates == pytest.approx(expected.coordinates)
    assert actual.expected_error == pytest.approx(expected.expected_error)
    assert actual.true_errors[0, :20] == pytest.approx(expected.true_errors[0, :20])
    assert f"{20 - len(remasked_indices)} earlier estimates" in actual.methods_text()


def test_advice_ignores_earlier_estimates(apes):
    fossil = apes.select(0).marked(0, range(20), mc.Status.MISSING)
    completed = mc.reconstruct(fossil, apes).sample.marked(0, [0], mc.Status.MISSING)
    expected, actual = (mc.advise(sample, apes, methods=("ms",)) for sample in (fossil, completed))
    assert actual.missing_count == 20
    assert actual.recommended_error == pytest.approx(expected.recommended_error)


@pytest.mark.parametrize(
    "analyze",
    [
        lambda fossil, reference: mc.reconstruct(fossil, reference, error_study=True),
        lambda fossil, reference: mc.advise(fossil, reference, methods=("ms",)),
        lambda fossil, reference: mc.error_on_fossil(fossil, reference, methods=("ms",)),
        lambda fossil, reference: mc.error_by_landmark(reference, methods=("ms",)),
        lambda fossil, reference: mc.place_fossil(fossil, reference, draws=100),
    ],
)
def test_earlier_estimates_in_reference_are_ignored(apes, analyze):
    fossil = apes.select(0).marked(0, MISSING_INDICES, mc.Status.MISSING)
    reference = apes.select(range(1, 10))
    for index in range(3):
        reference = reference.marked(index, range(10 * index, 10 * index + 8), mc.Status.MISSING)
    completed = mc.reconstruct(reference, apes.select(range(33, 40)), "ms").sample
    assert analyze(fossil, completed).tables()[0] == analyze(fossil, reference).tables()[0]


def test_placed_landmarks_count_as_preserved(apes):
    fossil = apes.select(0).marked(0, MISSING_INDICES, mc.Status.MISSING)
    fit = mc.reconstruct(fossil.marked(0, [4, 5], mc.Status.PLACED), apes)
    assert np.flatnonzero(fit.estimated_mask).tolist() == MISSING_INDICES
    assert fit.sample.status[0, 4] == mc.Status.PLACED


def test_incomplete_references_reduce_error(apes):
    tests, complete = apes.coordinates[1::4], apes.coordinates[:1]
    reference = np.concatenate([complete, mask_regions(apes.coordinates[2::2], 0.4)])
    baseline_error, *_ = score_trials(generate_trials(tests, complete, 2))
    error, _, coverage = score_trials(generate_trials(tests, reference, 2))
    assert error < 0.85 * baseline_error
    assert coverage > 0.92


def test_reference_needs_no_complete_specimen(apes):
    tests, references = apes.coordinates[1::4], apes.coordinates[::2]
    baseline_error, *_ = score_trials(generate_trials(tests, references, 1))
    error, *_ = score_trials(generate_trials(tests, mask_regions(references, 0.3), 1))
    assert error < 1.15 * baseline_error

    fossil = mask_landmarks(tests[0], MISSING_INDICES)
    fit = mc.reconstruct(fossil, mask_regions(references, 0.3), error_study=True)
    assert "26 incomplete references" in fit.methods_text()
    assert "complete specimens" not in fit.methods_text()
    with pytest.raises(mc.MorphoError, match=r"preserves 1 landmark \(8\)"):
        mc.reconstruct(fossil, mask_landmarks(references, [7]))


def test_unusable_incomplete_references_are_left_out_by_name(apes):
    coordinates = apes.coordinates[:12].copy()
    coordinates[1] = mask_landmarks(coordinates[1], range(2, 41))
    coordinates[2] = mask_landmarks(coordinates[2], [0]) * [-1, 1, 1]
    fit = mc.reconstruct(mask_landmarks(apes.coordinates[20], MISSING_INDICES), coordinates)
    assert fit.reference_sizes.tolist() == [10]
    assert fit.warnings == (
        "Left out of the reference, as too incomplete: Specimen 2.",
        "Left out of the reference, as mirrored: Specimen 3.",
    )


def test_error_study_imputes_without_the_test_specimen():
    specimens = simulate_population(np.random.default_rng(0), 9)
    reference = np.concatenate([specimens[1:5], mask_regions(specimens[5:], 0.3)])
    fit = mc.reconstruct(mask_landmarks(specimens[0], [0, 7]), reference, error_study=True)
    for method, actual in zip(fit.study.methods, fit.get_tested_errors(0)[0], strict=True):
        errors = []
        for index, points in enumerate(reference[:4]):
            others = np.delete(reference, index, axis=0)
            repeated = mc.reconstruct(mask_landmarks(points, [0, 7]), others, method)
            errors.append(np.linalg.norm(repeated.coordinates - points, axis=1)[[0, 7]])
        assert actual == pytest.approx(np.mean(errors, axis=0), rel=1e-3), method


@pytest.mark.parametrize("reference_size", [1, 2, 20])
@pytest.mark.parametrize("preserved_count", [6, 30])
@pytest.mark.parametrize(
    "variant", ["rounded", "cm", "moved", "mirrored", "relabelled", "redigitised", "incomplete"]
)
def test_copy_of_fossil_is_left_out_of_reference(apes, variant, preserved_count, reference_size):
    rng = np.random.default_rng(0)
    points = apes.coordinates[0]
    partner_indices = np.arange(41)
    for left, right in mc.find_pairs(mc.gpa(apes).consensus):
        partner_indices[[left, right]] = right, left
    copy = {
        "rounded": points.round(1),
        "cm": (points / 10).round(2),
        "moved": apply_random_pose(points.round(1), rng),
        "mirrored": points.round(1) * [1, -1, 1],
        "relabelled": points[partner_indices].round(1) * [-1, 1, 1],
        "redigitised": points + rng.normal(0, 0.3, points.shape),
        "incomplete": mask_landmarks(points.round(1), [3]),
    }[variant]
    fossil = mask_landmarks(points, rng.permutation(41)[preserved_count:])
    others = apes.coordinates[1 : 1 + reference_size]
    fit = mc.reconstruct(fossil, np.concatenate([[copy], others]))
    assert fit.reference_sizes.tolist() == [reference_size]
    assert fit.coordinates == pytest.approx(mc.reconstruct(fossil, others).coordinates, abs=0.01)


def test_individual_of_fossil_is_left_out_of_reference(apes):
    labels = ("7", "7", *map(str, range(10, 59)))
    sample = replace(apes.with_column("individual", labels), individual_by="individual")
    fossil = sample.select(0).marked(0, MISSING_INDICES, mc.Status.MISSING)
    assert mc.reconstruct(fossil, sample).reference_sizes.tolist() == [49]
    assert apes.names[1] not in mc.place_fossil(fossil, sample, draws=100).sample.names


@pytest.mark.parametrize(("deviation", "has_column"), [(0.3, False), (1, False), (3, True)])
@pytest.mark.parametrize(
    "analyze",
    [
        lambda fossil, sample: mc.reconstruct(fossil, sample, error_study=True).tables()[1],
        lambda fossil, sample: mc.advise(fossil, sample, known=True, methods=("rm",)).tables()[0],
        lambda fossil, sample: mc.error_by_species(sample, methods=("ms",)).errors_table(),
        lambda fossil, sample: mc.error_by_landmark(sample, methods=("ms",)).tables()[0],
    ],
)
def test_repeated_digitisations_do_not_change_tested_errors(apes, analyze, deviation, has_column):
    fossil = apes.select(1).marked(0, MISSING_INDICES, mc.Status.MISSING)
    sample = apes.select(range(0, 33, 3))
    expected = analyze(fossil, sample)
    actual = analyze(fossil, digitize_twice(sample, deviation, has_column))
    assert actual.column("Mean error (mm)") == pytest.approx(
        expected.column("Mean error (mm)"), rel=1e-3
    )


def test_individual_in_two_groups_is_never_its_own_reference(apes):
    sample = digitize_twice(apes.select(range(9)), 3, has_column=True)
    sample = sample.with_column("genus", 9 * ["first"] + 9 * ["second"])
    fossil = apes.select(10).marked(0, MISSING_INDICES, mc.Status.MISSING)
    fit = mc.reconstruct(fossil, sample, "ms", error_study=True)
    errors = []
    for index in range(18):
        others = [
            other for other in range(18) if other // 9 != index // 9 and other % 9 != index % 9
        ]
        damaged = sample.select(index).marked(0, MISSING_INDICES, mc.Status.MISSING)
        errors.append(np.nanmean(mc.reconstruct(damaged, sample.select(others), "ms").true_errors))
    assert fit.average_tested_errors()[2, 1] == pytest.approx(np.mean(errors), rel=1e-3)

    trials = mc.error_by_landmark(sample, methods=("ms",)).trials
    names = [name for trial in trials for name in trial.specimen_names]
    assert len({sample.index(name) % 9 for name in names}) == len(names) == 6


def test_real_replicates_are_found_from_shape():
    rows, lizards = load_table("statistics/inputs/lizard_heads.csv")
    retained_names = ReferenceSet(mc.Sample(lizards, [row["id"] for row in rows])).sample.names
    assert len({name.split("_")[0] for name in retained_names}) == 49
    assert len(retained_names) <= 52


@pytest.mark.parametrize("name", ["ape_crania", "human_crania", "ape_crania_2d"])
def test_distinct_individuals_are_not_taken_for_repeats(name):
    assert not ReferenceSet(load_sample(name)).warnings


def test_repeats_of_test_specimens_are_found_in_a_large_reference():
    specimens = simulate_population(np.random.default_rng(0), 1100)
    reference_set = ReferenceSet(mc.Sample(np.concatenate([specimens, specimens.round(2)])))
    test_index = reference_set.sample.index("Specimen 1000")
    indices = reference_set.exclude_individuals(
        np.arange(len(reference_set.sample)), np.array([test_index])
    )
    assert "Specimen 2100" not in reference_set.sample.select(indices).names


def test_coarsely_rounded_copy_is_refused_as_only_reference(apes):
    points = apes.coordinates[0] / 15
    with pytest.raises(mc.MorphoError, match="only reference is itself"):
        mc.reconstruct(mask_landmarks(points, MISSING_INDICES), points.round(1))
