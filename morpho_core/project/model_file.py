"""A shape model as a file to share: a project that holds that one result."""

import os

from morpho_core.model.errors import FileError
from morpho_core.shape_models.model import ShapeModel

from .contents import Item, Project
from .file import open_project, save_project


def write_shape_model(model: ShapeModel, path: str | os.PathLike[str]) -> None:
    """Write a shape model to a file, which every later release can read.

    Parameters
    ----------
    model : ShapeModel
        The model. The file holds each reference's name, landmarks and registered surface.
    path : str or path-like
        The file to create or replace. The window opens those with the suffix `.morphomodel`.
    """
    save_project(Project((Item("Shape model", model, task="shape_model"),)), path)


def read_shape_model(path: str | os.PathLike[str]) -> ShapeModel:
    """Read a file written by `write_shape_model`, or the newest shape model of a project.

    Parameters
    ----------
    path : str or path-like
        The file.

    Returns
    -------
    ShapeModel
    """
    for item in reversed(open_project(path).items):
        if isinstance(item.value, ShapeModel):
            return item.value
    raise FileError(path, "holds no shape model. Export one from a result that has it.")
