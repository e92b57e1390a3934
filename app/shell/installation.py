"""Checks for modules and data files that no example uses, and that an installer could omit."""

import pkgutil
import ssl
from importlib import import_module
from pathlib import Path

import numpy as np

import morpho_core as mc
from morpho_core.model.errors import MorphoError

from ..services.manual import MANUAL_DIRECTORY, load_pages

_IMPORTED_ON_DEMAND = ("dendropy", "ot", "pooch", "rdata", "trimesh")


def check_installation(directory: Path) -> None:
    for package in (mc, import_module("morpho_app")):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    for name in dir(mc):
        getattr(mc, name)
    for name in _IMPORTED_ON_DEMAND:
        import_module(name)
    # The certificates for downloads.
    ssl.create_default_context(cafile=import_module("requests.certs").where())
    _check_file_formats(directory)
    _check_volume_formats(directory / "volumes")
    _check_photograph_formats(directory / "photographs")
    if not load_pages() or not any(MANUAL_DIRECTORY.glob("images/*.png")):
        raise MorphoError(f"The manual's pages or images are missing from {MANUAL_DIRECTORY}.")


def _check_file_formats(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    fossil = mc.simulated_fossil()
    written_paths = [
        mc.write_landmarks(fossil, directory / f"a{suffix}") for suffix in mc.LANDMARK_FORMATS
    ]
    for path in written_paths:
        if mc.read_landmarks(path).landmark_count != fossil.landmark_count:
            raise MorphoError(f"{path.name} did not read back as it was written.")
    for suffix in mc.MESH_FORMATS:
        for mesh in filter(None, fossil.meshes):
            mc.write_mesh(mesh, directory / f"scan{suffix}")
            mc.read_mesh(directory / f"scan{suffix}")


def _check_photograph_formats(directory: Path) -> None:
    """Write and decode an image in each format: Pillow imports its plugins by name."""
    from PIL import Image

    directory.mkdir(exist_ok=True)
    for suffix in ("jpg", "png", "tif", "bmp"):
        Image.new("RGB", (8, 6), "white").save(path := directory / f"a.{suffix}")
        (photograph,) = mc.read_photographs(path).photographs
        if photograph is None or mc.decode_photograph(photograph).min() != 255:
            raise MorphoError(f"{path.name} did not read back as it was written.")


def _check_volume_formats(directory: Path) -> None:
    """Write a hollow ball with each library and codec, read it back, and extract its cavity."""
    from morpho_core.examples.volume_files import write_volume_files

    radii = np.linalg.norm(np.indices((24, 24, 24)) - 11.5, axis=0)
    values = (1000 * np.clip(2.5 - np.abs(radii - 8), 0, 1)).astype(np.uint16)
    for path in write_volume_files(mc.Volume.from_array(values, 0.5), directory):
        volume = mc.read_volume(path, voxel_size=0.5)
        if not np.array_equal(volume.read_slices(), values):
            raise MorphoError(f"{path.name} did not read back as it was written.")
    if not 100 < (cavity_volume := mc.extract_endocast(volume, 500).volume) < 125:
        raise MorphoError(f"The simulated cavity has {cavity_volume:g} mm³; expected 113.")
