from .principal_components import PrincipalComponents as PrincipalComponents
from .principal_components import pca as pca
from .procrustes import Procrustes as Procrustes
from .procrustes import centroid_size as centroid_size
from .procrustes import fit_similarity as fit_similarity
from .procrustes import gpa as gpa
from .spline import ThinPlateSpline as ThinPlateSpline
from .symmetry import find_pairs as find_pairs
