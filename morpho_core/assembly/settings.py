"""The settings of an assembly."""

from typing import Literal

from morpho_core.model.settings import Settings, declare_setting


class AssemblySettings(Settings):
    method: Literal["auto", "mirror", "snap", "manual"] = declare_setting(
        "method",
        "auto",
        "Place the pieces",
        "Automatically: on the reference if there is one, and by matching fracture faces. By the "
        "mirror image: by fracture faces, and the rest opposite their counterparts. Snap: they are "
        "roughly placed already. By hand: nothing moves until you move it.",
        labels={
            "auto": "Automatically",
            "mirror": "By the mirror image",
            "snap": "Snap where they lie",
            "manual": "By hand",
        },
    )
    use_fractures: bool = declare_setting(
        "use_fractures",
        True,
        "Join fracture faces",
        "Turn this off if the edges are worn or sawn, so that anatomy alone places the pieces.",
        when={"method": ("auto", "mirror")},
    )
