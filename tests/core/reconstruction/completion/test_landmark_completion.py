from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import morpho_core as mc
from morpho_core.reconstruction.completion.error_study import (
    ACROSS_GROUPS,
    WHOLE_REFERENCE,
    WITHIN_GROUPS,
)
from tests.benchmarks.reconstruction import find_best_peer
from tests.shared_data import iterate_damage_trials, read_data_rows, read_landmark_table
from tests.simulated import (
    apply_random_pose,
    mask_landmarks,
    simulate_population,
    simulate_symmetric_shape,
)

METHODS = ("bayes", "ms", "tps", "rm", "mirror", "mirror-plane")
MISSING_INDICES = [0, 7, 13]


@pytest.fixture
def specimens():
    return simulate_population(np.random.default_rng(0), 13)


@given(st.sampled_from(METHODS), st.sampled_from([2, 3]), st.integers(0, 10))
def test_reconstruct_is_equivariant_and_keeps_observed_landmarks(method, dimensions, seed):
    rng = np.random.default_rng(seed)
    truth, *reference = simulate_population(rng, 9, dimensions=dimensions)
    pairs = [(index, index + 6) for index in range(6)]
    fit = mc.reconstruct(mask_landmarks(truth, MISSING_INDICES), reference, method, pairs=pairs)
    assert np.array_equal(
        np.delete(fit.coordinates, MISSING_INDICES, 0), np.delete(truth, MISSING_INDICES, 0)
    )
    assert np.linalg.norm(fit.coordinates - truth, axis=1).max() < 0.05 * mc.compute_centroid_size(
        truth
    )

    pose = mc.fit_similarity(truth, apply_random_pose(truth, rng))
    moved = mc.reconstruct(
        pose(mask_landmarks(truth, MISSING_INDICES)), reference, method, pairs=pairs
    )
    assert moved.coordinates == pytest.approx(pose(fit.coordinates), abs=1e-6)
    assert moved.expected_error == pytest.approx(pose.scale * fit.expected_error, abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_reconstruct_is_invariant_to_reference_unit(specimens, method):
    in_mm, in_m = (
        mc.reconstruct(
            mask_landmarks(specimens[0], MISSING_INDICES), unit * specimens[1:], method
        ).coordinates
        for unit in (1, 1e-3)
    )
    assert in_m == pytest.approx(in_mm, abs=1e-6)


@pytest.mark.parametrize("method", ["mirror", "mirror-plane"])
def test_mirroring_is_exact_for_symmetric_specimen(specimens, method):
    truth = apply_random_pose(
        simulate_symmetric_shape(np.random.default_rng(0)), np.random.default_rng(1)
    )
    fit = mc.reconstruct(mask_landmarks(truth, [0, 1, 2, 3, 4, 5, 12]), specimens, method)
    assert fit.coordinates[:6] == pytest.approx(truth[:6], abs=1e-8)
    assert fit.sample.status[0, [0, 6, 12]].tolist() == [
        mc.Status.MIRRORED,
        mc.Status.OBSERVED,
        mc.Status.ESTIMATED,
    ]


def test_spline_matches_geomorph():
    expected = read_data_rows("landmarks/expected/geomorph_tps_estimates.csv")
    for name in {row["dataset"] for row in expected}:
        for trial, truth, hidden_mask, reference in iterate_damage_trials(name):
            rows = [r for r in expected if (r["dataset"], r["trial"]) == (name, trial["trial"])]
            if rows:
                actual = mc.reconstruct(
                    mask_landmarks(truth, hidden_mask), reference, "tps"
                ).coordinates
                for row in rows:
                    expected_point = [float(row[axis]) for axis in "xyz"[: truth.shape[1]]]
                    tolerance = 1e-5 if len(reference) == 1 else 0.003
                    assert actual[int(row["landmark"]) - 1] == pytest.approx(
                        expected_point, abs=tolerance
                    )


def test_default_method_beats_best_peer_with_calibrated_ellipsoids():
    errors, inside_flags = [], []
    for _, truth, hidden_mask, reference in iterate_damage_trials("human_crania"):
        fit = mc.reconstruct(mask_landmarks(truth, hidden_mask), reference)
        errors.append(np.linalg.norm(fit.coordinates - truth, axis=1)[hidden_mask].mean())
        inside_flags += fit.inside(truth)[hidden_mask].tolist()
    assert np.mean(errors) < 0.87 * find_best_peer("human_crania")[1]
    assert 0.92 < np.mean(inside_flags) < 0.98


def test_published_regression_requires_enough_references():
    _, _, apes = read_landmark_table("ape_crania_2d")
    fit = mc.reconstruct(mask_landmarks(apes[0], [2]), apes[1:], "rm-published")
    assert np.linalg.norm(fit.coordinates - apes[0]) < 10
    with pytest.raises(mc.MorphoError, match="needs 23 references for 7 preserved landmarks"):
        mc.reconstruct(mask_landmarks(apes[0], [2]), apes[1:12], "rm-published")


def test_reconstruct_completes_every_damaged_mandible():
    names, _, mandibles = read_landmark_table("human_mandibles_damaged")
    sample = mc.Sample(mandibles, names)
    fit = mc.reconstruct(sample, sample)
    assert np.isfinite(fit.coordinates).all()
    assert len(fit.estimated_specimen_indices) == 60
    assert set(fit.reference_sizes[fit.estimated_specimen_indices]) == {85}
    assert not fit.warnings


@pytest.mark.parametrize("variant", ["none", "turned and rounded", "same name"])
def test_reconstruct_excludes_specimen_from_its_reference(specimens, variant):
    names = tuple(f"KNM {number}" for number in range(13))
    fossil = mc.Sample(
        mask_landmarks(specimens[:1], MISSING_INDICES), ("KNM 0" if "name" in variant else "x",)
    )
    expected = mc.reconstruct(fossil, specimens[1:]).coordinates
    reference = specimens.copy()
    if variant != "none":
        reference[0] = (reference[0] * [-1, -1, 1]).round(2) * (3 if "name" in variant else 1)
    fit = mc.reconstruct(fossil, mc.Sample(reference, names))
    assert fit.reference_sizes.tolist() == [12]
    assert fit.coordinates == pytest.approx(expected, abs=1e-3)


def test_reconstruct_matches_reordered_landmarks_by_name(specimens):
    names = tuple(f"point {letter}" for letter in "abcdefghijklmnopq")
    fossil = mc.Sample(mask_landmarks(specimens[:1], MISSING_INDICES), scheme=mc.Scheme(names))
    reference = mc.Sample(specimens[1:, ::-1], scheme=mc.Scheme(names[::-1]))
    expected = mc.reconstruct(fossil, specimens[1:]).coordinates
    assert mc.reconstruct(fossil, reference).coordinates == pytest.approx(expected)
    uppercase = mc.Sample(specimens[1:, ::-1], scheme=mc.Scheme(tuple(map(str.upper, names[::-1]))))
    assert mc.reconstruct(fossil, uppercase).coordinates == pytest.approx(expected)
    shifted = mc.Sample(specimens[1:], scheme=mc.Scheme(("another", *names[:-1])))
    with pytest.raises(mc.MorphoError, match="another list of landmarks"):
        mc.reconstruct(fossil, shifted)


def test_reconstruct_rejects_too_many_landmarks():
    forms = np.random.default_rng(0).normal(size=(5001, 3)) + np.zeros((3, 1, 1))
    with pytest.raises(mc.MorphoError, match="at most 5,000 landmarks"):
        mc.reconstruct(mask_landmarks(forms[0], MISSING_INDICES), forms[1:])


def create_named_sample(points):
    return mc.Sample(points[None], ("Sts 5",))


def test_errors_name_specimen_and_remedy(specimens):
    fossil, reference = specimens[0], specimens[1:]
    flat = simulate_symmetric_shape(np.random.default_rng(0))
    for points, invalid_reference, expected_message in [
        (mask_landmarks(fossil, range(15)), reference, "2 preserved landmarks.*Place more"),
        (mask_landmarks(flat, range(12)), reference, "in one plane.*Place one more"),
        (
            mask_landmarks(fossil, MISSING_INDICES)[:-1],
            reference,
            "16 landmarks in 3D.*17 landmarks.*same order",
        ),
        (
            mask_landmarks(fossil, MISSING_INDICES) * [-1, 1, 1],
            reference,
            "mirror image.*Mirror specimen",
        ),
        (
            mask_landmarks(fossil, MISSING_INDICES),
            specimens[:1],
            "only reference is itself.*Choose other",
        ),
    ]:
        with pytest.raises(mc.MorphoError, match=f"Sts 5.*{expected_message}"):
            mc.reconstruct(create_named_sample(points), invalid_reference)


def test_reconstruct_rejects_mirrored_reference(specimens):
    specimens[4] *= [1, -1, 1]
    with pytest.raises(mc.MorphoError, match="mirror images: Specimen 4 against"):
        mc.reconstruct(mask_landmarks(specimens[0], MISSING_INDICES), specimens[1:])


def test_reconstruct_rejects_inconsistent_pairs(specimens):
    with pytest.raises(mc.MorphoError, match="symmetry pairs do not fit"):
        mc.reconstruct(mask_landmarks(specimens[0], MISSING_INDICES), specimens[1:], pairs=[(0, 6)])


def test_failed_specimen_does_not_abort_batch(specimens):
    fossils = np.array(
        [mask_landmarks(specimens[0], MISSING_INDICES), mask_landmarks(specimens[1], range(16))]
    )
    fit = mc.reconstruct(fossils, specimens[2:])
    assert fit.estimated_specimen_indices == [0]
    assert np.isnan(fit.coordinates[1, :16]).all()
    assert fit.warnings[0].startswith("Specimen 2 was not reconstructed")


def test_error_study_matches_brute_force_leave_one_out(specimens):
    groups = ("a",) * 7 + ("b",) * 5
    reference = mc.Sample(specimens[1:], columns={"group": groups}, group_by="group")
    fit = mc.reconstruct(mask_landmarks(specimens[0], MISSING_INDICES), reference, error_study=True)
    filters = {
        WHOLE_REFERENCE: lambda a, b: True,
        WITHIN_GROUPS: str.__eq__,
        ACROSS_GROUPS: str.__ne__,
    }
    assert fit.study.designs == tuple(filters)
    for design, tested, percents in zip(
        filters, fit.get_tested_errors(0), fit.get_tested_errors(0, percent=True), strict=True
    ):
        for method, actual, actual_percents in zip(
            fit.study.methods, tested, percents, strict=True
        ):
            errors = []
            for test, truth in enumerate(reference.coordinates):
                rows = [
                    i for i in range(12) if i != test and filters[design](groups[i], groups[test])
                ]
                repeated = mc.reconstruct(
                    mask_landmarks(truth, MISSING_INDICES), reference.select(rows), method
                )
                errors.append(np.linalg.norm(repeated.coordinates - truth, axis=1)[MISSING_INDICES])
            assert actual == pytest.approx(np.mean(errors, axis=0), rel=1e-3), (design, method)
            expected_percents = (
                100 * np.array(errors) / mc.compute_centroid_size(reference.coordinates)[:, None]
            )
            assert actual_percents == pytest.approx(expected_percents.mean(axis=0), rel=1e-3)


def test_result_text_tables_and_serialization(specimens):
    fossil = mc.Sample(specimens[:1], ("Sts 5",), unit="mm").marked(
        0, MISSING_INDICES, mc.Status.MISSING
    )
    reference = mc.Sample(specimens[1:], unit="mm")
    fit = mc.reconstruct(fossil, reference, error_study=True)
    error = fit.expected_error[0, MISSING_INDICES].mean()
    assert fit.headline().startswith("3 landmarks estimated; expect an error of ")
    assert float(fit.headline().split()[-2]) == pytest.approx(error, rel=0.05)
    assert "12 complete specimens" in fit.methods_text()
    actual = np.linalg.norm(fit.coordinates[0] - specimens[0], axis=1)[MISSING_INDICES]
    assert fit.tables()[0].column("From the marked position (mm)") == pytest.approx(actual)
    assert fit.inputs == {"damaged": fossil.fingerprint, "reference": reference.fingerprint}
    repeated = mc.Reconstruction.unpack(*fit.pack())
    assert repeated.tables() == fit.tables()
    assert replace(repeated, is_single_specimen=True).coordinates.shape == (17, 3)


def test_reconstruct_detects_reflection_from_six_landmarks():
    _, _, humans = read_landmark_table("human_crania")
    rng, rejection_count = np.random.default_rng(0), 0
    for truth in humans[:20]:
        fossil = mask_landmarks(truth, rng.permutation(32)[6:])
        assert np.isfinite(mc.reconstruct(fossil, humans[20:]).coordinates).all()
        try:
            mc.reconstruct(fossil * [-1, 1, 1], humans[20:])
        except mc.MorphoError:
            rejection_count += 1
    assert rejection_count >= 17


def test_tested_errors_scale_with_specimen_size():
    forms = simulate_population(np.random.default_rng(0), 9)
    small, large = (
        mc.reconstruct(size * mask_landmarks(forms[0], [0, 1]), forms[1:], error_study=True)
        for size in (1, 2)
    )
    for design, errors in small.scale_tested_errors(0).items():
        np.testing.assert_allclose(large.scale_tested_errors(0)[design], 2 * errors)
    assert small.explain_result() != large.explain_result()
