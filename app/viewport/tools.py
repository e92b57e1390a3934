"""The interface of the 3D view's mouse tools."""

from dataclasses import dataclass

from morpho_core.model.arrays import FloatArray
from morpho_core.model.table import SelectionKey


@dataclass(frozen=True)
class Pick:
    """What is under the pointer.

    `key` is the landmark or specimen there. `point` lies on the nearest surface, in its `face`, or
    in a 2D scene on the plane. `has_modifier` is whether Shift, Ctrl or Alt is held.
    `pixel` is the pointer's position in the view.
    """

    key: SelectionKey | None = None
    point: FloatArray | None = None
    face: int | None = None
    has_modifier: bool = False
    pixel: tuple[float, float] = (0.0, 0.0)


class Tool:
    """A toggle button in the toolbar. While it is checked, the tool gets left-button events.

    Attributes
    ----------
    icon
        The name of a Lucide icon.
    disabled_reason
        The tooltip of the button while the tool is unavailable. If empty, the button is hidden.
    shift_rotates
        Whether a drag with Shift rotates the view, and does not pan, since the tool takes others.
    """

    title = ""
    hint = ""
    icon = "crosshair"
    disabled_reason = ""
    shift_rotates = False

    def is_available(self) -> bool:
        """Return whether the tool applies to the selection."""
        return True

    def handle_activation(self) -> None: ...

    def handle_deactivation(self) -> None: ...

    def handle_click(self, pick: Pick) -> None:
        """Handle a press and release without movement. A camera drag is never a click."""

    def handle_press(self, pick: Pick) -> bool:
        """Return True to receive this drag, through `handle_drag` and `handle_release`."""
        return False

    def handle_drag(self, pick: Pick) -> None: ...

    def handle_release(self, pick: Pick) -> None: ...
