# The frozen program, for every platform. make_installer.py prepares the directory that it runs in.
import gc
import os
import sys
from pathlib import Path

build_directory = Path.cwd()
site = build_directory / "site"
sys.path[:0] = [SPECPATH, str(site)]

from PyInstaller.utils.hooks import collect_data_files

import contents
from notices import write_notices
from common import MIME_TYPE, NAME

from morpho_core.model.version import VERSION

# The graph of modules only grows, so collecting would only take time.
gc.disable()

modules = contents.list_own_modules(site)
graphics, unused_graphics = contents.partition_graphics_modules(site)
analysis = Analysis(
    [str(Path(SPECPATH) / "entry.py")],
    pathex=[str(site)],
    datas=[*contents.list_own_data(site), *collect_data_files("lucide")],
    hiddenimports=[*modules, *graphics, *contents.FIGURE_BACKENDS, *contents.IMAGE_CODECS],
    excludes=[*contents.UNUSED, *unused_graphics],
    hooksconfig={"matplotlib": {"backends": "Agg"}},
    # numba keeps compiled code only for functions whose source it can find.
    module_collection_mode={name: "py" for name in modules if name.endswith("kernels")},
)
files = contents.filter_entries([*analysis.binaries, *analysis.datas])
notices = write_notices([entry[1] for entry in (*files, *analysis.pure, *analysis.scripts)], build_directory)
files.append((f"morpho_manual/{notices.name}", str(notices), "DATA"))

program = EXE(
    PYZ(analysis.pure),
    analysis.scripts,
    [("X utf8", None, "OPTION")],
    exclude_binaries=True,
    name="morpho",
    console=sys.platform == "linux",
    icon=str(build_directory / "icon.ico") if sys.platform == "win32" else None,
    contents_directory="morpho-files" if sys.platform == "win32" else "_internal",
    codesign_identity=os.environ.get("MORPHO_SIGN_IDENTITY"),
    entitlements_file=str(Path(SPECPATH) / "entitlements.plist"),
    upx=False,
)
directory = COLLECT(program, files, name="morpho", upx=False)

if sys.platform == "darwin":
    project_type = "org.morpho-workbench.project"
    BUNDLE(
        directory,
        name=f"{NAME}.app",
        icon=str(build_directory / "icon.icns"),
        bundle_identifier="org.morpho-workbench.app",
        version=VERSION,
        info_plist={
            # Qt 6.12 needs macOS 14.
            "LSMinimumSystemVersion": "14.0",
            "NSHighResolutionCapable": True,
            "NSPrincipalClass": "NSApplication",
            "CFBundleDocumentTypes": [
                {
                    "CFBundleTypeName": f"{NAME} project",
                    "CFBundleTypeRole": "Editor",
                    "CFBundleTypeIconFile": "icon.icns",
                    "LSHandlerRank": "Owner",
                    "LSItemContentTypes": [project_type],
                }
            ],
            "UTExportedTypeDeclarations": [
                {
                    "UTTypeIdentifier": project_type,
                    "UTTypeDescription": f"{NAME} project",
                    "UTTypeConformsTo": ["public.data"],
                    "UTTypeTagSpecification": {
                        "public.filename-extension": ["morpho"],
                        "public.mime-type": MIME_TYPE,
                    },
                }
            ],
        },
    )
