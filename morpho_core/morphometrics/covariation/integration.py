"""Integration: the partial least squares of blocks of one configuration."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Annotated, Any, ClassVar

import numpy as np

from morpho_core.landmarks.procrustes import center_points, fit_similarity
from morpho_core.model.arrays import FloatArray
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.response import Response, build_shape_response
from morpho_core.morphometrics.common.selection import select_landmarks
from morpho_core.morphometrics.shape_change.change import ShapeChange
from morpho_core.morphometrics.shape_change.result import PictureSettings
from morpho_core.statistics.permutation import draw_permutations, summarize_permutations

from .blocks import (
    Blocks,
    BlockSettings,
    center_within_groups,
    describe_pooling,
    run_block_analysis,
)
from .pls_result import PlsResult, fit_pls_pair


class IntegrationSettings(PictureSettings, BlockSettings):
    """The settings of `measure_integration`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Integration(PlsResult):
    """The result of `measure_integration`: `correlation`, `test`, and the `pairs` of blocks."""

    kind: ClassVar[str] = "integration"

    settings: Annotated[IntegrationSettings, stored_as("settings")]
    blocks: Annotated[Blocks, stored_as("blocks")]
    # Each block's size as a fraction of the whole, or 1 in a joint superimposition.
    scales: Annotated[tuple[float, ...], stored_as("scales")]

    def build_shape_changes(self) -> list[ShapeChange]:
        changes, labels = [], self.blocks.labels
        for pair in sorted(self.pairs, key=lambda pair: -pair.test.z_score)[:3]:
            vector = np.zeros_like(self.space.mean).reshape(len(labels), -1)
            for block, code in enumerate(map(self.blocks.names.index, pair.names)):
                offsets = self.scales[code] * pair.get_change_vector(block)
                vector[labels == code] = offsets.reshape(-1, vector.shape[1])
            changes.append(
                ShapeChange.from_axis(self.space, f"{pair.title}, PLS 1", vector.ravel(), 1)
            )
        return changes

    def describe_analysis(self) -> str:
        settings = self.settings
        superimposition = "Each was then superimposed separately."
        if settings.superimposition == "joint":
            superimposition = "They kept the joint superimposition, which induces covariance."
        test = self.describe_test(settings.permutation_count, describe_pooling(settings))
        return f"The blocks were {self.blocks.describe_landmarks()}. {superimposition} {test}"


def measure_integration(
    sample: Sample, *, progress: Progress = SILENT, **settings: Any
) -> Integration:
    """Test whether blocks of landmarks covary, by two-block partial least squares.

    Parameters
    ----------
    sample : Sample
        Landmarks in 2D or 3D.
    progress : Progress, optional
        Reports progress, and allows cancellation.
    **settings
        `blocks`, such as ["Face = 1-17", "18-32"], by default the template's regions;
        `superimposition`, "separate" (the default) or "joint"; `within_groups`;
        `permutation_count` and `seed`.

    Returns
    -------
    Integration
        With `correlation`, the mean over pairs of blocks, and its `test`.

    Examples
    --------
    >>> import morpho_core as mc
    >>> mc.measure_integration(mc.simulated_crania(), blocks=["Face"]).pairs[0].names
    ('Face', 'The rest')
    """
    options = IntegrationSettings.from_values(**settings)

    def analyze(
        response: Response, blocks: Blocks, columns: list[str], progress: Progress
    ) -> Integration:
        individuals = response.require_one_row_per_individual(columns)
        joint, codes = center_within_groups(individuals, columns)
        values, scales, orders = [], [], []
        for code in range(len(blocks.names)):
            mask = blocks.labels == code
            deviations, scale = joint[:, mask.repeat(response.sample.dimensions)], 1.0
            if options.superimposition == "separate":
                deviations, scale = _superimpose_block(response, np.flatnonzero(mask), columns)
            values.append(deviations)
            scales.append(scale)
            count, seed = options.permutation_count, options.seed + code
            orders.append(draw_permutations(len(codes), count, seed, blocks=codes))
        indices, fits = list(combinations(range(len(values)), 2)), []
        for a, b in progress.track_items(indices, "Permuting"):
            relative = np.take_along_axis(orders[b], np.argsort(orders[a], axis=1), axis=1)
            names, silent = (
                (blocks.names[a], blocks.names[b]),
                Progress(cancelled=progress.cancelled),
            )
            fits.append(fit_pls_pair(names, (values[a], values[b]), codes, relative, silent))
        pairs, distributions = zip(*fits, strict=True)
        (test,) = summarize_permutations(np.mean(distributions, axis=0))
        return Integration(
            settings=options,
            space=response.space,
            names=individuals.sample.names,
            groups=individuals.sample.groups,
            pairs=pairs,
            test=replace(test, value=float(np.mean([pair.test.value for pair in pairs]))),
            blocks=blocks,
            scales=tuple(scales),
        )

    return run_block_analysis(sample, options, analyze, progress)


def _superimpose_block(
    response: Response, indices: np.typing.NDArray[np.intp], columns: list[str]
) -> tuple[FloatArray, float]:
    """Return a block's own deviations, rotated into the frame of `response`, and its size there."""
    block = build_shape_response(select_landmarks(response.sample, indices)).average_individuals()
    source, whole = block.space.consensus, response.space.consensus
    assert source is not None and whole is not None
    fit = fit_similarity(source, center_points(whole[indices]))
    deviations = center_within_groups(block, columns)[0].reshape(len(block), *source.shape)
    return (deviations @ fit.rotation).reshape(len(block), -1), float(fit.scale)
