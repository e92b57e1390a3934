from .analysis import estimate_dimorphism as estimate_dimorphism
from .estimators import dimorphism_estimates as dimorphism_estimates
from .posterior import Posterior as Posterior
from .posterior import pdpeak as pdpeak
from .settings import DimorphismSettings as DimorphismSettings
from .settings import MultivariateSettings as MultivariateSettings
from .settings import ResamplingSettings as ResamplingSettings
from .settings import SimulationSettings as SimulationSettings
