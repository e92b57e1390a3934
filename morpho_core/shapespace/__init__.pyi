from .alignment import Alignment as Alignment
from .alignment import align_surfaces as align_surfaces
from .cache import PairCache as PairCache
from .comparison import compare_surfaces as compare_surfaces
from .landmark_transfer import transfer_landmarks as transfer_landmarks
from .quality import check_maps as check_maps
from .registration import register_surfaces as register_surfaces
from .space import ShapeSpace as ShapeSpace
