"""The prior distribution of the specimens' sexes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy.special import betaln

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.versioning import stored_as


@dataclass(frozen=True, eq=False)
class SexPrior:
    """`evidence` is each specimen's probability of being male, judged from its own traits.

    It is 0.5 where nothing is known. The population's share of males has the mean `male_share`,
    and is a beta distribution when `share_sd` is not zero.
    """

    evidence: Annotated[FloatArray, stored_as("evidence")]
    male_share: Annotated[float, stored_as("male_share")] = 0.5
    share_sd: Annotated[float, stored_as("share_sd")] = 0.0

    def __post_init__(self) -> None:
        if not 0 < self.male_share < 1:
            raise MorphoError(
                f"The share of males must lie between 0 and 1, not {self.male_share:g}."
            )
        max_sd = np.sqrt(self.male_share * (1 - self.male_share))
        if not 0 <= self.share_sd < max_sd:
            raise MorphoError(
                f"With {self.male_share:.0%} males, the uncertainty of that share must be "
                f"under {max_sd:.0%}."
            )
        if not ((self.evidence >= 0) & (self.evidence <= 1)).all():
            raise MorphoError("A probability of being male must lie between 0 and 1.")
        if (self.evidence == 0).all() or (self.evidence == 1).all():
            raise MorphoError("All the specimens are of one sex, so there is no ratio to estimate.")

    @cached_property
    def is_even(self) -> bool:
        """Whether each specimen is male with probability one half, as the paper assumes."""
        return self.male_share == 0.5 and bool((self.evidence == 0.5).all())

    def compute_probabilities(self) -> FloatArray:
        """Each specimen's own evidence, combined with the population's mean share."""
        male_weights = self.evidence * self.male_share
        return np.asarray(
            male_weights / (male_weights + (1 - self.evidence) * (1 - self.male_share))
        )

    def compute_log_weights(self, male_counts: FloatArray) -> FloatArray:
        """The log probability of any one assignment with so many males."""
        female_counts, fraction = len(self.evidence) - male_counts, self.male_share
        weight: FloatArray = male_counts * np.log(fraction) + female_counts * np.log1p(-fraction)
        # Below this the beta distribution is a point, and its formula loses precision.
        if self.share_sd > 1e-4:
            concentration = fraction * (1 - fraction) / self.share_sd**2 - 1
            weight = betaln(
                male_counts + fraction * concentration,
                female_counts + (1 - fraction) * concentration,
            )
        return weight
