import shutil
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import tifffile

import morpho_core as mc
from morpho_core.examples.volume_files import write_dicom_series, write_volume_files
from morpho_core.io.volumes.routing import partition_paths
from tests.ct_phantoms import compute_radii, render_solid
from tests.shared_data import get_data_path

VALUES = render_solid(compute_radii((12, 14, 16), (5, 7, 8)) - 4, noise=5)
AXES = [[0, -0.5, 0], [0.7, 0, 0], [0, 0.3, 1.2]]
VOLUME = mc.Volume.from_axes(VALUES.shape, VALUES.__getitem__, AXES, (3, -4, 5))
CORNERS = [[0, 0, 0], [11, 0, 0], [0, 13, 0], [4, 0, 15]]


def test_formats_preserve_values_and_geometry(tmp_path):
    for path in write_volume_files(VOLUME, tmp_path):
        if path.suffix == ".tif" or path.name == "png":
            with pytest.raises(mc.MorphoError, match="no voxel size"):
                mc.read_volume(path)
            volume = mc.read_volume(path, (1, 2, 3))
            assert volume.voxel_size == (1, 2, 3)
        else:
            volume = mc.read_volume(path)
            np.testing.assert_allclose(
                volume.to_positions(CORNERS), VOLUME.to_positions(CORNERS), atol=1e-5
            )
        np.testing.assert_array_equal(volume.read_slices(), VALUES)


def test_truncated_files_are_named(tmp_path):
    for path in write_volume_files(VOLUME, tmp_path):
        file = next(path.glob("slice3*")) if path.is_dir() else path
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
        with pytest.raises(mc.MorphoError, match=file.name):
            mc.read_volume(path, 1).read_slices()


@pytest.mark.parametrize(
    ("sizes", "expected_message"), [("900 900 900", "truncated"), ("90000 90000 9", "limits")]
)
def test_oversized_header_is_rejected(sizes, expected_message, tmp_path):
    path = tmp_path / "a.nrrd"
    path.write_text(f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: {sizes}\nencoding: raw\n\n1234")
    with pytest.raises(mc.MorphoError, match=f"a.nrrd.*{expected_message}"):
        mc.read_volume(path)


def test_uneven_slices_keep_their_positions(tmp_path):
    origins = np.outer([0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16], AXES[2])
    volume = mc.read_volume(write_dicom_series(replace(VOLUME, slice_origins=origins), tmp_path))
    np.testing.assert_allclose(volume.slice_origins, origins, atol=1e-6)
    np.testing.assert_allclose(
        volume.to_indices(volume.to_positions([[8.5, 2, 3]])[0]), [8.5, 2, 3]
    )


def test_missing_and_duplicate_slices_are_named(tmp_path):
    write_dicom_series(VOLUME, tmp_path)
    shutil.copy(tmp_path / "slice2", tmp_path / "slice2 copy")
    assert "slice2 copy" in mc.read_volume(tmp_path).warnings[0]
    (tmp_path / "slice5").unlink()
    with pytest.raises(mc.MorphoError, match="between slice4 and slice6"):
        mc.read_volume(tmp_path)
    assert mc.read_volume(tmp_path, allow_missing_slices=True).shape[0] == 11
    dataset = pydicom.dcmread(tmp_path / "slice2")
    dataset.PixelData = VALUES[0].tobytes()
    dataset.save_as(tmp_path / "slice2 copy")
    with pytest.raises(mc.MorphoError, match="slice2 copy: is a duplicate"):
        mc.read_volume(tmp_path, allow_missing_slices=True)


def test_missing_image_is_named(tmp_path):
    for index in (0, 1, 2, 4):
        tifffile.imwrite(tmp_path / f"a{index}.tif", VALUES[index])
    with pytest.raises(mc.MorphoError, match=r"between a2\.tif and a4\.tif"):
        mc.read_volume(tmp_path, 1)


def test_several_series_need_a_choice(tmp_path):
    for path in write_dicom_series(VOLUME, tmp_path / "other", RescaleIntercept=-50).iterdir():
        path.rename(tmp_path / f"z{path.name}")
    write_dicom_series(VOLUME, tmp_path)
    with pytest.raises(mc.MorphoError, match="from 1 to 2"):
        mc.read_volume(tmp_path)
    for volume in (mc.read_volume(tmp_path, series=2), mc.read_volume(tmp_path / "zslice3")):
        np.testing.assert_array_equal(volume.read_slices(), VALUES.astype(int) - 50)


def test_imagej_voxel_size_is_converted(tmp_path):
    metadata = {"spacing": 30, "unit": "micron", "axes": "ZYX"}
    tifffile.imwrite(
        tmp_path / "a.tif", VALUES, imagej=True, resolution=(0.1, 0.05), metadata=metadata
    )
    assert mc.read_volume(tmp_path / "a.tif").voxel_size == pytest.approx((0.01, 0.02, 0.03))


def test_real_encodings_give_identical_pixels():
    directories = sorted(get_data_path("ct/phantom_dicom/recompressed").iterdir())
    first, *others = (mc.read_volume(directory).read_slices() for directory in directories)
    assert len(others) == 3 and first.min() == -1024
    assert all(np.array_equal(first, other) for other in others)


def test_placeholder_size_has_no_unit():
    volume = mc.read_volume(get_data_path("ct/tooth/tooth.nhdr"))
    assert (volume.unit, volume.read_slices().max()) == ("", 1300)


def test_photographs_beside_landmarks_are_no_volume(tmp_path):
    for index in range(12):
        (tmp_path / f"skull{index}.png").touch()
    assert partition_paths([tmp_path]) == ([tmp_path], [])
    (tmp_path / "skulls.tps").touch()
    assert partition_paths([tmp_path]) == ([], [tmp_path])


def test_multiframe_dicom_uses_functional_groups(tmp_path):
    def create_item(**attributes):
        item = pydicom.Dataset()
        item.update(attributes)
        return item

    dataset = pydicom.dcmread(write_dicom_series(VOLUME, tmp_path / "series") / "slice0")
    dataset.set_pixel_data(VALUES[::-1].copy(), "MONOCHROME2", 16)
    dataset.PerFrameFunctionalGroupsSequence = [
        create_item(PlanePositionSequence=[create_item(ImagePositionPatient=origin)])
        for origin in VOLUME.slice_origins[::-1].round(6).tolist()
    ]
    rescaling = create_item(RescaleSlope=0.5, RescaleIntercept=-10)
    dataset.SharedFunctionalGroupsSequence = [
        create_item(PixelValueTransformationSequence=[rescaling])
    ]
    dataset.save_as(tmp_path / "frames.dcm")
    volume = mc.read_volume(tmp_path / "frames.dcm")
    np.testing.assert_allclose(volume.slice_origins, VOLUME.slice_origins, atol=1e-6)
    np.testing.assert_array_equal(volume.read_slices(), VALUES / 2 - 10)


def test_ome_voxel_size_is_converted(tmp_path):
    metadata = {"axes": "ZYX", "PhysicalSizeX": 10, "PhysicalSizeY": 20, "PhysicalSizeZ": 30}
    tifffile.imwrite(tmp_path / "a.ome.tif", VALUES, metadata=metadata, byteorder=">")
    volume = mc.read_volume(tmp_path / "a.ome.tif")
    assert volume.voxel_size == pytest.approx((0.01, 0.02, 0.03))
    np.testing.assert_array_equal(volume.read_slices(), VALUES)
