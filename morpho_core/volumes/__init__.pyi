from .extraction import Endocast as Endocast
from .extraction import extract_endocast as extract_endocast
from .extraction import extract_specimens as extract_specimens
from .extraction import extract_surface as extract_surface
from .settings import ExtractionSettings as ExtractionSettings
from .thresholds import suggest_threshold as suggest_threshold
