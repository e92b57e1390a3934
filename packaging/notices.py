"""The third-party notices, from the files that are really in the frozen program."""

import re
import sys
import sysconfig
from collections.abc import Iterable
from importlib.metadata import Distribution, distributions
from pathlib import Path

from common import PACKAGE, PACKAGING_DIRECTORY

FILE_NAME = "third-party-notices.md"

_LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)
_COPYLEFT = re.compile(r"(?<![A-Z])A?GPL|GNU (Affero )?General Public")
# GPL, with an exception for the start-up code that it puts into every program.
_EXCEPTED = {"pyinstaller", "pyinstaller-hooks-contrib"}


def write_notices(sources: Iterable[str], directory: Path) -> Path:
    """Refuses a library that is offered only under the GPL."""
    shipped = {Path(source) for source in sources if source}
    libraries = {
        library.name.lower(): library
        for library in distributions()
        if any(Path(str(file.locate())) in shipped for file in library.files or ())
    }
    libraries.pop(PACKAGE, None)
    parts = [(PACKAGING_DIRECTORY / "licences" / "preface.md").read_text("utf-8")]
    for name, library in sorted(libraries.items()):
        licence = get_licence_name(library)
        if is_gpl_only(licence) and name not in _EXCEPTED:
            raise SystemExit(f"{library.name} is under the GPL ({licence}) and must not ship.")
        parts.append(
            _format_section(
                f"{library.name} {library.version}", licence, _read_licence_texts(library)
            )
        )
    python = Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix)
    texts = [path.read_text("utf-8") for home in python for path in home.glob("LICENSE*.txt")]
    parts.append(_format_section(f"Python {sys.version.split()[0]}", "PSF-2.0", texts))
    qt = [
        path.read_text("utf-8")
        for path in sorted(PACKAGING_DIRECTORY.glob("licences/qt-*.txt"), reverse=True)
    ]
    parts.append(
        _format_section("Qt", "LGPL-3.0, and the text to which it adds its permissions", qt)
    )
    # python-lucide holds the icons, but not their licence.
    lucide = (PACKAGING_DIRECTORY / "licences" / "lucide.txt").read_text("utf-8")
    parts.append(_format_section("Lucide icons", "ISC and MIT", [lucide]))
    (directory / FILE_NAME).write_text("\n".join(parts), "utf-8")
    return directory / FILE_NAME


def get_licence_name(library: Distribution) -> str:
    fields = library.metadata
    classifiers = [
        classifier.rpartition(" :: ")[2]
        for classifier in fields.get_all("Classifier", [])
        if classifier.startswith("License ::")
    ]
    stated = fields.get_all("License-Expression") or fields.get_all("License") or [""]
    # Some put the whole text where its name belongs.
    return stated[0] if 0 < len(stated[0]) < 100 else " OR ".join(classifiers)


def is_gpl_only(licence: str) -> bool:
    return all(_COPYLEFT.search(choice) for choice in licence.split(" OR "))


def _read_licence_texts(library: Distribution) -> list[str]:
    files = [
        Path(str(file.locate()))
        for file in library.files or ()
        if _LICENCE_FILE.search(file.name) and file.suffix not in (".py", ".pyc")
    ]
    return [path.read_text("utf-8", "replace") for path in files if path.is_file()]


def _format_section(title: str, licence: str, texts: list[str]) -> str:
    blocks = "".join(f"\n`````text\n{text.strip()}\n`````\n" for text in dict.fromkeys(texts))
    return f"## {title}\n\n{licence}\n{blocks}"
