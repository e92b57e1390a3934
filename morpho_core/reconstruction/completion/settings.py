"""The settings of a reconstruction."""

from typing import Literal

from morpho_core.model.settings import Settings, declare_setting

Method = Literal["bayes", "ms", "tps", "rm", "mirror", "rm-published", "mirror-plane"]

METHOD_TITLES = {
    "bayes": "Bayesian",
    "ms": "Mean substitution",
    "tps": "Thin plate spline",
    "rm": "Regression",
    "mirror": "Mirroring",
    "rm-published": "Regression, as published",
    "mirror-plane": "Mirroring in the midline plane",
}


class ReconstructionSettings(Settings):
    """The settings of `reconstruct_sample`.

    Parameters
    ----------
    method : str, default "bayes"
        "bayes", "ms", "tps", "rm", "mirror", "rm-published" or "mirror-plane".
    error_study : bool, default True
        Whether to measure every method's error on the references too, with the same damage.
    """

    method: Method = declare_setting(
        "method",
        "bayes",
        "Method",
        "How the missing landmarks are estimated.",
        labels=METHOD_TITLES,
    )
    error_study: bool = declare_setting(
        "error_study",
        True,
        "Test on the reference",
        "Give each reference the same damage in turn, and measure every method's error.",
        advanced=True,
    )
