"""The table of features.

They are imported before the window shows, so they reach the engine through `mc.`, which imports
on first use.
"""

from collections.abc import Callable

from ..context.app_context import AppContext
from ..features.analysis.commands import install_analysis
from ..features.appearance.commands import install_appearance
from ..features.assembly.commands import install_assembly
from ..features.checks.commands import install_checks
from ..features.data.commands import install_data
from ..features.digitising.commands import install_digitising
from ..features.editing.commands import install_editing
from ..features.examples.commands import install_examples
from ..features.export.commands import install_export
from ..features.help.commands import install_help
from ..features.navigation.commands import install_navigation
from ..features.plates.commands import install_plates
from ..features.preferences.commands import install_preferences
from ..features.project.commands import install_project
from ..features.scans.commands import install_scans
from ..features.shape_models.commands import install_shape_models
from ..features.view.commands import install_view
from ..features.volumes.commands import install_volumes

# The order is that of the entries in a menu group, of the data tabs and of the 3D tools.
FEATURES: tuple[Callable[[AppContext], None], ...] = (
    install_project,
    install_data,
    install_shape_models,
    install_examples,
    install_volumes,
    install_export,
    install_plates,
    install_editing,
    install_digitising,
    install_checks,
    install_scans,
    install_assembly,
    install_preferences,
    install_appearance,
    install_view,
    install_navigation,
    install_analysis,
    install_help,
)
