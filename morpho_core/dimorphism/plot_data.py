"""The numbers behind the figures of an estimate."""

from collections.abc import Sequence

import numpy as np

from morpho_core.dimorphism.estimators.classical import cv_to_log_sd, log_sd_to_cv
from morpho_core.dimorphism.estimators.marginal import MarginalDensity
from morpho_core.dimorphism.estimators.posterior import Posterior
from morpho_core.dimorphism.inputs.references import ReferenceTaxon
from morpho_core.model.arrays import FloatArray
from morpho_core.model.table import Table

from .result import GroupEstimate


def compute_axis_limits(
    estimates: Sequence[GroupEstimate], taxa: Sequence[ReferenceTaxon] = ()
) -> tuple[float, float]:
    """Return the largest log ratio and SD to plot, excluding a small sample's long tail."""
    log_ratios, sds = [], []
    for estimate in estimates:
        posterior = estimate.posterior
        total_sd = np.log(posterior.values).std(ddof=1)
        log_ratios.append(_compute_axis_limit(posterior.log_ratio, 4 * total_sd))
        sds.append(_compute_axis_limit(posterior.log_sd, 2.2 * total_sd))
    log_ratios += [1.12 * np.log(taxon.ratio) for taxon in taxa]
    sds += [1.12 * float(cv_to_log_sd(taxon.wsx_cv)) for taxon in taxa]
    return max(log_ratios), max(*sds, max(log_ratios) / 20)


def _compute_axis_limit(marginal: MarginalDensity, max_limit: float) -> float:
    return min(1.15 * float(marginal.compute_quantile(0.99)), max(max_limit, 1.5 * marginal.peak))


def compute_grid_nodes(marginal: MarginalDensity, limit: float, node_count: int) -> FloatArray:
    """Return uniform nodes from 0 to `limit`, plus quantiles that resolve a narrow peak."""
    quantile_nodes = marginal.compute_quantile(
        1 / (1 + np.exp(np.linspace(9, -9, node_count // 2)))
    )
    return np.unique(
        np.concatenate([np.linspace(0, limit, node_count), quantile_nodes[quantile_nodes < limit]])
    )


def compute_joint_grid(
    posterior: Posterior, limits: tuple[float, float]
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Log ratios, SDs, and the density on them."""
    log_ratios = compute_grid_nodes(posterior.log_ratio, limits[0], 70)
    sds = compute_grid_nodes(posterior.log_sd, limits[1], 70)
    sds = sds[sds >= posterior.log_sd.support[0]]
    return log_ratios, sds, posterior.evaluate_joint_density(log_ratios, sds)


def compute_contour_levels(
    log_ratios: FloatArray, sds: FloatArray, density: FloatArray, levels: Sequence[float]
) -> FloatArray:
    """Return the densities whose contours enclose the probabilities in `levels`."""
    order = np.argsort(-density, axis=None)
    cumulative_mass = np.cumsum(
        (density * np.outer(np.gradient(log_ratios), np.gradient(sds))).ravel()[order]
    )
    return np.asarray(np.interp(levels, cumulative_mass, density.ravel()[order]))


def compute_combined_cv(ratio: FloatArray, wsx_cv: FloatArray, male_share: float) -> FloatArray:
    """The CV of both sexes together."""
    mean, mean_square = (male_share * ratio**power + 1 - male_share for power in (1, 2))
    return np.sqrt(np.maximum((1 + wsx_cv**2) * mean_square / mean**2 - 1, 0))


def compute_fitted_curves(posterior: Posterior) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Sizes, and the female and male densities at the peak. Together they integrate to 1."""
    means, sd = np.log(posterior.compute_sex_means()), posterior.log_sd.peak
    logs = np.log(posterior.values)
    local_nodes = (means[:, None] + sd * np.linspace(-3.2, 3.2, 61)).ravel()
    grid = np.union1d(local_nodes, np.linspace(logs.min(), logs.max(), 80))
    z = (grid - means[:, None]) / sd
    densities = np.exp(-(z**2) / 2 - grid) / (sd * np.sqrt(2 * np.pi))
    male_fraction = posterior.male_fraction
    return np.exp(grid), (1 - male_fraction) * densities[0], male_fraction * densities[1]


def tabulate_posterior(estimates: Sequence[GroupEstimate], taxa: Sequence[ReferenceTaxon]) -> Table:
    """The joint density, with the marginal densities beside it."""
    rows, limits = [], compute_axis_limits(estimates, taxa)
    for estimate in estimates:
        log_ratios, sds, joint = compute_joint_grid(estimate.posterior, limits)
        marginals = (
            estimate.posterior.log_ratio.evaluate_pdf(log_ratios)[:, None],
            estimate.posterior.log_sd.evaluate_pdf(sds),
        )
        columns = np.broadcast_arrays(
            np.exp(log_ratios)[:, None], 100 * log_sd_to_cv(sds), joint, *marginals
        )
        rows += [
            (estimate.name, *row) for row in np.stack(columns, axis=-1).reshape(-1, 5).tolist()
        ]
    densities = ["Joint density", "Density of log ratio", "Density of the SD of logs"]
    return Table("Posterior", ["Sample", "Ratio", "Within-sex CV (%)", *densities], rows)
