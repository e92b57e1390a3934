from .combining import combine_samples as combine_samples
from .contents import Item as Item
from .contents import Project as Project
from .contents import Ref as Ref
from .file import open_project as open_project
from .file import save_project as save_project
from .model_file import read_shape_model as read_shape_model
from .model_file import write_shape_model as write_shape_model
