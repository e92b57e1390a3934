"""The settings of fitting a shape model to a scan."""

from morpho_core.model.settings import Settings, declare_setting


class ShapeModelFitSettings(Settings):
    pose: int = declare_setting(
        "pose",
        1,
        "Pose",
        "When several poses fit about equally well, which one to use. The best is 1.",
        ge=1,
        advanced=True,
    )
    point_pairs: tuple[float, ...] = declare_setting(
        "point_pairs",
        (),
        "Matched points",
        "Three or more rough matches that set the pose: x, y and z on the scan, then on the mean "
        "shape. The Match points tool fills them in.",
        unset="None",
        advanced=True,
        per_dataset=True,
    )
    seed: int = declare_setting(
        "seed",
        0,
        "Random seed",
        "It sets the starts of the pose search, and the plausible completions.",
        ge=0,
        advanced=True,
    )
