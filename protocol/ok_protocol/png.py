"""Writing PNG files, on which screenshots and traces spend most of their time.

ISA-L deflates three to six times faster than the zlib in OpenCV, and no less tightly.
"""

import struct
from collections.abc import Iterator

import cv2
import numpy as np
from isal import isal_zlib

CLIENT = "ok-runtime client"

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_RGB = 2
_LESS_THE_ROW_ABOVE = 2
_STRIP = 32  # rows at once, so that they stay in the processor's cache


def png(image: cv2.typing.MatLike, client: tuple[int, int] | None = None) -> bytes:
    """A file's content for a BGR picture. `client` is the size of the client area in a frame."""
    height, width = image.shape[:2]
    chunks = [(b"IHDR", struct.pack(">IIBBxxx", width, height, 8, _RGB))]
    if client:
        chunks.append((b"tEXt", f"{CLIENT}\0{client[0]}x{client[1]}".encode()))
    chunks += [(b"IDAT", data) for data in _deflated(image) if data]
    parts = [_SIGNATURE]
    for kind, data in [*chunks, (b"IEND", b"")]:
        checksum = isal_zlib.crc32(data, isal_zlib.crc32(kind))
        parts += [len(data).to_bytes(4), kind, data, checksum.to_bytes(4)]
    return b"".join(parts)


def _deflated(image: cv2.typing.MatLike) -> Iterator[bytes]:
    deflater = isal_zlib.compressobj(1)
    rows = np.full((_STRIP, 1 + 3 * image.shape[1]), _LESS_THE_ROW_ABOVE, np.uint8)
    above = np.zeros(3 * image.shape[1], np.uint8)
    for top in range(0, len(image), _STRIP):
        rgb = cv2.cvtColor(image[top : top + _STRIP], cv2.COLOR_BGR2RGB).reshape(-1, len(above))
        rows[0, 1:], above = rgb[0] - above, rgb[-1]
        np.subtract(rgb[1:], rgb[:-1], out=rows[1 : len(rgb), 1:])
        yield deflater.compress(rows[: len(rgb)].data)
    yield deflater.flush()
