import pickle
import threading
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.execution.parallel import map_in_parallel
from morpho_core.model.errors import FileError, format_list
from morpho_core.model.groups import infer_groups_from_prefixes
from morpho_core.model.sample import make_names_unique
from morpho_core.model.settings import Settings, declare_setting
from morpho_core.model.stored import Stored
from morpho_core.model.table import format_significant
from morpho_core.model.versioning import stored_as


@pytest.fixture
def sample():
    coordinates = np.arange(36.0).reshape(3, 4, 3)
    mesh = mc.Mesh(np.eye(3), [[0, 1, 2]])
    columns = {"genus": ("Pan", "Homo", "Pan")}
    return mc.Sample(
        coordinates, ("a", "b", "c"), meshes=(mesh, None, None), columns=columns, group_by="genus"
    )


def test_sample_copies_a_writeable_array():
    coordinates = np.zeros((1, 3, 2))
    sample = mc.Sample(coordinates)
    coordinates[:] = 1
    assert not sample.coordinates.any()
    with pytest.raises(ValueError, match="read-only"):
        sample.coordinates[0] = 1


def test_one_absent_coordinate_makes_the_whole_landmark_missing():
    sample = mc.Sample([[[1, np.inf], [2, 3]]])
    assert np.isnan(sample.coordinates[0, 0]).all()
    assert sample.status.tolist() == [[mc.Status.MISSING, mc.Status.OBSERVED]]


def test_masked_landmark_can_be_restored(sample):
    marked = sample.marked(1, [2], mc.Status.DISTORTED)
    assert np.isnan(marked.coordinates[1, 2]).all()
    assert marked.complete.tolist() == [True, False, True]
    assert marked.marked(1, [2], mc.Status.OBSERVED).fingerprint == sample.fingerprint


def test_select_subsets_every_field(sample):
    chosen = sample.select([2, 0])
    assert chosen.names == ("c", "a")
    assert chosen.group_members == {"Pan": [0, 1]}
    assert chosen.meshes == (None, sample.meshes[0])
    assert np.array_equal(chosen.coordinates, sample.coordinates[[2, 0]])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"names": ("a", "a", "b")}, "Two specimens are called a"),
        ({"columns": {"genus": ("Pan",)}}, "3 specimens, but 1"),
        ({"group_by": "diet"}, "no column “diet”"),
    ],
)
def test_sample_rejects_inconsistent_fields(sample, change, words):
    with pytest.raises(mc.MorphoError, match=words):
        replace(sample, **change)


def test_packing_keeps_the_content_and_the_fingerprint_follows_it(sample):
    again = mc.Sample.unpack(*sample.pack())
    assert again.fingerprint == sample.fingerprint
    assert np.array_equal(again.meshes[0].faces, [[0, 1, 2]])
    assert replace(sample, coordinates=sample.coordinates + 1e-9).fingerprint != sample.fingerprint


def test_an_older_record_is_upgraded():
    @dataclass(frozen=True, eq=False)
    class Ruler(Stored):
        version: ClassVar[int] = 2
        millimetres: float

        @classmethod
        def upgrade_record(cls, record, version):
            return {"millimetres": 10 * record["centimetres"]}

    @dataclass(frozen=True, eq=False)
    class Drawer(Stored):
        rulers: tuple[Ruler, ...]
        spare: Ruler | None = None

    assert Ruler.unpack('{"centimetres": 3}', {}).millimetres == 30
    drawer = Drawer.unpack('{"rulers": [{"centimetres": 3}], "spare": {"centimetres": 4}}', {})
    again = Drawer.unpack(*drawer.pack())
    assert (again.rulers[0].millimetres, again.spare.millimetres) == (30, 40)


def test_sample_accepts_lists_numbers_and_masked_arrays():
    points = np.ma.masked_equal([[[1, 2], [9999, 9999], [3, 5]]], 9999)
    scheme = mc.Scheme(["a", "b", "c"], pairs=np.array([[0, 1]]), curves=[[0, 1, 2]])
    sample = mc.Sample(points, np.array([7]), scheme, columns={"MD": [10.5]})
    again = mc.Sample.unpack(*sample.pack())
    assert again.missing.tolist() == [[False, True, False]] and again.scheme.pairs == ((0, 1),)
    assert (again.names, again.columns) == (("7",), {"MD": ("10.5",)})


class Example(Settings):
    kind: Literal["a", "b"] = declare_setting("kind", "a", "Kind", "Which.", labels={"a": "First"})
    width: float = declare_setting(
        "width", 1.5, "Width", "How wide.", unit="mm", ge=0, when={"kind": ("b",)}
    )


def test_settings_describe_only_applicable_values():
    assert Example().describe_values() == [("Kind", "First")]
    assert Example(kind="b").describe_values() == [("Kind", "b"), ("Width", "1.5 mm")]


def test_a_bad_setting_is_named_by_its_title():
    with pytest.raises(mc.MorphoError, match=r"^Width: .*greater than or equal to 0"):
        Example.from_values(width=-1)


