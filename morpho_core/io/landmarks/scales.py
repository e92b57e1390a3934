"""Application of TPS scale factors, which convert pixels to lengths."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.photographs.scales import withhold_specimens
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import format_list
from morpho_core.model.sample import Sample


def apply_scales(
    context: ReadContext, sample: Sample, scales: FloatArray, known_scales: Sequence[float]
) -> Sample:
    """Multiply each specimen by its entry in `scales`.

    The `scale` setting decides about specimens without a positive entry: they get the median of
    `known_scales`, are omitted, or raise `AmbiguousFileError`. Those with photographs need no
    decision: their landmarks are withheld until they get a scale.
    """
    policy, has_scale = context.settings.scale, scales > 0
    is_unscaled = ~has_scale & ~sample.missing.all(axis=1)
    notes = [*sample.notes, "Coordinates were multiplied by each specimen's SCALE."]
    if sample.photographs and policy == "auto":
        sample = withhold_specimens(sample, np.flatnonzero(is_unscaled).tolist())
    elif is_unscaled.any():
        names = format_list(sample.names[index] for index in np.flatnonzero(is_unscaled))
        if policy == "auto" or not known_scales:
            raise context.create_ambiguity_error(
                f"SCALE is absent, empty or zero for {names}. Their sizes are in pixels, so all "
                "scales can be ignored, or these specimens given the median scale or left out.",
                "scale",
            )
        action = "Given the median SCALE" if policy == "median" else "Left out"
        notes.append(f"{action}, for lack of their own: {names}.")
    scales = np.where(has_scale, scales, np.median(known_scales or [1.0]))
    recorded_scales = np.where(has_scale | ~sample.missing.all(axis=1), scales, 0).tolist()
    photographs = tuple(
        photograph and replace(photograph, scale=scale)
        for photograph, scale in zip(sample.photographs, recorded_scales, strict=False)
    )
    with np.errstate(over="ignore"):
        coordinates = sample.coordinates * scales[:, None, None]
    sample = replace(sample, coordinates=coordinates, notes=tuple(notes), photographs=photographs)
    return sample.select(~is_unscaled) if policy == "omit" else sample
