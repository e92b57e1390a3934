"""The mapping from a figure's bars and points to specimens and landmarks."""

from collections.abc import Iterable, Iterator, Sequence
from weakref import WeakKeyDictionary

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.figure import Figure

from morpho_core.model.table import SelectionKey

# Left, bottom, width and height.
type Bounds = tuple[float, float, float, float]
_POINT_RADIUS_INCHES = 0.06
_keys: WeakKeyDictionary[Artist, Sequence[SelectionKey]] = WeakKeyDictionary()
_axis_names: WeakKeyDictionary[Axes, tuple[str, str]] = WeakKeyDictionary()


def tag_artists(artists: Collection | Iterable[Artist], keys: Sequence[SelectionKey]) -> None:
    """Associate `keys` with the points of a 2D scatter, or with several artists such as bars."""
    if isinstance(artists, Collection):
        _keys[artists] = keys
    else:
        for artist, key in zip(artists, keys, strict=True):
            _keys[artist] = [key]


def iterate_tagged_regions(figure: Figure) -> Iterator[tuple[SelectionKey, Bounds]]:
    """Yield each key and its bounds in a drawn `figure`, in pixels from the bottom left."""
    radius = _POINT_RADIUS_INCHES * figure.dpi
    for artist, keys in list(_keys.items()):
        if artist.figure is not figure:
            continue
        if isinstance(artist, Collection):
            centers = artist.get_offset_transform().transform(artist.get_offsets())
            # A range may leave points outside the axes.
            left, bottom, right, top = map(
                float, (artist.axes or figure).bbox.padded(radius).extents
            )
            for key, (x, y) in zip(keys, centers.tolist(), strict=True):
                if left <= x <= right and bottom <= y <= top:
                    yield key, (x - radius, y - radius, 2 * radius, 2 * radius)
        else:
            yield keys[0], artist.get_window_extent().bounds


def tag_axis_names(axes: Axes, names: tuple[str, str]) -> None:
    _axis_names[axes] = names


def get_axis_names(axes: Axes) -> tuple[str, str] | None:
    """Return the ordination axes that `axes` plots, such as ("PC 1", "PC 3")."""
    return _axis_names.get(axes)


def is_tagged(artist: Artist) -> bool:
    return artist in _keys