def test_progress_of_a_part_is_scaled_and_can_be_cancelled():
    seen = []
    progress = mc.Progress(lambda fraction, _: seen.append(fraction), lambda: len(seen) == 2)
    with pytest.raises(mc.Cancelled):
        list(progress.create_subrange(0.5, 1).track_items(range(4)))
    assert seen == [0.5, 0.625]


def test_parallel_work_keeps_its_order_and_stops_when_cancelled():
    assert map_in_parallel(lambda x: x * x, range(50)) == [x * x for x in range(50)]
    stop, started = threading.Event(), []
    with pytest.raises(mc.Cancelled):
        progress = mc.Progress(cancelled=stop.is_set)
        map_in_parallel(lambda x: (started.append(x), stop.set()), range(10_000), progress)
    assert len(started) < 1000


def test_groups_are_offered_only_when_prefixes_sort_the_specimens():
    names = [f"{genus}USNM{number}" for genus in ("gor", "pan") for number in range(3)]
    assert infer_groups_from_prefixes(names) == ("gor",) * 3 + ("pan",) * 3
    assert infer_groups_from_prefixes([f"USNM_{number}" for number in range(9)]) is None
    assert infer_groups_from_prefixes(["Abel", "Ardi", "Lucy", "Selam"]) is None


def test_format_numbers_lists_and_errors():
    assert [format_significant(x) for x in (2.449, 0.0314, 137.2, 9.96)] == [
        "2.4",
        "0.031",
        "137",
        "10",
    ]
    assert format_list("abcdefg", 2) == "a, b and 5 more"
    assert make_names_unique(["a", "a (2)", "a"]) == ("a", "a (2)", "a (3)")
    assert str(pickle.loads(pickle.dumps(FileError("a.tps", "bad", 3)))) == "a.tps, line 3: bad"


def test_status_masks_separate_preserved_bone_from_estimates():
    coordinates = np.arange(12.0).reshape(1, 6, 2)
    coordinates[0, 3:5] = np.nan
    sample = mc.Sample(coordinates, status=[list(mc.Status)])
    assert np.flatnonzero(sample.preserved_mask).tolist() == [0, 5]
    assert np.flatnonzero(sample.estimated_mask).tolist() == [1, 2]
    assert np.flatnonzero(sample.missing).tolist() == [3, 4]
    assert np.flatnonzero(sample.without_estimates().missing).tolist() == [1, 2, 3, 4]


def test_estimate_never_returns_as_an_observation():
    observed = mc.Sample(np.arange(6.0).reshape(1, 3, 2))
    masked = observed.marked(0, [0], mc.Status.DISTORTED)
    estimated = replace(masked, coordinates=observed.coordinates + 9, status=[[2, 2, 0]])
    restored = estimated.marked(0, [0, 1], mc.Status.MISSING).marked(0, [0, 1], mc.Status.OBSERVED)
    assert restored.coordinates[0, 0].tolist() == [0, 1]
    assert restored.missing.tolist() == [[False, True, False]]


def test_individuals_ignore_spelling_and_placeholders():
    cells = ("KNM 1", "knm  1 ", "?", "?", "", "B")
    sample = mc.Sample(columns={"Skeleton": cells}, individual_by="Skeleton")
    assert sample.individual_indices.tolist() == [0, 0, 1, 2, 3, 4]
    assert replace(sample, individual_by="").individuals == sample.names


def test_unknown_key_is_rejected_at_any_depth(sample):
    text, arrays = sample.pack()
    for key in ("withheld", "wireframe", "faces"):
        with pytest.raises(ValueError, match="other_key"):
            mc.Sample.unpack(text.replace(f'"{key}"', '"other_key"'), arrays)
    with pytest.raises(ValueError, match="masked_coordinates"):
        mc.Sample.unpack(text.replace('"withheld"', '"masked_coordinates"'), arrays)


def test_older_settings_are_upgraded_inside_a_record():
    class RulerSettings(Settings):
        version: ClassVar[int] = 2
        length: float = declare_setting("millimetres", 1.0, "Length", "Of the ruler.")

        @classmethod
        def upgrade_record(cls, record, version):
            return {"millimetres": 10 * record["centimetres"]}

    @dataclass(frozen=True, eq=False)
    class Measurement(Stored):
        settings: Annotated[RulerSettings, stored_as("settings")]

    upgraded = Measurement.unpack('{"settings": {"centimetres": 3}}', {})
    assert upgraded.settings == RulerSettings(length=30)
    assert upgraded.pack()[0] == '{"settings":{"millimetres":30.0,"record version":2}}'
    assert Measurement.unpack(*upgraded.pack()).settings.model_dump() == {"length": 30}


def test_current_settings_are_not_upgraded_after_model_is_built():
    class Options(Settings):
        version: ClassVar[int] = 2
        is_enabled: bool = declare_setting("enabled", True, "Enabled", "")

        @classmethod
        def upgrade_record(cls, record, version):
            return {**record, "enabled": False}

    @dataclass(frozen=True, eq=False)
    class Holder(Stored):
        settings: Annotated[Options, stored_as("settings")]

    assert Holder.unpack(*Holder(Options()).pack()).settings.is_enabled
    assert not Holder.unpack('{"settings":{}}', {}).settings.is_enabled
