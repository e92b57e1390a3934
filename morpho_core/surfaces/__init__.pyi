from .cleaning import clean_mesh as clean_mesh
from .curvature import ariadne as ariadne
from .curvature import dne as dne
from .occlusal import occlusal_axis as occlusal_axis
from .occlusal import opcr as opcr
from .occlusal import rfi as rfi
from .resampling import decimate as decimate
