"""Replacing the files of an output directory, with a manifest of those that were written."""

import hashlib
import json
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import TypeAdapter

from morpho_core.io.common.sources import check_not_input
from morpho_core.model.errors import FileError

MANIFEST_NAME = ".morpho-manifest.json"


@contextmanager
def replace_outputs(
    output_directory: Path, input_paths: Collection[Path], *, replace_unlisted: bool
) -> Iterator[Path]:
    """Yield a staging directory, whose files then replace the last run's in `output_directory`.

    Nothing changes if a file would replace one of `input_paths` or, without `replace_unlisted`,
    any file that the last run did not write. A file of the last run is removed only if it is in
    the manifest, is unchanged, and is not an input.
    """
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        # Files moved out of a TemporaryDirectory would keep its private permissions on Windows.
        staging_directory = output_directory / f".draft-{secrets.token_hex(4)}"
        staging_directory.mkdir()
        try:
            yield staging_directory
            _publish_files(staging_directory, output_directory, input_paths, replace_unlisted)
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)
    except OSError as error:
        raise FileError(
            output_directory, f"could not be written ({error.strerror}). Choose another folder."
        ) from error


def _publish_files(
    staging_directory: Path,
    output_directory: Path,
    input_paths: Collection[Path],
    replace_unlisted: bool,
) -> None:
    digests = {
        path.relative_to(staging_directory).as_posix(): _hash_file(path)
        for path in sorted(staging_directory.rglob("*"))
        if path.is_file()
    }
    previous_paths = _list_previous_outputs(output_directory)
    for name in digests:
        path = output_directory / name
        check_not_input(path, input_paths)
        if path.is_dir() or (path.exists() and not replace_unlisted and path not in previous_paths):
            raise FileError(
                path, "exists, and is not an unchanged earlier export. Choose another folder."
            )
    for path in previous_paths:
        with suppress(FileError):
            check_not_input(path, input_paths)
            path.unlink()
            if path.parent != output_directory and not any(path.parent.iterdir()):
                path.parent.rmdir()
    (staging_directory / MANIFEST_NAME).write_text(json.dumps(digests, indent=1), encoding="utf-8")
    for name in (MANIFEST_NAME, *digests):
        (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (staging_directory / name).replace(output_directory / name)


def _list_previous_outputs(output_directory: Path) -> list[Path]:
    """Return the unchanged files that the manifest lists. An unreadable manifest lists none."""
    try:
        content = (output_directory / MANIFEST_NAME).read_bytes()
        digests = TypeAdapter(dict[str, str]).validate_json(content)
    except FileNotFoundError, ValueError:
        return []
    return [
        path
        for name, digest in digests.items()
        if (path := output_directory / name).resolve().is_relative_to(output_directory.resolve())
        and path.is_file()
        and _hash_file(path) == digest
    ]


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
