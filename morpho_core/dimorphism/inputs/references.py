"""Taxa of known dimorphism, to mark beside an estimate."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import Sample
from morpho_core.model.versioning import stored_as

from .individual_sexes import read_individual_sexes
from .measurements import prepare_comparative_measurements
from .options import InputOptions, SexCodes
from .sexes import compute_recorded_dimorphism, find_sex_column

_NUMBER = r"(\d+(?:[.,]\d+)??)"
_TAXON_PATTERN = re.compile(
    rf"(.*?[^\s,:])[\s,:]+{_NUMBER}(?:,?\s+|,(?=\d+\.)|(?<=\.\d\d),){_NUMBER}\s*%?"
)


@dataclass(frozen=True)
class ReferenceTaxon:
    """`variable` is empty for one that was typed, which goes with every variable."""

    name: Annotated[str, stored_as("name")]
    ratio: Annotated[float, stored_as("ratio")]
    wsx_cv: Annotated[float, stored_as("wsx_cv")]
    variable: Annotated[str, stored_as("variable")] = ""


def parse_reference_taxa(text: str) -> list[ReferenceTaxon]:
    """From `Bonobo 1.19 6.5; Human 1.06 6`: a name, a ratio and a within-sex CV in percent."""
    taxa = []
    for entry in filter(None, map(str.strip, re.split(r"[;\n]", text))):
        match = _TAXON_PATTERN.fullmatch(entry)
        ratio, cv = (float(match[index].replace(",", ".")) for index in (2, 3)) if match else (0, 0)
        # A decimal inside the name is another taxon's ratio, with its semicolon forgotten.
        lacks_separator = match and re.search(r"\d[.,]\d", match[1])
        if lacks_separator or not (match and 0.5 <= ratio <= 10 and 0.5 <= cv <= 100):
            raise MorphoError(
                f"Reference taxa: “{entry}” should be a name, a ratio and a within-sex CV in "
                "percent, such as “Taxon A 1.19 6.5”. Put a semicolon between taxa."
            )
        taxa.append(ReferenceTaxon(match[1], ratio, cv / 100))
    return taxa


def measure_reference_taxa(
    sample: Sample,
    titles: Sequence[str],
    variables: Sequence[str],
    options: InputOptions,
    codes: SexCodes,
) -> list[ReferenceTaxon]:
    """Measure `variables`, from the columns `titles`, in each group with two of each sex."""
    sex_title = find_sex_column(sample)
    if not sex_title:
        return []
    measurements = prepare_comparative_measurements(sample, titles, options, "Known-sex taxa")
    if measurements is None:
        return []
    sexes = read_individual_sexes(sample, sex_title, measurements, codes=codes).probabilities
    taxa = []
    for variable, sizes in zip(variables, measurements.select_sizes(variables).T, strict=True):
        for name, indices in measurements.groups.items():
            recorded = compute_recorded_dimorphism(sizes[indices], sexes[indices])
            if recorded and recorded.wsx_cv:
                taxon = ReferenceTaxon(
                    name or "Reference", recorded.ratio, recorded.wsx_cv, variable
                )
                taxa.append(taxon)
    return taxa
