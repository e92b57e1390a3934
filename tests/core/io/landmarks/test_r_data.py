"""R's .rda and .rds files. The fixtures are serialised here, following "R Internals"."""

import bz2
import gzip
import lzma
import struct
from dataclasses import dataclass

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.io.common import limits

RNG = np.random.default_rng(0)
COORDINATES = RNG.normal(size=(7, 3)) * 50 + RNG.normal(size=(4, 7, 3))
NAMES = ["Žofie", "b", "c", "d"]
LABELS = list("nopqrst")


@dataclass
class WithAttributes:
    value: object
    attributes: dict


def serialize_pairlist(entries):
    cells = (
        struct.pack(">ii", 2 | 1 << 10, 1) + serialize_text(name) + serialize_value(value)
        for name, value in entries.items()
    )
    return b"".join(cells) + serialize_value(None)


def serialize_text(text):
    return struct.pack(">ii", 9 | 8 << 12, len(text.encode())) + text.encode()


def serialize_value(value, attributes=None):
    if value is None:
        return struct.pack(">i", 254)
    if isinstance(value, WithAttributes):
        return serialize_value(value.value, value.attributes)
    if isinstance(value, dict):
        return serialize_value(tuple(value.values()), {"names": list(value)} | (attributes or {}))
    if isinstance(value, np.ndarray):
        type_code, dtype = (14, ">f8") if value.dtype.kind == "f" else (13, ">i4")
        length, body = value.size, value.astype(dtype).tobytes("F")
        if value.ndim > 1:
            attributes = {"dim": np.array(value.shape)} | (attributes or {})
    elif isinstance(value, list):
        type_code, length, body = 16, len(value), b"".join(map(serialize_text, value))
    else:
        type_code, length, body = 19, len(value), b"".join(map(serialize_value, value))
    if attributes:
        return (
            struct.pack(">ii", type_code | 1 << 9, length) + body + serialize_pairlist(attributes)
        )
    return struct.pack(">ii", type_code, length) + body


def write_r_file(path, value, compress=gzip.compress):
    header = b"X\n" + struct.pack(">iii", 2, 0x40000, 0x20300)
    if path.suffix == ".rds":
        path.write_bytes(compress(header + serialize_value(value)))
    else:
        path.write_bytes(compress(b"RDX2\n" + header + serialize_pairlist(value)))
    return path


def make_array(coordinates, names=None):
    return WithAttributes(coordinates.transpose(1, 2, 0), {"dimnames": (LABELS, None, names)})


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, bytes])
def test_read_rds_restores_array_with_names(tmp_path, compress):
    coordinates = COORDINATES.copy()
    coordinates[2, 1] = np.nan
    path = write_r_file(tmp_path / "a.rds", make_array(coordinates, NAMES), compress)
    sample = mc.read_landmarks(path)
    assert np.array_equal(sample.coordinates, coordinates, equal_nan=True)
    assert (list(sample.names), list(sample.scheme.names)) == (NAMES, LABELS)


def test_read_rda_takes_columns_from_sibling_vectors(tmp_path):
    data_frame = {"id": ["typo", "c", "b", "Žofie"], "sex": ["F", "F", "M", "F"]}
    dataset = {
        "land": make_array(COORDINATES, NAMES),
        "links": np.array([[1, 2], [2, 3], [3, 4]]),
        "species": WithAttributes(np.array([2, 1, 1, 2]), {"levels": ["Gorilla", "Pan"]}),
        "size": WithAttributes(np.array([2.5, 1, 3, 4]), {"names": ["b", "Žofie", "c", "d"]}),
        "info": WithAttributes(data_frame, {"row.names": np.arange(1, 5)}),
    }
    sample = mc.read_landmarks(write_r_file(tmp_path / "a.RData", {"apes": dataset}))
    assert sample.groups == ("Pan", "Gorilla", "Gorilla", "Pan")
    assert sample.columns["size"] == ("1", "2.5", "3", "4")
    assert sample.columns["sex"] == ("F", "M", "F", "")


@pytest.mark.parametrize("names", [NAMES, None])
def test_read_rda_omits_superimposed_copy(tmp_path, names):
    aligned = -(COORDINATES - COORDINATES.mean(axis=1, keepdims=True)) / 300
    workspace = {"aligned": make_array(aligned, names), "raw": make_array(COORDINATES, names)}
    sample = mc.read_landmarks(write_r_file(tmp_path / "a.rda", workspace))
    assert np.array_equal(sample.coordinates, COORDINATES)
    assert "same specimens: aligned" in sample.notes[0]


def test_read_rda_pools_arrays_of_different_specimens(tmp_path):
    males = COORDINATES.mean(axis=0) + np.random.default_rng(1).normal(size=COORDINATES.shape)
    workspace = {"females": make_array(COORDINATES), "males": make_array(males)}
    sample = mc.read_landmarks(write_r_file(tmp_path / "a.rda", workspace))
    assert np.array_equal(sample.coordinates, [*COORDINATES, *males])
    assert sample.groups == ("females",) * 4 + ("males",) * 4


@pytest.mark.parametrize("value", [COORDINATES, dict(zip(NAMES, COORDINATES, strict=True))])
def test_read_rds_accepts_specimens_first_and_list_of_matrices(tmp_path, value):
    sample = mc.read_landmarks(write_r_file(tmp_path / "a.rds", value))
    assert np.array_equal(sample.coordinates, COORDINATES)


def test_read_rds_rejects_file_without_landmarks(tmp_path):
    with pytest.raises(mc.MorphoError, match="holds no array"):
        mc.read_landmarks(write_r_file(tmp_path / "a.rds", np.array([[1, 2], [2, 3], [3, 4]])))


def test_read_rds_rejects_truncated_and_oversized_files(tmp_path):
    path = write_r_file(tmp_path / "a.rds", COORDINATES, lambda data: data[:-50])
    with pytest.raises(mc.MorphoError, match="is damaged"):
        mc.read_landmarks(path)
    path.write_bytes(gzip.compress(bytes(2 * limits.UNCHECKED_ARCHIVE_BYTES)))
    with pytest.raises(mc.MorphoError, match="expands past the limit"):
        mc.read_landmarks(path)
