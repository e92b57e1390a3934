"""Two-block partial least squares of any two sets of variables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample, as_sample
from morpho_core.model.settings import declare_setting
from morpho_core.model.table import Table
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.columns import find_column, is_measurement_column
from morpho_core.morphometrics.common.diagnostics import check_response
from morpho_core.morphometrics.common.response import Response, ResponseSpace
from morpho_core.morphometrics.common.runner import repeat_over_draws
from morpho_core.morphometrics.common.selection import MIN_SPECIMENS, DataSelection, select_data
from morpho_core.morphometrics.common.settings import (
    SCALING_HELP,
    SCALING_LABELS,
    ResponseSettings,
    Scaling,
)
from morpho_core.morphometrics.shape_change.change import ShapeChange
from morpho_core.morphometrics.shape_change.result import PictureSettings
from morpho_core.statistics.permutation import draw_permutations

from .blocks import CovariationSettings, center_within_groups, describe_pooling, list_pooled_columns
from .pls_result import PlsResult, fit_pls_pair


class PlsSettings(PictureSettings, CovariationSettings):
    measurements: tuple[str, ...] = declare_setting(
        "measurements",
        (),
        "Measurements as second block",
        "Without a second sample, the first one's columns that are the second block. With none "
        "ticked, all of its measurements.",
        source="numeric column",
        unset="All",
    )
    scaling: Scaling = declare_setting(
        "scaling", "auto", "Scale of measurements", SCALING_HELP, labels=SCALING_LABELS
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class TwoBlockPls(PlsResult):
    """The result of `fit_pls`: `correlation`, `test`, and `pairs[0]` with the axes and scores."""

    kind: ClassVar[str] = "two-block-pls"

    settings: Annotated[PlsSettings, stored_as("settings")]
    second_space: Annotated[ResponseSpace, stored_as("second_space")]

    @cached_property
    def shape_changes(self) -> list[ShapeChange]:
        """Either block may be the one that has a shape."""
        return self.build_shape_changes()

    def build_shape_changes(self) -> list[ShapeChange]:
        (pair,) = self.pairs
        return [
            ShapeChange.from_axis(space, f"{name}, PLS 1", pair.get_change_vector(block), 1)
            for block, (name, space) in enumerate(self._list_blocks())
            if space.has_shape
        ]

    def _list_blocks(self) -> list[tuple[str, ResponseSpace]]:
        return list(zip(self.pairs[0].names, (self.space, self.second_space), strict=True))

    def list_tables(self) -> list[Table]:
        axes = self.pairs[0].axes
        rows = [
            (name, variable, *loadings)
            for (name, space), block in zip(self._list_blocks(), axes, strict=True)
            for variable, loadings in zip(
                space.list_variable_names(), block.T.tolist(), strict=True
            )
        ]
        titles = [f"PLS {index + 1}" for index in range(len(axes[0]))]
        return [*super().list_tables(), Table("Loadings", ["Block", "Variable", *titles], rows)]

    def describe_analysis(self) -> str:
        return self.describe_test(self.settings.permutation_count, describe_pooling(self.settings))


def fit_pls(
    first_block: Sample | ArrayLike,
    second_block: Sample | ArrayLike | None = None,
    *,
    progress: Progress = SILENT,
    **settings: Any,
) -> TwoBlockPls:
    """Find the axes along which two blocks covary most (Rohlf and Corti 2000), and test them.

    Parameters
    ----------
    first_block, second_block : Sample or array_like
        Landmarks (specimens, landmarks, d), corresponding meshes, or measurements (specimens,
        variables). Each block of landmarks is superimposed separately. Named specimens are matched
        by name, and others by order. The default second block is the first one's `measurements`.
    progress : Progress, optional
        Reports progress, and allows cancellation.
    **settings
        `within_groups`, `measurements`, `scaling`, `permutation_count` and `seed`.

    Returns
    -------
    TwoBlockPls
        With `correlation`, and its `test`.

    Examples
    --------
    >>> import morpho_core as mc
    >>> points = mc.simulated_crania().coordinates
    >>> mc.fit_pls(points[:, :20], points[:, 20:]).correlation > 0.5
    True
    """
    options = PlsSettings.from_values(**settings)
    first = _to_sample(first_block)
    second = None if second_block is None else _to_sample(second_block)
    inputs = get_fingerprints(sample=first, second=second)
    columns = list_pooled_columns(first, options)
    automatic = ResponseSettings(scaling=options.scaling)
    if second is None:
        if not any(is_measurement_column(first, title) for title in first.columns):
            raise MorphoError(
                "Choose a second block: this sample has no columns of measurements. Use "
                "Integration to compare parts of one configuration."
            )
        ticked = [name for name in options.measurements if not first.landmark_count]
        reserved = [*columns, *(find_column(first, name) for name in ticked)]
        samples, selections = [first, first], [select_data(first, automatic, reserved)]
        values = {"response": "measurements", "measurements": options.measurements}
        selections.append(select_data(first, automatic.model_copy(update=values), columns))
        if set(selections[0].measurements) & set(selections[1].measurements):
            raise MorphoError("Tick the columns of the second block, or choose a second sample.")
    else:
        samples = [first, _match_names(second, first)]
        shared_count = count_shared_landmarks(*samples)
        if shared_count and 2 * shared_count >= min(first.landmark_count, second.landmark_count):
            raise MorphoError(
                f"The blocks have {shared_count} landmarks in common, so they must covary. Use "
                "Integration to compare parts of one configuration."
            )
        selections = [select_data(first, automatic, columns), select_data(samples[1], automatic)]
    selections, warnings = _select_shared_specimens(selections, samples)

    def analyze(responses: Sequence[Response], progress: Progress) -> TwoBlockPls:
        individuals = responses[0].require_one_row_per_individual(columns)
        averaged = responses[1].average_rows(responses[0].sample.individual_indices)
        deviations, codes = center_within_groups(individuals, columns)
        others = center_within_groups(replace(averaged, sample=individuals.sample), columns)[0]
        orders = draw_permutations(
            len(codes), options.permutation_count, options.seed, blocks=codes
        )
        names = "Block 1", "Block 2"
        pair = fit_pls_pair(names, (deviations, others), codes, orders, progress)[0]
        descriptions = [
            f"{name}: {response.space.describe_variables(len(response))}"
            for name, response in zip(names, responses, strict=True)
        ]
        checks = (text for response in responses for text in check_response(response))
        return TwoBlockPls(
            settings=options,
            inputs=inputs,
            warnings=tuple(dict.fromkeys([*warnings, *checks])),
            data_description=" ".join([*descriptions, *warnings]),
            space=individuals.space,
            second_space=averaged.space,
            names=individuals.sample.names,
            groups=individuals.sample.groups,
            pairs=(pair,),
            test=pair.test,
        )

    if any(selection.sample.estimated_mask.any() for selection in selections):
        sources = list(zip(samples, selections, strict=True))
        return repeat_over_draws(sources, options, analyze, progress)
    return analyze(
        [selection.build_response(selection.sample) for selection in selections], progress
    )


def count_shared_landmarks(first: Sample, second: Sample) -> int:
    """Count the landmarks at identical positions, in the first specimen that both samples have."""
    second_names = set(second.names)
    name = next((name for name in first.names if name in second_names), None)
    if name is None:
        return 0
    points = [
        set(map(tuple, sample.coordinates[sample.index(name)].tolist()))
        for sample in (first, second)
    ]
    return len(points[0] & points[1])


def _to_sample(block: Sample | ArrayLike) -> Sample:
    if isinstance(block, Sample) or np.ndim(block) > 2:
        return as_sample(block)
    values = np.asarray(block, float)
    return Sample(
        columns={
            f"Variable {number}": tuple("" if np.isnan(cell) else repr(cell) for cell in column)
            for number, column in enumerate(values.reshape(len(values), -1).T.tolist(), 1)
        }
    )


def _match_names(second: Sample, first: Sample) -> Sample:
    """Return `second` with its specimens named as they are in `first`."""
    if any(
        sample.names == tuple(f"Specimen {row + 1}" for row in range(len(sample)))
        for sample in (first, second)
    ):
        if len(first) != len(second):
            raise MorphoError(
                f"The blocks have {len(first)} and {len(second)} specimens, and no names to match."
            )
        return replace(second, names=first.names)
    spellings = {name.strip().casefold(): name for name in first.names}
    names = (
        name if name in first.names else spellings.get(name.strip().casefold(), name)
        for name in second.names
    )
    return replace(second, names=tuple(names))


def _select_shared_specimens(
    selections: list[DataSelection], samples: list[Sample]
) -> tuple[list[DataSelection], list[str]]:
    warnings = list(dict.fromkeys(text for selection in selections for text in selection.warnings))
    if unmatched := sorted(set(samples[0].names) ^ set(samples[1].names)):
        warnings.append(f"Left out, as they are in only one block: {format_list(unmatched)}.")
    second_names = set(selections[1].sample.names)
    names = [name for name in selections[0].sample.names if name in second_names]
    if len(names) < MIN_SPECIMENS:
        shared = (
            f"The blocks share {len(names)} usable specimens; expected at least {MIN_SPECIMENS}."
        )
        raise MorphoError(" ".join([shared, *warnings]))
    return [
        replace(selection, sample=selection.sample.select([*map(selection.sample.index, names)]))
        for selection in selections
    ], warnings
