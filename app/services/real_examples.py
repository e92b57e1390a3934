"""Real example specimens, downloaded from their publisher on request. None is shipped."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import morpho_core as mc
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample

from .directories import get_app_directory

PUBLISHER = "https://github.com/SlicerMorph/SampleData"
_BASE_URL = (
    "https://raw.githubusercontent.com/SlicerMorph/SampleData/"
    "0b7d5ad2cd8d49c04d41afe1ccb5bb778d27b363/"
)
_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class RealExample:
    """`files` maps each name to its SHA-256."""

    id: str
    title: str
    description: str
    credit: str
    megabytes: float
    files: Mapping[str, str]

    @property
    def is_downloaded(self) -> bool:
        return all((_get_cache_directory() / name).exists() for name in self.files)

    def load_samples(self, progress: Progress) -> dict[str, Sample]:
        paths = [self._fetch_file(name, progress.create_subrange(0, 0.8)) for name in self.files]
        (sample,) = mc.read_files(paths, progress.create_subrange(0.8, 1)).samples.values()
        notes = (f"{self.credit} From {PUBLISHER}.", *sample.notes)
        return {self.title: replace(sample, notes=notes)}

    def _fetch_file(self, name: str, progress: Progress) -> Path:
        import pooch

        url, directory = _BASE_URL + name, _get_cache_directory()
        download = partial(_download_file, _DownloadProgress(progress, self.megabytes * 1e6))
        try:
            return Path(pooch.retrieve(url, self.files[name], name, directory, None, download))
        except _NetworkError as error:
            raise MorphoError(
                f"{name} could not be downloaded ({error}). Try again, or fetch it with a browser "
                f"from {url} and drop it on this window."
            ) from error
        except ValueError as error:
            # With network errors translated, only pooch's checksum test raises this.
            raise MorphoError(
                f"What arrived as {name} is not the published file, so it was discarded. If your "
                "network asks you to sign in, do that and try again."
            ) from error
        except OSError as error:
            raise MorphoError(
                f"{name} could not be saved in {directory} ({error.strerror or 'no access'}). "
                "Check that the disk has space and that you may write there."
            ) from error


@dataclass
class _DownloadProgress:
    """The progress bar interface of pooch. `update` also checks for cancellation."""

    progress: Progress
    expected_bytes: float
    received_bytes: int = 0

    def update(self, size: int) -> None:
        self.received_bytes += size
        self.progress(min(self.received_bytes / self.expected_bytes, 1), "Downloading")

    def reset(self) -> None:
        self.received_bytes = 0

    close = reset


class _NetworkError(Exception):
    """A failed request. Its message is the cause, as a phrase."""


def _download_file(progress_bar: _DownloadProgress, url: str, path: str, _: object) -> None:
    """A pooch downloader that raises `_NetworkError` for all failures other than the disk's."""
    import pooch
    from requests import exceptions

    try:
        pooch.HTTPDownloader(progress_bar, 1 << 14, timeout=_TIMEOUT_SECONDS)(url, path, None)
    except ValueError as error:
        # `url` is valid, so the proxy's is not. The message omits it, as it may hold a password.
        raise _NetworkError("this computer's proxy setting is invalid or unsupported") from error
    except exceptions.ProxyError as error:
        raise _NetworkError("this computer's proxy did not answer, or refused") from error
    except exceptions.SSLError as error:
        raise _NetworkError("the secure connection could not be verified") from error
    except exceptions.RequestException as error:
        raise _NetworkError("no connection, or the publisher refused") from error


def _get_cache_directory() -> Path:
    return get_app_directory("cache") / "examples"


REAL_EXAMPLES = (
    RealExample(
        "ape_crania",
        "Ape crania",
        "41 landmarks on each of 51 crania of Gorilla, Pan and Pongo.",
        "Credit: the SlicerMorph project; specimens of the Smithsonian (USNM).",
        0.1,
        {
            "large_apes_manual_LMs.zip": (
                "153d4b724635d0358738f276657552687a1d86116a001e51784467922e48ac6c"
            )
        },
    ),
    RealExample(
        "gorilla_template",
        "Gorilla template",
        "The surface of an average gorilla cranium, with the 41 landmarks of the ape crania.",
        "Credit: Davis & Maga (2018); scans from the Smithsonian's Human Origins Program and the "
        "NMNH Division of Mammals.",
        3.3,
        {
            "Gor_template_low_res.ply": (
                "1338f011d0bb63d6a965ea494d5add252bb9db384a32992ab074d2b43918c6e8"
            ),
            "Gorilla_template_LM1.json": (
                "2d0895bf3e0fc55c881ce17dd8c26109682f46397388557092d634dad68c29e4"
            ),
        },
    ),
)
