"""The default orientation on real bones, and the 3D view's response to a change of style."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

import morpho_core as mc
from morpho_app.panels.center import CenterTab
from morpho_app.shell.self_test import wait_until_idle
from morpho_core.model.view_settings import ClippingPlane, ObjectStyle, OverlaySettings, SpecimenRef
from morpho_core.numerics.rotation import find_nearest_rotation
from morpho_core.registration.rigid.anatomy_pose import fit_landmark_pose, get_anatomy
from morpho_core.registration.rigid.orientation import estimate_orientation, find_anatomical_axes
from tests.benchmarks.window_route import measure_stalls, open_window
from tests.surface_sets import load_femora, load_mouse_skulls, load_rotated_sample

_MAX_DEGREES = 30


def _rotate_specimens(sample, seed):
    rotations = Rotation.random(len(sample), rng=seed).as_matrix()
    meshes = [
        replace(mesh, vertices=mesh.vertices @ rotation)
        for mesh, rotation in zip(sample.meshes, rotations, strict=True)
    ]
    return replace(sample, coordinates=sample.coordinates @ rotations, meshes=meshes)


def benchmark_default_orientation(seed):
    """Orient scans by surface alone, and compare with the pose that their landmarks give."""
    for name, sample in (
        ("mouse skulls", _rotate_specimens(load_mouse_skulls(31), seed)),
        ("femora", _rotate_specimens(load_femora(), seed)),
        ("molars", load_rotated_sample("molars58", seed=seed)),
    ):
        scans, reference = mc.Sample(meshes=sample.meshes), get_anatomy(sample, 0)
        orientation, poses = estimate_orientation(scans), []
        for index in range(len(sample)):
            axes = find_anatomical_axes(get_anatomy(scans, index), orientation, scans)
            poses.append(axes @ fit_landmark_pose(get_anatomy(sample, index), reference).rotation)
        # The left axis is reversed on a bone of the other side.
        poses = np.array([[np.cross(*pose[1:]), *pose[1:]] for pose in poses])
        mean = find_nearest_rotation(poses.sum(axis=0))
        degrees = np.degrees(Rotation.from_matrix(poses @ mean.T).magnitude())
        yield (
            f"{name}: {(degrees < _MAX_DEGREES).sum()} of {len(sample)} within {_MAX_DEGREES}° of "
            f"the common pose, median {np.median(degrees):.1f}°"
        )


def benchmark_view_styles(seed):
    sample = load_mouse_skulls(20)
    with open_window() as window:
        (item,) = window.document.add_samples({"Skulls": sample})
        window.center.show_tab(CenterTab.VIEW)
        window.workspace.appearance_dock.raise_()
        wait_until_idle(window)
        viewport = window.viewport
        overlay = OverlaySettings((SpecimenRef(item.id, sample.names[1]),), "surface", False, True)
        for title, changes in {
            "colour": {"objects": {"Bone": ObjectStyle(color="#aaccee")}},
            "point size": {"objects": {"Observed": ObjectStyle(size=2)}},
            "clipping": {"clipping_plane": ClippingPlane((1.0, 0.0, 0.0))},
            "surface overlay with distances": {"overlay": overlay},
            "clipping of the distance map": {"clipping_plane": None},
            "gallery": None,
        }.items():
            with measure_stalls() as cost:
                if changes:
                    viewport.set_view_style(title, **changes)
                else:
                    viewport.view_box.setCurrentIndex(1)
                    viewport.view_box.activated.emit(1)
                wait_until_idle(window)
            yield f"{title}: {cost}"
