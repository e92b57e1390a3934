from .completion import reconstruct as reconstruct
from .completion import reconstruct_sample as reconstruct_sample
from .damage_analysis import error_by_damage as error_by_damage
from .ordination import place_fossil as place_fossil
from .result import Reconstruction as Reconstruction
from .settings import ReconstructionSettings as ReconstructionSettings
from .size_analysis import error_by_reference_size as error_by_reference_size
from .species_analysis import error_by_species as error_by_species
