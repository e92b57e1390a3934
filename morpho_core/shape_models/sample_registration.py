"""Registering one template to every scan of a sample, on threads or on a cluster."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched

import numpy as np

from morpho_core.execution.parallel import limit_blas_threads, map_in_parallel
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import SILENT, Progress
from morpho_core.registration.nonrigid.pose_selection import compose_transforms
from morpho_core.registration.nonrigid.template import Template, create_template

from .scan_registration import (
    RegisteredScan,
    RegistrationRequest,
    register_scan,
    register_template_scan,
)

# A remote worker prepares the template once for each batch.
_REMOTE_BATCH_SIZE = 6
_MAX_RESIDUAL = 0.03
# The limit on the pose cost is a multiple of the sample's median, within this range.
_POSE_COST_RATIO = 2.4
_POSE_COST_RANGE = (0.34, 0.75)


@dataclass(frozen=True, eq=False)
class SampleRegistration:
    """By row of the sample: the `scans` that registered, and the reason for each failure."""

    template: Template
    template_index: int
    scans: dict[int, RegisteredScan]
    failures: dict[int, str]


@limit_blas_threads()
def register_scans(
    requests: Mapping[int, RegistrationRequest],
    template_index: int,
    is_symmetric: bool | None,
    progress: Progress,
    executor: Executor | None,
    max_missing_fraction: float = 1.0,
) -> SampleRegistration:
    """Register the scan at `template_index` to the others.

    The requests' transforms, if they have them, may lead to any one common frame.
    """
    progress(0, "Preparing the template")
    own = requests[template_index]
    template, transform = create_template(own.mesh, is_symmetric=is_symmetric, progress=progress)
    others = {row: request for row, request in requests.items() if row != template_index}
    for row, request in others.items():
        if own.transform and request.transform:
            to_own = compose_transforms(request.transform, own.transform.invert())
            others[row] = replace(request, transform=compose_transforms(to_own, transform))
    if others and not executor:
        # The threads then share these, instead of each computing them.
        progress(0.02)
        _ = template.modes, template.points.tree
    batches = list(batched(others.values(), _REMOTE_BATCH_SIZE if executor else 1, strict=False))
    cancellation = None if executor else Progress(cancelled=progress.cancelled)
    outputs = map_in_parallel(
        partial(_register_batch, template, cancellation),
        batches,
        progress.create_subrange(0.05, 1),
        "Registering the scans",
        executor,
    )
    results = dict(zip(others, (result for batch in outputs for result in batch), strict=True))
    costs = [scan.pose_cost for scan in results.values() if not isinstance(scan, str)]
    median_cost = float(np.quantile(costs, 0.5, method="lower")) if costs else 0.0
    max_cost = float(np.clip(_POSE_COST_RATIO * median_cost, *_POSE_COST_RANGE))
    results[template_index] = register_template_scan(template, transform, own.landmarks)

    scans, failures = {}, {}
    for row, request in requests.items():
        result = results[row]
        if isinstance(result, str):
            failures[row] = result
        elif reason := _describe_failure(result, max_cost, max_missing_fraction):
            failures[row] = reason
        elif np.isnan(result.template_landmarks).all() and not np.isnan(request.landmarks).all():
            raise MorphoError(
                f"The landmarks of {request.mesh.name} do not lie on its scan. Check that both "
                "have the same unit and the same frame (RAS or LPS)."
            )
        else:
            scans[row] = result
    return SampleRegistration(template, template_index, scans, failures)


@limit_blas_threads()
def _register_batch(
    template: Template, progress: Progress | None, batch: tuple[RegistrationRequest, ...]
) -> list[RegisteredScan | str]:
    results: list[RegisteredScan | str] = []
    for request in batch:
        try:
            results.append(register_scan(template, request, progress or SILENT))
        except MorphoError as error:
            results.append(str(error))
    return results


def _describe_failure(scan: RegisteredScan, max_cost: float, max_missing_fraction: float) -> str:
    advice = "It may be another bone, or badly broken."
    if scan.pose_cost > max_cost:
        return f"Its mismatch is {scan.pose_cost:.0%}, and the limit is {max_cost:.0%}. {advice}"
    if scan.residual > _MAX_RESIDUAL:
        return (
            f"Its residual is {scan.residual:.1%} of its size, and the limit is "
            f"{_MAX_RESIDUAL:.0%}. {advice}"
        )
    if scan.missing_fraction > max_missing_fraction:
        return f"It lacks {scan.missing_fraction:.0%} of the template's surface; expected it whole."
    return ""
