"""Picture files. OpenCV's own file functions fail on Windows paths that are not ASCII."""

import re
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import xxhash

from ok_protocol.png import CLIENT
from ok_protocol.shared_state import MAX_FRAME_PIXELS
from ok_worker.box import Box, Image, from_bbox


def read_size(path: Path) -> tuple[int, int]:
    """A picture's width and height, from its header. Raises ValueError for any unusable file."""
    too_large = ValueError(f"{path} has more pixels than 7680x4320. Use a smaller picture.")
    try:
        with PIL.Image.open(path) as picture:
            width, height = picture.size
    except PIL.Image.DecompressionBombError:
        raise too_large from None
    except PIL.UnidentifiedImageError:
        raise ValueError(f"{path} is not a picture. Use a PNG or JPEG file.") from None
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror or error}.") from None
    if width * height > MAX_FRAME_PIXELS:
        raise too_large
    return width, height


def read_client(path: Path) -> tuple[int, int] | None:
    """The client area's size in a frame that we saved, unless that has since been cut smaller."""
    with PIL.Image.open(path) as picture:
        noted = re.fullmatch(r"(\d+)x(\d+)", str(picture.info.get(CLIENT)))
        if noted and int(noted[1]) <= picture.width and int(noted[2]) <= picture.height:
            return int(noted[1]), int(noted[2])
    return None


def read_image(path: Path) -> Image:
    """A picture as BGR pixels. Raises ValueError for any unusable file."""
    read_size(path)
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    image = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if image is None:
        raise ValueError(f"{path} is damaged or cut short. Save it again as PNG.")
    return image


def digest_of(image: Image) -> str:
    """Stored screenshots are recognised by this in their names, so it is part of their format."""
    digest = xxhash.xxh3_64(np.ascontiguousarray(image).data)
    digest.update(str(image.shape).encode())
    return digest.hexdigest()


def differences(one: Image, other: Image) -> Image:
    """For two pictures of one shape, whether each of the equal parts of each row differs."""
    rows = [each.reshape(len(each), -1) for each in (one, other)]
    if rows[0].shape[1] * one.itemsize % 8 == 0 and all(each.flags.c_contiguous for each in rows):
        rows = [each.view(np.uint64) for each in rows]  # eight bytes at a time
    return np.not_equal(*rows)


def changed_rows(one: Image, other: Image) -> Image:
    return differences(one, other).any(axis=1)


def grey(image: Image) -> Image:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def bgr(image: Image) -> Image:
    """A picture from a user's code, which may be grey or have alpha, as three channels."""
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or not image.size:
        raise ValueError("A picture must be a numpy array of uint8 that is not empty.")
    if image.ndim == 2 or image.shape[2] == 1:
        return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    return image if image.shape[2] == 3 else cv2.cvtColor(image, cv2.COLOR_BGRA2BGR)


def resized(image: Image, scale: float) -> Image:
    size = max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)
    if size == image.shape[1::-1]:
        return image
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


def changed_places(one: Image, other: Image) -> list[Box]:
    """Where two pictures of one size differ, the largest place first."""
    changed = (one != other).any(axis=2).view(np.uint8)
    near = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, np.ones((15, 15), np.uint8))
    places = map(from_bbox, cv2.connectedComponentsWithStats(near)[2][1:, :4].tolist())
    return sorted(places, key=Box.area, reverse=True)


def identical(one: Image, other: Image) -> bool:
    if one is other:
        return True
    if one.shape != other.shape or one.dtype != other.dtype:
        return False
    # A sample of rows settles most differences at a sixteenth of the cost.
    return not any(cv2.norm(one[::n], other[::n], cv2.NORM_INF) for n in (16, 1))
