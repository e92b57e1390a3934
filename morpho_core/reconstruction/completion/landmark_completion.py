"""Reconstructing the damaged specimens of a sample."""

from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample, as_sample
from morpho_core.model.scheme import Pair
from morpho_core.reconstruction.estimators.reference_set import ReferenceSet

from .error_study import COMPARED_METHODS, run_error_study
from .estimation import estimate_specimens
from .result import Reconstruction
from .settings import ReconstructionSettings

_MAX_SINGLE_THREAD_LANDMARKS = 400
# The fraction of the progress range that precedes the error study.
_ESTIMATION_FRACTION = 0.2
# Stored for specimens without estimates, whose scale matrices are zero.
_DEFAULT_DEGREES_OF_FREEDOM = 3.0


def reconstruct(
    damaged: Sample | ArrayLike,
    reference: Sample | ArrayLike,
    method: str = "bayes",
    *,
    pairs: Iterable[Pair] | None = None,
    error_study: bool = False,
) -> Reconstruction:
    """Estimate the missing landmarks of damaged specimens, and the error of each estimate.

    Parameters
    ----------
    damaged : Sample or array of shape (landmarks, d) or (specimens, landmarks, d)
        NaN where missing. Landmarks that were estimated earlier are estimated again.
    reference : Sample or array of shape (landmarks, d) or (specimens, landmarks, d)
        Specimens with the same landmarks, in any pose and unit. They may be incomplete. A damaged
        specimen's own individual is left out.
    method : str, default "bayes"
        "bayes", "ms", "tps", "rm", "mirror", "rm-published" or "mirror-plane".
    pairs : iterable of (int, int), optional
        The indices of left and right partners. By default they are the sample's, or are detected.
    error_study : bool, default False
        Whether to measure every method's error on the references too, with the same damage.

    Returns
    -------
    Reconstruction
        In the frame and unit of `damaged`, whose shape its arrays follow.

    References
    ----------
    Neeser, Ackermann and Gain (2009), American Journal of Physical Anthropology 140:1–18.

    Examples
    --------
    >>> import morpho_core as mc
    >>> fit = mc.reconstruct(mc.simulated_fossil(), mc.simulated_crania())
    >>> int((fit.expected_error > 0).sum())
    8
    """
    sample = as_sample(damaged)
    if pairs is not None:
        index_pairs = tuple((int(left), int(right)) for left, right in pairs)
        sample = replace(sample, scheme=replace(sample.scheme, pairs=index_pairs))
    settings = ReconstructionSettings.from_values(method=method, error_study=error_study)
    result = reconstruct_sample(sample, as_sample(reference), settings)
    is_single_specimen = not isinstance(damaged, Sample) and np.ndim(damaged) == 2
    return replace(result, is_single_specimen=is_single_specimen)


def reconstruct_sample(
    damaged: Sample,
    reference: Sample,
    settings: ReconstructionSettings,
    progress: Progress = SILENT,
) -> Reconstruction:
    """Complete every damaged specimen of a sample, as `reconstruct` does.

    Parameters
    ----------
    damaged : Sample
        A specimen that cannot be completed is named in a warning, and the others are completed.
    reference : Sample
        Specimens with the same landmarks. They may be incomplete.
    settings : ReconstructionSettings
        The method, and whether to run the error study.
    progress : Progress, optional
        Receives progress reports, and can cancel the run.

    Returns
    -------
    Reconstruction
        In the frame and unit of `damaged`.
    """
    if not len(damaged) or not damaged.landmark_count:
        raise MorphoError("There are no landmarks to reconstruct. Open a landmark file first.")
    is_large = damaged.landmark_count > _MAX_SINGLE_THREAD_LANDMARKS
    with nullcontext() if is_large else limit_blas_threads():
        return _reconstruct_specimens(damaged, reference, settings, progress)


def _reconstruct_specimens(
    damaged: Sample, reference: Sample, settings: ReconstructionSettings, progress: Progress
) -> Reconstruction:
    subjects = damaged.without_estimates()
    reference_set = ReferenceSet(reference, subjects)
    study_start = _ESTIMATION_FRACTION if settings.error_study else 1.0
    estimates, failures = estimate_specimens(
        subjects, reference_set, settings.method, progress.create_subrange(0, study_start)
    )

    coordinates, status = damaged.coordinates.copy(), damaged.status.copy()
    estimated_mask = np.zeros(status.shape, bool)
    scale_matrices = np.zeros((*coordinates.shape, damaged.dimensions))
    degrees_of_freedom = np.full(len(damaged), _DEFAULT_DEGREES_OF_FREEDOM)
    reference_sizes = np.zeros(len(damaged), int)
    used_mask = np.zeros(len(reference_set.sample), bool)
    for index, estimate in estimates.items():
        missing_mask = estimated_mask[index] = subjects.missing[index]
        coordinates[index, missing_mask] = estimate.points
        status[index, missing_mask] = estimate.status
        scale_matrices[index, missing_mask] = estimate.uncertainty.scale_matrices
        degrees_of_freedom[index] = estimate.uncertainty.degrees_of_freedom
        reference_sizes[index] = estimate.reference_mask.sum()
        used_mask |= estimate.reference_mask
    used_indices = np.flatnonzero(used_mask)

    study = None
    if settings.error_study and estimates:
        patterns = np.unique(estimated_mask[list(estimates)], axis=0)
        methods = tuple(dict.fromkeys([*COMPARED_METHODS, settings.method]))
        study_progress = progress.create_subrange(study_start, 1)
        study = run_error_study(reference_set, used_indices, patterns, methods, study_progress)
    scheme = replace(reference_set.scheme, pairs=reference_set.aligned.pairs)
    groups = reference_set.sample.groups
    return Reconstruction(
        settings=settings,
        inputs=get_fingerprints(damaged=damaged, reference=reference),
        warnings=(*failures, *reference_set.warnings),
        sample=replace(damaged, coordinates=coordinates, status=status, scheme=scheme),
        estimated_mask=estimated_mask,
        scale_matrices=scale_matrices,
        degrees_of_freedom=degrees_of_freedom,
        reference_sizes=reference_sizes,
        reference_unit=reference.unit,
        reference_groups=dict(Counter(groups[index] for index in used_indices if groups[index])),
        study=study,
        reference_summary=reference_set.summarize_specimens(used_indices),
        allows_distortion=True,
        reestimated_count=int((estimated_mask & damaged.estimated_mask).sum()),
    )
