from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import morpho_core as mc
from morpho_core.model.errors import Cancelled, MorphoError
from morpho_core.model.progress import SILENT, Progress
from morpho_core.reconstruction.completion.settings import METHOD_TITLES
from morpho_core.reconstruction.estimators.reference import AlignedReference
from morpho_core.reconstruction.validation.damage_analysis import (
    RANDOM_DAMAGE,
    REGIONAL_DAMAGE,
    draw_removal_ranks,
)
from morpho_core.reconstruction.validation.specimen_pool import SpecimenPool
from morpho_core.reconstruction.validation.trials import measure_masked_errors
from tests.shared_data import read_landmark_table

FAST_OPTIONS = {"methods": ("ms", "tps"), "tests": 4}


@cache
def load_sample(name, landmarks=None):
    names, groups, coordinates = read_landmark_table(name)
    columns = {"genus": tuple(groups)}
    selected = coordinates if landmarks is None else coordinates[:, list(landmarks)]
    return mc.Sample(selected, tuple(names), columns=columns, group_by="genus", unit="mm")


def load_apes_2d():
    return load_sample("ape_crania_2d")


@pytest.mark.parametrize("method", [m for m in METHOD_TITLES if m != "rm-published"])
def test_masked_errors_match_reconstruct(method):
    apes = load_sample("ape_crania").coordinates
    hidden_mask = np.isin(np.arange(41), [2, 9, 30])
    errors = measure_masked_errors(
        AlignedReference.from_coordinates(apes[3:20]), apes[:3], hidden_mask, [method], SILENT
    )
    fit = mc.reconstruct(np.where(hidden_mask[:, None], np.nan, apes[:3]), apes[3:20], method)
    expected = np.linalg.norm(fit.coordinates - apes[:3], axis=2)[:, hidden_mask].mean(axis=1)
    assert errors[0] == pytest.approx(expected)


def test_pool_excludes_renamed_copies_of_test_specimens():
    apes = load_sample("ape_crania").coordinates[:15]
    duplicated = mc.Sample(np.concatenate([apes, apes[:, :, [1, 2, 0]] + 50]))
    pool = SpecimenPool(duplicated, seed=3)
    tests, reference_indices = pool.split_for_reference_group("All specimens", 5)
    assert pool.sample.names == duplicated.names[:15]
    assert sorted([*tests["All specimens"], *reference_indices]) == list(range(15))


def test_error_by_species_is_lowest_within_species():
    result = mc.error_by_species(load_apes_2d(), methods=("ms", "rm"))
    assert {trial.reference_size for trial in result.trials} == {44}
    for genus in ("Gorilla", "Pan", "Pongo"):
        assert (
            min(
                result.filter_trials(test_group=genus), key=lambda t: t.average_errors().mean()
            ).reference_name
            == genus
        )
    trial = result.trials[0]
    sizes = mc.compute_centroid_size(
        load_apes_2d().coordinates[list(map(load_apes_2d().index, trial.specimen_names))]
    )
    percents = result.errors_table().column("% of centroid size")
    assert percents[0] == pytest.approx(np.mean(100 * trial.errors[0].mean(axis=1) / sizes))
    unequal = mc.error_by_species(load_apes_2d(), equal_references=False, **FAST_OPTIONS)
    assert {trial.reference_size for trial in unequal.trials} == {55, 50}


def test_error_by_reference_size_finds_crossover():
    mice = load_sample("mouse_crania", tuple(range(2, 55, 5))).select(range(90))
    result = mc.error_by_reference_size(mice, methods=("ms", "tps", "rm"), tests=8)
    sizes = [trial.reference_size for trial in result.trials]
    assert (sizes[0], sizes[-1]) == (1, 82)
    means = np.array([trial.average_errors().mean(axis=1) for trial in result.trials])
    is_better = means[:, 2] < means[:, :2].min(axis=1)
    start = sizes.index(result.find_crossover_size())
    assert is_better[start:].all() and not is_better[start - 1]
    assert f"from {sizes[start]} references" in result.headline()


