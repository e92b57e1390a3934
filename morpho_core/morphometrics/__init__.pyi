from .common.sensitivity import FossilSensitivity as FossilSensitivity
from .shape_change.change import ShapeChange as ShapeChange
from .shape_change.comparison import ShapeComparison as ShapeComparison
from .shape_change.comparison import compare_shapes as compare_shapes
