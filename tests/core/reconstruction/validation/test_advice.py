from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.landmarks.procrustes import compute_centroid_size
from morpho_core.model.errors import MorphoError
from morpho_core.reconstruction.validation.advice_result import Advice, MethodChoice
from morpho_core.reconstruction.validation.paper_rules import apply_paper_rules
from tests.shared_data import read_landmark_table


@pytest.fixture
def apes():
    names, groups, coordinates = read_landmark_table("ape_crania_2d")
    sample = mc.Sample(coordinates, tuple(names), columns={"g": tuple(groups)}, group_by="g")
    return sample.select([*range(12), *range(59, 68), *range(113, 120)])


def mask_two_landmarks(sample, row):
    return sample.select(row).marked(0, [0, 3], mc.Status.MISSING)


@pytest.mark.parametrize(
    ("known", "references", "variable", "missing_count", "method"),
    [
        (True, 150, True, 9, "rm"),
        (True, 149, False, 4, "ms"),
        (True, 149, True, 4, "tps"),
        (True, 149, False, 3, "tps"),
        (False, 301, False, 9, "rm"),
        (False, 301, True, 9, "tps"),
        (False, 200, False, 9, "ms"),
        (False, 200, True, 9, "tps"),
        (False, 200, False, 1, "tps"),
    ],
)
def test_apply_paper_rules(known, references, variable, missing_count, method):
    assert apply_paper_rules(known, references, variable, missing_count, 13).method == method


def test_known_species_is_tested_within_its_group(apes):
    advice = mc.advise(mask_two_landmarks(apes, 12), apes, known=True, methods=("bayes", "ms"))
    assert advice.paper_choice == MethodChoice("tps", "Pan")
    own_group_trial = advice.trials[1]
    assert sorted(own_group_trial.specimen_names) == sorted(apes.names[13:21])
    test = mask_two_landmarks(apes, apes.index(own_group_trial.specimen_names[0]))
    fit = mc.reconstruct(test, apes.select(range(13, 21)), "ms")
    relative_error = np.nanmean(fit.true_errors) / compute_centroid_size(
        apes.coordinates[apes.index(own_group_trial.specimen_names[0])]
    )
    assert own_group_trial.errors[1, 0, 0] / own_group_trial.centroid_sizes[0] == pytest.approx(
        relative_error, rel=1e-3
    )


def test_unknown_species_is_tested_by_leaving_groups_out(apes):
    advice = mc.advise(mask_two_landmarks(apes, 12), apes, methods=("ms",))
    assert advice.groups == ("", "Pan", "Gorilla")
    whole_reference_trial = advice.trials[0]
    fit = mc.reconstruct(mask_two_landmarks(apes, 0), apes.select(range(13, 28)), "ms")
    error = whole_reference_trial.errors[
        0, whole_reference_trial.specimen_names.index(apes.names[0]), 0
    ]
    scale = compute_centroid_size(apes.coordinates[12]) / compute_centroid_size(apes.coordinates[0])
    assert error == pytest.approx(scale * np.nanmean(fit.true_errors), rel=0.02)


def test_recommendation_requires_significant_improvement(apes):
    advice = mc.advise(mask_two_landmarks(apes, 12), apes, methods=("ms", "tps", "bayes"))
    rng = np.random.default_rng(0)

    def replace_errors(gain):
        trials = [replace(t, errors=rng.normal(5, 1, t.errors.shape)) for t in advice.trials]
        trials[1].errors[1] -= gain
        return replace(advice, trials=tuple(trials))

    assert (
        np.mean([replace_errors(0).recommended == MethodChoice("bayes", "") for _ in range(100)])
        > 0.9
    )
    better = replace_errors(2)
    assert better.recommended == MethodChoice("tps", "Pan")
    assert better.held_out_error == pytest.approx(better.recommended_error)
    assert "biased low" in better.explain_result()


@pytest.mark.parametrize("rows", [[0], [0, 13], [0, 1, 2], [0, 1, 13]])
@pytest.mark.parametrize("known", [False, True])
def test_advise_accepts_minimal_reference(apes, rows, known):
    advice = mc.advise(mask_two_landmarks(apes, 12), apes.select(rows), known=known)
    advice = Advice.unpack(*advice.pack())
    assert bool(advice.trials) == (len(rows) > 2)
    assert "nan" not in advice.headline() + advice.explain_result() + advice.methods_text()
    assert len(mc.advice_figure(advice).axes) == 1 + bool(advice.trials)
    assert "The rules of Neeser et al." in [table.title for table in advice.tables()]


def test_advise_rejects_invalid_input(apes):
    with pytest.raises(MorphoError, match="no missing landmark"):
        mc.advise(apes.select(0), apes)
    with pytest.raises(MorphoError, match="for one specimen"):
        mc.advise(apes, apes)
    with pytest.raises(MorphoError, match="“Homo”"):
        mc.advise(mask_two_landmarks(apes, 0), apes, species="Homo")


@pytest.mark.parametrize(("size", "clusters"), [(21, 1), (28, 3)])
def test_advice_figure_merges_equivalent_strategies(apes, size, clusters):
    advice = mc.advise(mask_two_landmarks(apes, 0), apes.select(range(size)))
    assert len(mc.advice_figure(advice).axes[1].get_xticks()) == clusters


def test_advice_errors_use_fossil_size_and_unit(apes):
    fossil, reference = replace(mask_two_landmarks(apes, 0), unit="mm"), apes.select(range(1, 28))
    in_cm = replace(reference, coordinates=reference.coordinates / 10, unit="cm")
    expected, advice = (mc.advise(fossil, sample) for sample in (reference, in_cm))
    assert advice.recommended_error == pytest.approx(expected.recommended_error)
    assert advice.headline().endswith(" mm.")
