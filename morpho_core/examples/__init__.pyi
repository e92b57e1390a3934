from .crania import simulated_crania as simulated_crania
from .crania import simulated_fossil as simulated_fossil
from .measurements import simulated_canines as simulated_canines
from .measurements import simulated_fragments as simulated_fragments
from .measurements import simulated_skeletons as simulated_skeletons
from .molars import simulated_molars as simulated_molars
from .vaults import simulated_distorted as simulated_distorted
from .vaults import simulated_vaults as simulated_vaults
