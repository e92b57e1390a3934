"""The settings of the four analyses of dimorphism."""

from typing import Annotated, Any, Literal

from pydantic import Field

from morpho_core.model.settings import Settings, declare_setting

from .inputs.options import InputOptions, Scale, SexCodes, SuspectValues

Estimator = Literal["mm", "bdi"]
Departure = Literal[
    "none",
    "male-sd-double",
    "male-sd-half",
    "positive-skew",
    "negative-skew",
    "tail-to-tail",
    "head-to-head",
    "more-males",
    "more-females",
]

ESTIMATOR_TITLES = {"pdpeak": "pdPeak", "mm": "MM", "bdi": "BDI", "cvm": "CVM"}
DEPARTURE_TITLES: dict[Departure, str] = {
    "none": "Concordant",
    "male-sd-double": "Male SD twice female",
    "male-sd-half": "Male SD half female",
    "positive-skew": "Positive skew",
    "negative-skew": "Negative skew",
    "tail-to-tail": "Tail-to-tail skew",
    "head-to-head": "Head-to-head skew",
    "more-males": "7 males to 3 females",
    "more-females": "3 males to 7 females",
}
PAPER_RATIOS = tuple(round(1 + 0.03 * step, 2) for step in range(11))
MAX_SIMULATED_SIZE = 500

# The lower canine of the bonobo, the least dimorphic great ape (Sasaki et al. 2021).
CANINE_THRESHOLD = 1.19

_OWN_DESIGN = {"design": ("own",)}


def _declare_group() -> Any:
    return declare_setting(
        "group",
        "",
        "Groups",
        "The column that sorts the specimens into samples. By default it is the species, or else "
        "the table's own groups.",
        per_dataset=True,
        source="column",
    )


def _declare_pool() -> Any:
    return declare_setting(
        "pool",
        False,
        "Pool the groups",
        "Treat all specimens as one sample.",
        advanced=True,
        per_dataset=True,
    )


def _declare_suspect_values() -> Any:
    return declare_setting(
        "suspect_values",
        "ask",
        "Suspect values",
        "What to do with outliers, and with cells that are no size. The methods text lists any "
        "that you keep or leave out.",
        labels={"ask": "Stop and ask", "exclude": "Leave them out", "keep": "Keep outliers"},
        per_dataset=True,
    )


def _declare_scale() -> Any:
    return declare_setting(
        "scale",
        "auto",
        "Values are",
        "Logarithms are converted back to sizes. By default the column's title and values decide.",
        labels={
            "auto": "Automatic",
            "linear": "Plain sizes",
            "ln": "Natural logs",
            "log10": "Base-10 logs",
            "log2": "Base-2 logs",
        },
        per_dataset=True,
        advanced=True,
    )


class _MeasurementSettings(Settings):
    """The base of settings with the fields `group`, `pool`, `scale` and `suspect_values`."""

    def to_input_options(self) -> InputOptions:
        values = dict(self)
        return InputOptions(
            group=values["group"],
            pool=values["pool"],
            groups_confirmed=bool(values["group"] or values["pool"]),
            scale=values["scale"],
            suspect_values=values["suspect_values"],
            selected_groups=values.get("selected_groups", ()),
            selected_elements=values.get("selected_elements", ()),
        )

    def describe_values(self) -> list[tuple[str, str]]:
        # The procedure states what these defaults did. Older results ran without those checks.
        omitted_titles = {
            spec.title
            for spec in self.list_specs()
            if spec.name
            in ("scale", "suspect_values", "sex_codes", "selected_groups", "selected_elements")
            and getattr(self, spec.name) == spec.default
        }
        return [pair for pair in super().describe_values() if pair[0] not in omitted_titles]


