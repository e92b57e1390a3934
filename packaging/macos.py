"""The macOS disk image. PyInstaller has signed the .app, if it was given an identity."""

import os
import platform
from pathlib import Path

from common import DIST, NAME, PACKAGE, run_command

from morpho_core.model.version import VERSION


def get_bundle_path(build_directory: Path) -> Path:
    return build_directory / "dist" / f"{NAME}.app"


def make_dmg(build_directory: Path) -> Path:
    directory, image = (
        build_directory / "image",
        DIST / f"{PACKAGE}-{VERSION}-{platform.machine()}.dmg",
    )
    run_command(
        "ditto", get_bundle_path(build_directory), directory / get_bundle_path(build_directory).name
    )
    (directory / "Applications").symlink_to("/Applications")
    run_command(
        "hdiutil",
        "create",
        "-ov",
        "-format",
        "ULMO",
        "-volname",
        NAME,
        "-srcfolder",
        directory,
        image,
    )
    if identity := os.environ.get("MORPHO_SIGN_IDENTITY"):
        run_command("codesign", "--timestamp", "--sign", identity, image)
    if profile := os.environ.get("MORPHO_NOTARY_PROFILE"):
        run_command("xcrun", "notarytool", "submit", image, "--keychain-profile", profile, "--wait")
        # This fails if Apple refused it.
        run_command("xcrun", "stapler", "staple", image)
    return image
