"""Simulated populations: one that meets pdPeak's assumptions, and eight that violate them."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from morpho_core.dimorphism.estimators.classical import cv_to_log_sd
from morpho_core.model.arrays import FloatArray
from morpho_core.model.versioning import stored_as

from .settings import Departure

# A skewed sex is a gamma distribution of this shape, whose skewness is 1.
_GAMMA_SHAPE = 4


@dataclass(frozen=True)
class _Population:
    """`male_sd` is relative to the sexes' mean SD. A skew is −1, 0 or 1."""

    male_sd: float = 1
    male_skew: int = 0
    female_skew: int = 0
    male_fraction: float = 0.5


_POPULATIONS: dict[Departure, _Population] = {
    "none": _Population(),
    "male-sd-double": _Population(male_sd=4 / 3),
    "male-sd-half": _Population(male_sd=2 / 3),
    "positive-skew": _Population(male_skew=1, female_skew=1),
    "negative-skew": _Population(male_skew=-1, female_skew=-1),
    "tail-to-tail": _Population(male_skew=-1, female_skew=1),
    "head-to-head": _Population(male_skew=1, female_skew=-1),
    "more-males": _Population(male_fraction=0.7),
    "more-females": _Population(male_fraction=0.3),
}


@dataclass(frozen=True)
class SimulationCondition:
    """`cv` is the within-sex CV as a fraction, and `ratio` that of the geometric means."""

    departure: Annotated[Departure, stored_as("departure")]
    size: Annotated[int, stored_as("size")]
    cv: Annotated[float, stored_as("cv")]
    ratio: Annotated[float, stored_as("ratio")]

    def draw_logs(self, sample_count: int, generator: np.random.Generator) -> FloatArray:
        """(samples, size), with the female mean at zero. A sample of one sex is kept."""
        population, shape = _POPULATIONS[self.departure], (sample_count, self.size)
        male_mask = generator.random(shape) < population.male_fraction
        if population.male_skew:
            gamma = generator.standard_gamma(_GAMMA_SHAPE, shape)
            noise = (gamma - _GAMMA_SHAPE) / _GAMMA_SHAPE**0.5
            noise *= np.where(male_mask, population.male_skew, population.female_skew)
        else:
            noise = generator.standard_normal(shape)
        sds = cv_to_log_sd(self.cv) * np.where(
            male_mask, population.male_sd, 2 - population.male_sd
        )
        logs: FloatArray = male_mask * np.log(self.ratio) + sds * noise
        return logs