class DimorphismSettings(_MeasurementSettings):
    """The settings of `estimate_dimorphism`.

    Parameters
    ----------
    variable : str, default ""
        The column of sizes. By default, centroid size or else the fullest column of lengths.
    more_variables : tuple of str, default ()
        Further columns, each estimated separately.
    group : str, default ""
        The column of groups. By default, the species or else the sample's own groups.
    selected_groups, selected_elements : tuple of str, default ()
        The groups, and the teeth or bones such as "lower M1", to estimate. By default, all.
    suspect_values : {"ask", "exclude", "keep"}, default "ask"
        Raise `MorphoError` for outliers and invalid cells, leave them out, or keep the outliers.
    scale : {"auto", "linear", "ln", "log10", "log2"}, default "auto"
        Whether the columns hold sizes or their logarithms.
    pool : bool, default False
        Treat all specimens as one group.
    threshold : float, optional
        Report the probability that the ratio exceeds this. The default is 1.19 for canines, and
        none for other variables.
    taxa : str, default ""
        Taxa to plot, as in "Taxon A 1.19 6.5; Taxon B 1.06 6": name, ratio, CV in percent.
    use_sexes : bool, default False
        Use the recorded sexes in the prior. Otherwise they only check the estimate.
    sex : str, default ""
        The column of sexes. By default it is found by its title or cells.
    sex_codes : {"auto", "m0-f1", "f0-m1", "m1-f2", "f1-m2"}, default "auto"
        The meaning of numeric sexes: "m0-f1" is 0 for male and 1 for female.
    probable : float, default 80
        The probability, in percent, that a sex with a question mark is correct.
    male_share : float, default 50
        The percentage of males in the population.
    share_sd : float, default 0
        The SD of a beta prior on `male_share`, in percent; 0 fixes it.
    geometric : bool, default False
        Use geometric means in MM, BDI and the recorded ratio.
    """

    variable: str = declare_setting(
        "variable",
        "",
        "Variable",
        "The measurement. By default it is centroid size, or else the fullest column of lengths.",
        source="numeric column",
    )
    group: str = _declare_group()
    selected_groups: tuple[str, ...] = declare_setting(
        "only_groups",
        (),
        "Only these groups",
        "The species or other groups to estimate. With none ticked, all are.",
        unset="All",
        per_dataset=True,
    )
    selected_elements: tuple[str, ...] = declare_setting(
        "only_elements",
        (),
        "Only these teeth or bones",
        "For a table with a row for each tooth or bone. With none ticked, all are estimated.",
        unset="All",
        per_dataset=True,
    )
    suspect_values: SuspectValues = _declare_suspect_values()
    threshold: float | None = declare_setting(
        "threshold",
        None,
        "Compare with ratio",
        "You get the probability that the ratio exceeds this. For canines the default is 1.19, "
        "that of the bonobo's lower canine. Other variables have none.",
        unset="1.19 for canines only",
        ge=1,
        le=100,
    )
    taxa: str = declare_setting(
        "taxa",
        "",
        "Reference taxa",
        "To mark in the figures: a name, a ratio and a within-sex CV in percent for each, as in "
        "“Taxon A 1.19 6.5; Taxon B 1.06 6”.",
        unset="None",
    )
    use_sexes: bool = declare_setting(
        "use_sexes",
        False,
        "Use recorded sexes",
        "Let known and probable sexes inform the estimate. Otherwise they only check it.",
    )
    scale: Scale = _declare_scale()
    sex: str = declare_setting(
        "sex",
        "",
        "Sex column",
        "It holds M, F, M?, F? or the probability of being male. By default it is the one "
        "called Sex.",
        source="column",
        advanced=True,
    )
    sex_codes: SexCodes = declare_setting(
        "sex_codes",
        "auto",
        "Sex codes",
        "What the numbers in the sex column mean. Any other number is an unknown sex.",
        per_dataset=True,
        labels={
            "auto": "Not stated",
            "m0-f1": "0 male, 1 female",
            "f0-m1": "0 female, 1 male",
            "m1-f2": "1 male, 2 female",
            "f1-m2": "1 female, 2 male",
        },
        advanced=True,
    )
    probable: float = declare_setting(
        "probable",
        80.0,
        "Reliability of M? and F?",
        "How often a sex with a question mark is right.",
        unit="%",
        ge=50,
        le=100,
        when={"use_sexes": (True,)},
        advanced=True,
    )
    male_share: float = declare_setting(
        "male_share",
        50.0,
        "Proportion of males",
        "Among the individuals that could have been preserved.",
        unit="%",
        ge=1,
        le=99,
        advanced=True,
    )
    share_sd: float = declare_setting(
        "share_sd",
        0.0,
        "SD of that proportion",
        "The standard deviation of the share of males: 0 if it is known, 29 if it could be "
        "anything.",
        unit="%",
        ge=0,
        le=49,
        advanced=True,
    )
    geometric: bool = declare_setting(
        "geometric",
        False,
        "Geometric means",
        "Use geometric means for MM, BDI and the recorded ratio, as the R package dimorph does.",
        advanced=True,
    )
    pool: bool = _declare_pool()
    more_variables: tuple[str, ...] = declare_setting(
        "more_variables",
        (),
        "More variables",
        "Each is estimated on its own, and shown beside the first.",
        source="numeric column",
        unset="None",
        advanced=True,
    )


class MultivariateSettings(_MeasurementSettings):
    """The settings of `multivariate_dimorphism`.

    Parameters
    ----------
    estimator : {"mm", "bdi"}, default "mm"
        The estimator of each variable's ratio.
    variables : tuple of str, default ()
        The columns to use. By default, all lengths.
    group : str, default ""
        The column of groups. By default, the species or else the sample's own groups.
    suspect_values : {"ask", "exclude", "keep"}, default "ask"
        Raise `MorphoError` for outliers and invalid cells, leave them out, or keep the outliers.
    scale : {"auto", "linear", "ln", "log10", "log2"}, default "auto"
        Whether the columns hold sizes or their logarithms.
    pool : bool, default False
        Treat all specimens as one group.
    """

    estimator: Estimator = declare_setting(
        "estimator",
        "mm",
        "Estimator",
        "How each variable's ratio is estimated.",
        labels={"mm": "Mean method (MM)", "bdi": "Binomial index (BDI)"},
    )
    group: str = _declare_group()
    suspect_values: SuspectValues = _declare_suspect_values()
    variables: tuple[str, ...] = declare_setting(
        "variables",
        (),
        "Variables",
        "With none ticked, all lengths are used: no ages, scores, indices, areas or masses.",
        source="numeric column",
    )
    scale: Scale = _declare_scale()
    pool: bool = _declare_pool()


