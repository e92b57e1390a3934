from .export import save_figure as save_figure
from .ordination import group_distances_figure as group_distances_figure
from .ordination import pca_figure as pca_figure
from .ordination import pca_variance_figure as pca_variance_figure
from .reconstruction import landmark_errors_figure as landmark_errors_figure
from .reconstruction import method_errors_figure as method_errors_figure
from .reconstruction import specimen_errors_figure as specimen_errors_figure