def test_regional_damage_is_contiguous_and_raises_spline_error():
    apes = load_sample("ape_crania")
    for rank in draw_removal_ranks(
        apes.coordinates[0], REGIONAL_DAMAGE, 5, np.random.default_rng(0)
    ):
        in_order = apes.coordinates[0, rank.argsort()]
        assert (np.diff(cdist(in_order[:1], in_order)) >= 0).all()
    result = mc.error_by_damage(apes.select(range(22)), methods=("tps",), references=1)
    random, region = (
        [trial.average_errors().mean() for trial in result.filter_trials(damage=kind)]
        for kind in (RANDOM_DAMAGE, REGIONAL_DAMAGE)
    )
    assert np.mean(region[4:]) > 1.3 * np.mean(random[4:])
    assert {trial.reference_size for trial in result.trials} == {1}


def test_error_by_landmark_finds_noisy_landmark_and_mirrors_only_pairs():
    humans = load_sample("human_crania")
    coordinates = humans.coordinates.copy()
    coordinates[:, 20] += np.random.default_rng(0).normal(0, 15, (50, 3))
    scheme = replace(humans.scheme, regions=("Base",) * 17 + ("Face",) * 15)
    noisy = replace(humans, coordinates=coordinates, scheme=scheme)
    result = mc.error_by_landmark(noisy, methods=("ms", "mirror"), tests=8)
    assert result.landmark_means[0].argmax() == 20
    assert np.isfinite(result.landmark_means[1]).sum() == 24
    rows = {(row[0], row[2]): row[4] for row in result.tabulate_regions().rows}
    assert rows["Face", "Mean substitution"] == pytest.approx(result.landmark_means[0, 17:].mean())
    assert [region for region, method in rows if method == "Mirroring"] == ["Paired"]


def test_error_on_fossil_tests_only_preserved_landmarks():
    apes = load_apes_2d().marked(0, [1, 4], mc.Status.MISSING)
    result = mc.error_on_fossil(apes, load_apes_2d(), methods=("tps", "rm"))
    assert result.landmark_indices.tolist() == [0, 2, 3, 5, 6, 7]
    assert [trial.reference_size for trial in result.trials] == [58, 54, 54, 162, 166]
    fit = mc.reconstruct(apes.select(0).marked(0, [2], mc.Status.MISSING), load_apes_2d(), "tps")
    assert result.trials[-1].errors[0, 1, 0] == pytest.approx(fit.true_errors[0, 2], rel=1e-3)
    repeated = mc.error_on_fossil(fit.sample, load_apes_2d(), methods=("tps",))
    assert repeated.landmark_indices.tolist() == [0, 3, 5, 6, 7]


@pytest.mark.parametrize(
    ("analysis", "figure"),
    [
        (mc.error_by_species, mc.species_errors_figure),
        (mc.error_by_reference_size, mc.reference_size_figure),
        (mc.error_by_damage, mc.damage_errors_figure),
        (mc.error_by_landmark, mc.region_errors_figure),
    ],
)
def test_minimal_sample_gives_serializable_result(analysis, figure):
    """With three specimens regression cannot serve, and in 2D nor can mirroring."""
    result = analysis(load_apes_2d().coordinates[:3], methods=("rm", "mirror", "ms"))
    stored = type(result).unpack(*result.pack())
    assert stored.successful_methods == ["ms"]
    assert stored.methods_text() == result.methods_text()
    assert "nan" not in stored.headline() + stored.explain_result()
    assert all(len(row) == len(table.columns) for table in stored.tables() for row in table.rows)
    assert [text.get_text() for text in figure(stored).legends[0].texts] == ["Mean substitution"]


def test_seed_determines_test_specimens():
    first, same, other = (
        mc.error_by_landmark(load_apes_2d(), seed=s, **FAST_OPTIONS) for s in (1, 1, 2)
    )
    assert first.fingerprint == same.fingerprint
    assert first.trials[0].specimen_names != other.trials[0].specimen_names


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (range(2), {}, "too few to give 2 test specimens"),
        (range(9), {"reference": "Homo"}, "No complete specimen is in a group “Homo”"),
        (range(9), {"methods": ()}, "Methods: choose at least one"),
        (range(4), {"methods": ("mirror",)}, "None of the selected methods"),
    ],
)
def test_error_by_reference_size_rejects_invalid_input(rows, options, message):
    with pytest.raises(MorphoError, match=message):
        mc.error_by_reference_size(load_apes_2d().select(rows), **options)


def test_landmark_limit_and_cancellation():
    with pytest.raises(MorphoError, match="to 300 landmarks"):
        mc.error_by_species(np.ones((5, 301, 3)))
    with pytest.raises(Cancelled):
        mc.error_by_damage(load_apes_2d(), progress=Progress(cancelled=lambda: True))