class ResamplingSettings(MultivariateSettings):
    """The settings of `resampling_test`. `pool` applies to the fossils only.

    Parameters
    ----------
    estimator : {"mm", "bdi"}, default "mm"
        The estimator of each variable's ratio.
    variables : tuple of str, default ()
        The columns to use. By default, all lengths.
    group : str, default ""
        The column of groups. By default, the species or else the sample's own groups.
    suspect_values : {"ask", "exclude", "keep"}, default "ask"
        Raise `MorphoError` for outliers and invalid cells, leave them out, or keep the outliers.
    scale : {"auto", "linear", "ln", "log10", "log2"}, default "auto"
        Whether the columns hold sizes or their logarithms.
    pool : bool, default False
        Treat all specimens as one group.
    draws : int, default 1000
        The number of draws from each living species.
    scheme : {"two-stage", "with-replacement", "without-replacement"}, default "two-stage"
        "two-stage" bootstraps the living collection before each draw.
    seed : int, default 0
        The seed of the random generator.
    """

    draws: int = declare_setting(
        "draws", 1000, "Draws", "From each living species.", ge=100, le=100_000
    )
    scheme: Literal["two-stage", "with-replacement", "without-replacement"] = declare_setting(
        "scheme",
        "two-stage",
        "Resampling scheme",
        "Two stages resample the collection before each draw, since it is only a sample of its "
        "species. The other ways claim differences too often.",
        labels={
            "two-stage": "In two stages",
            "with-replacement": "With replacement",
            "without-replacement": "Without replacement",
        },
        advanced=True,
    )
    seed: int = declare_setting(
        "seed", 0, "Random seed", "The same seed gives the same draws.", ge=0, advanced=True
    )


class SimulationSettings(Settings):
    """The settings of `simulate_dimorphism`.

    Parameters
    ----------
    design : {"own", "concordant", "disconcordant"}, default "own"
        The conditions below, or those of Figure 3 or Figure 4 of Sasaki et al. (2021).
    sizes : tuple of int, default (15,)
        The sample sizes, from 4 to 500.
    cvs : tuple of float, default (8.0,)
        The within-sex CVs, in percent.
    ratios : tuple of float, default 1 to 1.3 in steps of 0.06
        The true male/female ratios.
    departures : bool, default False
        Add eight conditions of unequal variance, skew and unbalanced sexes.
    samples : int, default 2000
        The number of samples for each condition.
    intervals : bool, default True
        Also measure the coverage of the intervals and the power of the test.
    seed : int, default 0
        The seed of the random generator.
    """

    design: Literal["own", "concordant", "disconcordant"] = declare_setting(
        "design",
        "own",
        "Design",
        "Your own conditions, or those of Sasaki et al. (2021).",
        labels={
            "own": "My own",
            "concordant": "Paper's Figure 3",
            "disconcordant": "Paper's Figure 4",
        },
    )
    sizes: tuple[Annotated[int, Field(ge=4, le=MAX_SIMULATED_SIZE)], ...] = declare_setting(
        "sizes", (15,), "Sample sizes", "One or more, from 4 to 500.", when=_OWN_DESIGN
    )
    cvs: tuple[Annotated[float, Field(ge=0.01, le=100)], ...] = declare_setting(
        "cvs", (8.0,), "Within-sex CVs", "One or more, in percent.", unit="%", when=_OWN_DESIGN
    )
    ratios: tuple[Annotated[float, Field(ge=1, le=100)], ...] = declare_setting(
        "ratios", PAPER_RATIOS[::2], "True ratios", "Male over female.", when=_OWN_DESIGN
    )
    departures: bool = declare_setting(
        "departures",
        False,
        "Violate the assumptions",
        "Add the eight conditions of unequal variance, skew and unbalanced sexes.",
        when=_OWN_DESIGN,
    )
    samples: int = declare_setting(
        "samples",
        2000,
        "Samples",
        "For each condition. Sasaki et al. drew 2,000.",
        ge=20,
        le=100_000,
    )
    intervals: bool = declare_setting(
        "intervals",
        True,
        "Check intervals and test",
        "Measure how often the intervals hold the truth, and how often the test finds two sexes. "
        "It takes three times as long.",
        advanced=True,
    )
    seed: int = declare_setting(
        "seed", 0, "Random seed", "The same seed gives the same samples.", ge=0, advanced=True
    )
