"""The settings of a CVA or a between-group PCA."""

from typing import Literal

from morpho_core.model.settings import declare_setting
from morpho_core.morphometrics.common.settings import StatisticsSettings
from morpho_core.morphometrics.shape_change.result import PictureSettings
from morpho_core.statistics.discriminant import TypicalityKind


class CvaSettings(PictureSettings, StatisticsSettings):
    method: Literal["cva", "between_group_pca"] = declare_setting(
        "method",
        "cva",
        "Axes",
        "Canonical variates weigh differences by the variation within groups. Between-group "
        "components keep the original distances, and take any number of variables.",
        labels={"cva": "Canonical variates", "between_group_pca": "Between-group PCA"},
    )
    group_column: str = declare_setting(
        "group_column",
        "",
        "Groups",
        "The column that holds the groups. Specimens with an empty cell are classified.",
        source="column",
        unset="The sample's groups",
    )
    second_group_column: str = declare_setting(
        "second_group_column",
        "",
        "Divided by",
        "A second column, such as sex, that divides each group.",
        source="column",
        unset="Nothing",
    )
    component_count: int | None = declare_setting(
        "components",
        None,
        "Principal components",
        "How many enter the canonical variates and the probabilities. Automatic takes all, if "
        "there are three specimens for each, and otherwise at most those with 95% of the variance.",
        ge=1,
    )
    priors: Literal["proportional", "equal"] = declare_setting(
        "priors",
        "equal",
        "Prior probabilities",
        "The groups' sizes are usually an accident of collecting, and say nothing of a fossil.",
        labels={"proportional": "As the groups' sizes", "equal": "Equal"},
    )
    horizontal: int = declare_setting(
        "horizontal", 1, "Horizontal axis", "The axis along x.", ge=1, le=49, advanced=True
    )
    vertical: int = declare_setting(
        "vertical", 2, "Vertical axis", "The axis along y.", ge=1, le=49, advanced=True
    )
    typicality: TypicalityKind = declare_setting(
        "typicality",
        "predictive",
        "Typicality",
        "The predictive one allows for the error of the means and the covariance. The others call "
        "too many true members atypical.",
        labels={
            "predictive": "Predictive F",
            "f": "Wilson's F, as in Morpho",
            "chi_square": "Chi-square",
        },
        advanced=True,
    )
    pairwise_test: Literal["refitted", "morpho"] = declare_setting(
        "pairwise_test",
        "refitted",
        "Pairwise tests",
        "Morpho holds the covariance fixed and permutes all groups at once.",
        labels={"refitted": "Refitted", "morpho": "As in Morpho, for comparison"},
        advanced=True,
    )
