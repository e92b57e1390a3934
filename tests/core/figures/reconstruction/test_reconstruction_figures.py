import numpy as np
import pytest
from matplotlib.container import BarContainer
from scipy import stats

import morpho_core as mc
from tests.benchmarks.validation import load_sample

OPTIONS = {"methods": ("ms", "tps"), "tests": 3}


@pytest.fixture(scope="module")
def apes():
    return load_sample("ape_crania_2d").select(range(0, 167, 6))


@pytest.fixture(scope="module")
def fossil():
    return load_sample("ape_crania_2d").select(1).marked(0, [1, 4], mc.Status.MISSING)


def list_bars(axes):
    return [container for container in axes.containers if isinstance(container, BarContainer)]


def get_bar_values(axes):
    return np.array([bars.datavalues for bars in list_bars(axes)])


def average_trials(trials):
    """Return the mean errors as (methods, trials)."""
    return np.transpose([trial.errors.mean(axis=(1, 2)) for trial in trials])


def test_landmark_errors_show_expected_and_actual_errors(apes, fossil):
    fit = mc.reconstruct(fossil, apes)
    (axes,) = mc.plot_landmark_errors(fit).axes
    assert get_bar_values(axes)[0] == pytest.approx(fit.expected_error[0, [1, 4]])
    offsets = (fit.coordinates - fossil.masked_coordinates)[0, [1, 4]]
    assert axes.lines[0].get_ydata() == pytest.approx(np.linalg.norm(offsets, axis=1))


def test_method_errors_show_study_means(apes, fossil):
    fit = mc.reconstruct(fossil, apes, error_study=True)
    expected = fit.study.errors[:, :4, 0][..., [1, 4]].mean(axis=2).T
    assert get_bar_values(mc.method_errors_figure(fit).axes[0]) == pytest.approx(expected)
    with pytest.raises(mc.MorphoError, match="error_study=True"):
        mc.method_errors_figure(mc.reconstruct(fossil, apes))


def test_specimen_errors_are_sorted(apes):
    damaged = apes.marked(0, [0], mc.Status.MISSING).marked(1, [2, 3], mc.Status.MISSING)
    fit = mc.reconstruct(damaged, damaged)
    expected = [fit.expected_error[0, 0], fit.expected_error[1, [2, 3]].mean()]
    heights = get_bar_values(mc.plot_specimen_errors(fit).axes[0])[0]
    assert heights == pytest.approx(sorted(expected, reverse=True))


def test_species_errors_show_means_and_t_intervals(apes):
    result = mc.error_by_species(apes, **OPTIONS)
    axes, trials = mc.species_errors_figure(result).axes[1], result.filter_trials(test_group="Pan")
    assert get_bar_values(axes) == pytest.approx(average_trials(trials))
    interval = stats.ttest_1samp(trials[0].errors[0].mean(axis=1), 0).confidence_interval()
    segment = list_bars(axes)[0].errorbar.lines[2][0].get_segments()[0]
    assert segment[:, 1] == pytest.approx(interval)


def test_reference_size_lines_show_means(apes):
    result = mc.error_by_reference_size(apes, **OPTIONS)
    lines = mc.reference_size_figure(result, max_size=4).axes[0].lines
    trials = result.filter_trials(test_group="Gorilla")[:4]
    assert list(lines[0].get_xdata()) == [1, 2, 3, 4]
    assert np.array([line.get_ydata() for line in lines]) == pytest.approx(average_trials(trials))


def test_damage_lines_show_percentages(apes):
    result = mc.error_by_damage(apes.select(range(6)), methods=("ms",))
    (line,) = mc.damage_errors_figure(result, percent=True).axes[1].lines
    trials = result.filter_trials(damage="As one region")
    expected = [100 * np.mean(trial.errors[0].T / trial.centroid_sizes) for trial in trials]
    assert list(line.get_xdata()) == [1, 2, 3, 4, 5, 6]
    assert line.get_ydata() == pytest.approx(expected)


def test_landmark_and_region_bars_show_pooled_means(apes):
    result = mc.error_by_landmark(apes, **OPTIONS)
    means = np.concatenate([trial.errors for trial in result.trials], axis=1).mean(axis=1)
    (axes,) = mc.per_landmark_figure(result, method="tps").axes
    assert get_bar_values(axes)[0] == pytest.approx(means[1])
    (axes,) = mc.region_errors_figure(result).axes
    assert get_bar_values(axes)[:, 0] == pytest.approx(means.mean(axis=1))


def test_fossil_and_advice_bars_show_means(apes, fossil):
    result = mc.error_on_fossil(fossil, apes, methods=("ms", "tps"))
    (axes,) = mc.fossil_errors_figure(result).axes
    assert get_bar_values(axes) == pytest.approx(average_trials(result.trials))
    advice = mc.advise(fossil, apes, methods=("ms", "tps"))
    _, axes = mc.advice_figure(advice).axes
    assert get_bar_values(axes) == pytest.approx(average_trials(advice.trials))


def test_ordination_figures_show_scores_variances_and_distances(apes, fossil):
    damaged = apes.marked(0, [0], mc.Status.MISSING)
    result = mc.place_fossil(fossil, mc.reconstruct(damaged, apes).sample, draws=100)
    collections = mc.pca_figure(result).axes[0].collections
    offsets = np.concatenate([collection.get_offsets() for collection in collections])
    scores = result.components.scores, result.reconstructed.scores, result.doubt.scores
    expected = np.vstack([*scores, result.placement.position.scores])[:, :2]
    assert np.unique(offsets, axis=0) == pytest.approx(np.unique(expected, axis=0))

    (axes,) = mc.pca_variance_figure(result).axes
    assert get_bar_values(axes)[0] == pytest.approx(100 * result.components.proportions)
    axes, position = mc.group_distances_figure(result).axes[0], result.placement.position
    order = position.distances.argsort()
    assert axes.lines[0].get_xdata() == pytest.approx(position.distances[order])
    assert get_bar_values(axes)[0] == pytest.approx(position.group_radii[order])
