from .building import build_shape_model as build_shape_model
from .model import ShapeModel as ShapeModel
