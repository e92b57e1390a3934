"""Formatting of intervals and probabilities, and the citations of the methods paragraphs."""

from morpho_core.dimorphism.estimators.calibration import MIN_P_VALUE
from morpho_core.dimorphism.estimators.marginal import Intervals

SASAKI = (
    "Sasaki T, Semaw S, Rogers MJ, Simpson SW, Beyene Y, Asfaw B, White TD, Suwa G (2021). "
    "Estimating sexual size dimorphism in fossil species from posterior probability densities. "
    "Proceedings of the National Academy of Sciences 118:e2113943118. doi:10.1073/pnas.2113943118"
)
GORDON = (
    "Gordon AD, Green DJ, Richmond BG (2008). Strong postcranial size dimorphism in "
    "Australopithecus afarensis: results from two new resampling methods for multivariate data "
    "sets with missing data. American Journal of Physical Anthropology 135:311–328."
)
GODFREY = (
    "Godfrey LR, Lyon SK, Sutherland MR (1993). Sexual dimorphism in large-bodied primates: the "
    "case of the subfossil lemurs. American Journal of Physical Anthropology 90:315–334."
)
RENO = (
    "Reno PL, Meindl RS, McCollum MA, Lovejoy CO (2003). Sexual dimorphism in Australopithecus "
    "afarensis was similar to that of modern humans. Proceedings of the National Academy of "
    "Sciences 100:9404–9409."
)
PLAVCAN = (
    "Plavcan JM (1994). Comparison of four simple methods for estimating sexual dimorphism in "
    "fossils. American Journal of Physical Anthropology 94:465–476."
)
ESTIMATOR_PHRASES = {
    "mm": "the mean method (MM; Godfrey et al. 1993)",
    "bdi": "the binomial dimorphism index (BDI; Reno et al. 2003)",
    "cvm": "the CV method (CVM; Plavcan 1994)",
}


def find_citations(text: str) -> list[str]:
    """Return the references whose first author is named in `text`."""
    return [paper for paper in (SASAKI, GORDON, GODFREY, RENO, PLAVCAN) if paper.split()[0] in text]


def format_intervals(intervals: Intervals, decimals: int = 2, factor: float = 1) -> str:
    """Format intervals, multiplied by `factor`, as `1.00–1.07 and 1.13–1.17`."""

    def format_limit(limit: float) -> str:
        return f"{factor * limit:.{decimals}f}" if limit < 10 else f"{factor * limit:.4g}"

    return " and ".join(f"{format_limit(low)}–{format_limit(high)}" for low, high in intervals)


def format_p_value(p: float, min_p: float = MIN_P_VALUE) -> str:
    if p <= min_p * 1.0001:
        return f"p ≤ {min_p:.3f}"
    return f"p = {p:.2f}" if p >= 0.1 else f"p = {p:.3f}"


def format_probability(probability: float) -> str:
    """Format a posterior probability, without rounding it to 0 or 1."""
    if 0.001 <= probability <= 0.999:
        return f"{probability:.2f}" if 0.1 <= probability <= 0.99 else f"{probability:.3f}"
    return "under 0.001" if probability < 0.5 else "over 0.999"
