"""ZRLE, the compressed encoding of RFC 6143, for pixels of three bytes."""

import numpy as np

from ok_worker.box import Image

_TILE = 64


def longest(width: int, height: int) -> int:
    """The most bytes that a rectangle can come to, once inflated."""
    return 4 * width * height + 400 * (width // _TILE + 1) * (height // _TILE + 1)


def decode(data: bytes, into: Image) -> None:
    """Raises ValueError unless the data is exactly one rectangle of that size."""
    at = 0
    try:
        for top in range(0, into.shape[0], _TILE):
            for left in range(0, into.shape[1], _TILE):
                at = _tile(data, at, into[top : top + _TILE, left : left + _TILE])
    except IndexError:
        raise ValueError("it is cut short, or names a colour that its palette lacks") from None
    if at != len(data):
        raise ValueError("it has bytes left over")


def _pixels(data: bytes, at: int, count: int) -> Image:
    return np.frombuffer(data, np.uint8, 3 * count, at).reshape(count, 3)


def _tile(data: bytes, at: int, tile: Image) -> int:
    (height, width, _), kind, at = tile.shape, data[at], at + 1
    if kind == 0:
        tile[:] = _pixels(data, at, width * height).reshape(tile.shape)
        return at + tile.size
    if 16 < kind < 128 or kind == 129:
        raise ValueError(f"it has a tile of the unknown kind {kind}")
    palette = _pixels(data, at, kind & 127)
    at += palette.size
    if kind == 1:
        tile[:] = palette
        return at
    if kind <= 16:
        bits = 1 if kind == 2 else 2 if kind <= 4 else 4
        row = (width * bits + 7) // 8
        packed = np.frombuffer(data, np.uint8, row * height, at).reshape(height, row, 1)
        indices = packed >> np.arange(8 - bits, -1, -bits, dtype=np.uint8) & (1 << bits) - 1
        tile[:] = palette[indices.reshape(height, -1)[:, :width]]
        return at + packed.size
    values, lengths, left = [], [], width * height
    while left > 0:
        if kind == 128:
            value, long, at = at, True, at + 3
        else:
            value, long, at = data[at] & 127, data[at] > 127, at + 1
        length = 1
        while long:
            length, long, at = length + data[at], data[at] == 255, at + 1
        values.append(value)
        lengths.append(length)
        left -= length
    if left:
        raise ValueError("it has a run that is longer than its tile")
    colours = (
        np.frombuffer(data, np.uint8)[np.add.outer(values, range(3))]
        if kind == 128
        else palette[values]
    )
    tile[:] = np.repeat(colours, lengths, axis=0).reshape(tile.shape)
    return at
