"""Turning the worker's shared frame into picture files.

OpenCV is imported at the first picture, so that the supervisor starts without it.
"""

import base64
import math
from pathlib import Path
from typing import TYPE_CHECKING

from ok_protocol.shared_state import Snapshot

if TYPE_CHECKING:
    from cv2.typing import MatLike

# Past these, clients shrink a picture without saying so, or drop the whole reply.
_MAX_SIDE = 1568
_MAX_PIXELS = 1_150_000
_MAX_BYTES = 600_000


def pixels(snapshot: Snapshot) -> MatLike:
    import numpy as np

    return np.frombuffer(snapshot.pixels, np.uint8).reshape(snapshot.height, snapshot.width, 3)


def encode(image: MatLike, client: tuple[int, int] | None = None) -> bytes:
    from ok_protocol.png import png

    return png(image, client)


def jpeg(image: MatLike, quality: int = 90) -> bytes:
    import cv2

    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def save(snapshot: Snapshot, path: Path) -> None:
    path.write_bytes(encode(pixels(snapshot), snapshot.client))


def inline(image: MatLike, png: bytes) -> tuple[dict[str, str], int]:
    """A picture that fits in any client's reply, and by what whole factor it was reduced."""
    import cv2

    height, width = image.shape[:2]
    scale = math.ceil(max(max(width, height) / _MAX_SIDE, math.sqrt(width * height / _MAX_PIXELS)))
    if scale > 1:
        size = (max(width // scale, 1), max(height // scale, 1))
        whole_blocks = image[: size[1] * scale, : size[0] * scale]
        image = cv2.resize(whole_blocks, size, interpolation=cv2.INTER_AREA)
        png = encode(image)
    data, kind = png, "image/png"
    for quality in (90, 70, 40, 15):
        if len(data) > _MAX_BYTES:
            data, kind = jpeg(image, quality), "image/jpeg"
    return {"data": base64.b64encode(data).decode(), "mime_type": kind}, scale


def inline_file(path: str) -> dict[str, str]:
    import cv2
    import numpy as np

    png = Path(path).read_bytes()
    image = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)
    assert image is not None
    return inline(image, png)[0]
