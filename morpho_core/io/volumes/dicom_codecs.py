"""A pydicom decoder plugin for the JPEG family, by imagecodecs.

pydicom's own plugins for lossless JPEG need either a GPL library or GDCM.
"""

from typing import Any

import imagecodecs
from pydicom import uid
from pydicom.pixels.decoders.base import get_decoder

_PLUGIN_NAME = "imagecodecs"
_CODECS = {
    uid.JPEGBaseline8Bit: "jpeg",
    uid.JPEGExtended12Bit: "jpeg",
    uid.JPEGLossless: "jpeg",
    uid.JPEGLosslessSV1: "jpeg",
    uid.JPEGLSLossless: "jpegls",
    uid.JPEGLSNearLossless: "jpegls",
    uid.JPEG2000Lossless: "jpeg2k",
    uid.JPEG2000: "jpeg2k",
    uid.HTJ2KLossless: "jpeg2k",
    uid.HTJ2KLosslessRPCL: "jpeg2k",
    uid.HTJ2K: "jpeg2k",
}


def is_available(transfer_syntax: str) -> bool:
    """Part of pydicom's plugin interface."""
    return transfer_syntax in _CODECS


def decode_frame(encoded: bytes, runner: Any) -> bytes:
    """Part of pydicom's plugin interface. pydicom then corrects the sign and the unused bits."""
    pixels = getattr(imagecodecs, f"{_CODECS[runner.transfer_syntax]}_decode")(encoded)
    return bytes(pixels.astype(f"<u{runner.bits_allocated // 8}").tobytes())


def get_plugin_name(transfer_syntax: str) -> str:
    """Return the `decoding_plugin` for `transfer_syntax`, or "" for pydicom's default."""
    return _PLUGIN_NAME if is_available(transfer_syntax) else ""


for _transfer_syntax in _CODECS:
    get_decoder(_transfer_syntax).add_plugin(_PLUGIN_NAME, (__name__, decode_frame.__name__))
