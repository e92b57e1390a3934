"""Commands as data, and the named groups of the menus that hold them."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum, auto


class MenuGroup(StrEnum):
    """A section of a menu, between separators. Its entries are in order of registration."""

    PROJECT = auto()
    IMPORT = auto()
    SIMULATED_EXAMPLES = auto()
    REAL_EXAMPLES = auto()
    EXPORT = auto()
    PLATES = auto()
    QUIT = auto()
    HISTORY = auto()
    LANDMARKS = auto()
    REPAIRS = auto()
    SCANS = auto()
    ITEMS = auto()
    PREFERENCES = auto()
    CAMERA = auto()
    ORIENTATION = auto()
    APPEARANCE = auto()
    NAVIGATION = auto()
    PANELS = auto()
    RUN = auto()
    QUESTIONS = auto()
    MANUAL = auto()
    WALKTHROUGHS = auto()
    ABOUT = auto()


class ToolbarGroup(StrEnum):
    """A section of the toolbar, between separators, from left to right."""

    FILE = auto()
    HISTORY = auto()
    TOOLS = auto()
    VIEW = auto()
    OUTPUT = auto()
    # Tools that come and go with the selection are last, so that no other button moves.
    TRANSIENT_TOOLS = auto()


@dataclass(frozen=True)
class Command[Target]:
    """An operation that the user can trigger from a menu or with a shortcut.

    Attributes
    ----------
    id
        Unique identifier, as `feature.operation`. Code refers to a command by this alone.
    title
        Text of the menu entry.
    group
        Menu section, or `None` for a command that is in no menu.
    run
        The operation. Like the other callbacks, it receives the target that was given to
        `MenuRegistry.add_commands`: the `AppContext`, or an object of the feature.
    shortcut
        Key sequence, such as "Ctrl+S".
    get_disabled_reason
        Returns why the command cannot run now, or "" if it can.
    is_checked
        Makes the entry a toggle, and returns its state.
    in_browser_menu
        Whether the specimen browser's context menu lists it too.
    icon
        The name of a Lucide icon, which the toolbar shows.
    toolbar_group, toolbar_title
        The toolbar section that has a button for it, if any, and the button's short text.
    """

    id: str
    title: str
    group: MenuGroup | None
    run: Callable[[Target], object]
    _: KW_ONLY
    shortcut: str = ""
    get_disabled_reason: Callable[[Target], str] = lambda target: ""
    is_checked: Callable[[Target], bool] | None = None
    in_browser_menu: bool = False
    icon: str = ""
    toolbar_group: ToolbarGroup | None = None
    toolbar_title: str = ""
