from .principal_components import PrincipalComponents as PrincipalComponents
from .principal_components import pca as pca
