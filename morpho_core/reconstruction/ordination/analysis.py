"""The PCA of a sample, with or without a fossil projected onto it."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample, as_sample
from morpho_core.reconstruction.estimators.reference_set import ReferenceSet, get_group_indices
from morpho_core.reconstruction.estimators.requirements import (
    reorder_reference,
    require_enough_landmarks,
    require_same_side,
    select_complete_references,
)
from morpho_core.statistics.principal_components import (
    MIN_PCA_SPECIMENS,
    PcaSpace,
    PrincipalComponents,
    pca,
)

from .placement import FossilPlacement, place_complete_specimen, place_damaged_specimen
from .projection import project_damaged_specimens
from .result import Ordination, OrdinationSettings

# The progress at the end of the PCA, and of the fossil's placement.
_PCA_FRACTION, _PLACEMENT_FRACTION = 0.3, 0.6


def place_fossil(
    fossil: Sample | ArrayLike,
    reference: Sample | ArrayLike,
    space: PcaSpace = "shape",
    *,
    draws: int = 1000,
    seed: int = 1,
) -> Ordination:
    """Project one specimen, as draws from its posterior, onto the PCA of the reference.

    Parameters
    ----------
    fossil : Sample or array of shape (landmarks, d)
        One specimen, NaN where missing. Landmarks that were estimated earlier are drawn again.
    reference : Sample or array of shape (specimens, landmarks, d)
        Its complete specimens define the axes, without the fossil's own individual.
    space : {"shape", "form"}, default "shape"
        Form adds log centroid size, and needs `fossil` and `reference` in the same unit.
    draws : int, default 1000
        The number of joint draws of the missing landmarks, from 100 to 5,000.
    seed : int, default 1
        Of the draws.

    Returns
    -------
    Ordination
        With the fossil's `placement`, and the draws as `doubt`.

    Examples
    --------
    >>> import morpho_core as mc
    >>> result = mc.place_fossil(mc.simulated_fossil(), mc.simulated_crania(), draws=100)
    >>> result.doubt.distances.shape
    (100, 3)
    """
    settings = OrdinationSettings.from_values(space=space, draws=draws, seed=seed)
    return compute_ordination(as_sample(reference), as_sample(fossil), settings)


def compute_ordination(
    sample: Sample,
    fossil: Sample | None,
    settings: OrdinationSettings,
    progress: Progress = SILENT,
) -> Ordination:
    """Find the axes from the complete specimens, and project damaged ones and `fossil`."""
    inputs = get_fingerprints(sample=sample, fossil=fossil)
    _require_enough_complete_specimens(sample)
    if fossil:
        _require_comparable(fossil, sample, settings)
        fossil = fossil.without_estimates()
        reference_set = ReferenceSet(sample, fossil)
        require_enough_landmarks(fossil.coordinates[0, ~fossil.missing[0]], "bayes")
        records, match_mask = reference_set.records, reference_set.find_matching_records(fossil, 0)
        members = records.select(records.complete & ~match_mask)
        components = pca(members, settings.space, progress.create_subrange(0, _PCA_FRACTION))
        subprogress = progress.create_subrange(_PCA_FRACTION, _PLACEMENT_FRACTION)
        placement = _place_specimen(
            fossil, reference_set, members, components, settings, subprogress
        )
        warnings = reference_set.warnings
        # The fossil's own records are neither projected nor reported as incomplete.
        other_mask = np.isin(sample.names, records.select(~match_mask).names)
        sample = reorder_reference(fossil.scheme, sample.select(other_mask))
    else:
        members = select_complete_references(sample, sample)
        components = pca(members, settings.space, progress.create_subrange(0, _PCA_FRACTION))
        placement, warnings = None, []

    projected, problems = project_damaged_specimens(
        sample, components, settings.seed, progress.create_subrange(_PLACEMENT_FRACTION, 1)
    )
    if placement and (absent := [g for g in sample.group_members if g not in placement.groups]):
        problems.append(
            f"{placement.name} is not compared with {format_list(absent)}, for lack of a complete "
            "specimen."
        )
    result = Ordination(
        settings=settings,
        inputs=inputs,
        warnings=(*warnings, *problems),
        sample=members,
        components=components,
        placement=placement,
        reconstructed=projected,
    )
    if max(settings.horizontal, settings.vertical) > max(result.component_count, 2):
        raise MorphoError(
            f"This PCA has {format_count(result.component_count, 'component')}. "
            "Choose lower ones for the axes."
        )
    return result


def _place_specimen(
    fossil: Sample,
    reference_set: ReferenceSet,
    members: Sample,
    components: PrincipalComponents,
    settings: OrdinationSettings,
    progress: Progress,
) -> FossilPlacement:
    name, points, missing_mask = fossil.names[0], fossil.coordinates[0], fossil.missing[0]
    reference_mask = ~reference_set.find_matches(fossil, 0)
    # Group means and ranges count each individual once.
    independent = reference_set.sample.select(reference_mask & reference_set.sample.complete)
    member_indices = np.array([members.index(other) for other in independent.names])
    groups = {
        group: member_indices[indices] for group, indices in get_group_indices(independent).items()
    }
    indices = np.flatnonzero(reference_mask)
    if not missing_mask.any():
        require_same_side(points, missing_mask, reference_set.aligned)
        placement = place_complete_specimen(name, points, members, groups, components)
        summary = replace(reference_set.summarize_specimens(indices), incomplete_count=0)
        return replace(placement, reference_summary=summary)
    reference = reference_set.aligned.select_specimens(indices, progress)
    require_same_side(points, missing_mask, reference)
    rng = np.random.default_rng(settings.seed)
    placement = place_damaged_specimen(
        name, points, members, groups, components, reference, settings.draws, rng, progress
    )
    return replace(placement, reference_summary=reference_set.summarize_specimens(indices))


def _require_enough_complete_specimens(sample: Sample) -> None:
    complete_count = int(sample.complete.sum())
    if complete_count < MIN_PCA_SPECIMENS and sample.estimated_mask.any():
        raise MorphoError(
            f"A PCA needs {MIN_PCA_SPECIMENS} specimens without estimated landmarks, and this "
            f"sample has {complete_count}. Combine it with complete specimens: the reconstructed "
            "ones are then projected onto their axes."
        )


def _require_comparable(fossil: Sample, sample: Sample, settings: OrdinationSettings) -> None:
    if len(fossil) > 1:
        raise MorphoError(f"Choose one fossil to place, among {format_list(fossil.names)}.")
    if settings.space == "form" and fossil.unit and sample.unit and fossil.unit != sample.unit:
        raise MorphoError(
            f"Form includes size, but {fossil.names[0]} is in {fossil.unit} and the sample is in "
            f"{sample.unit}. Give them the same unit, or use shape."
        )
