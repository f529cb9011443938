"""The VNC client against servers that break the rules, and its parsers against seeded input."""

import contextlib
import itertools
import random
import socket
import struct
import threading
import time
import tracemalloc
import zlib

import numpy as np
import pytest

from ok_protocol.errors import Refusal
from ok_protocol.held_inputs import HeldInputs
from ok_protocol.settings import Target, Vnc, parse_config
from ok_worker.devices.device import DeviceOptions
from ok_worker.devices.registry import open_device
from ok_worker.devices.vnc import zrle
from ok_worker.errors import DisplayError
from support.vnc import free_port

HELLO = b"RFB 003.008\n"
LET_IN = HELLO + b"\1\1" + bytes(4)
START = LET_IN + struct.pack(">HH16xI", 8, 4, 0)


def update(*rectangles):
    body = (struct.pack(">HHHHi", *head) + data for *head, data in rectangles)
    return struct.pack(">BxH", 0, len(rectangles)) + b"".join(body)


def clipboard(flags, data=b""):
    return struct.pack(">B3xiI", 3, -4 - len(data), flags) + data


WHOLE = update((0, 0, 8, 4, 0, bytes(range(128))))


@pytest.fixture
def meet(tmp_path):
    """Open a device on a server that says these bytes, and then hangs up or falls silent."""

    def meet(script, silent=False, **vnc):
        def serve():
            with contextlib.suppress(OSError), listener.accept()[0] as link:
                link.sendall(script)
                silent or link.shutdown(socket.SHUT_WR)
                while link.recv(1 << 16):
                    pass

        with socket.create_server(("127.0.0.1", 0)) as listener:
            threading.Thread(target=serve, daemon=True).start()
            address = f"127.0.0.1:{listener.getsockname()[1]}"
            vnc = {"address": address, "timeout": 0.3 if silent else 20} | vnc
            with contextlib.closing(
                open_device(Target(vnc=vnc), DeviceOptions(HeldInputs(tmp_path)))
            ) as device:
                device.capture()

    return meet


BOMB = zlib.compress(bytes(50 << 20))
FAULTS = {
    "no VNC greeting": b"SSH-2.0-OpenSSH\n",
    "turned us away: 'Too many'": HELLO + b"\0\0\0\0\x08Too many",
    "unsupported security: Apple's 30, type 99": HELLO + bytes([2, 30, 99]),
    "insists on TLS": HELLO + bytes([1, 19]),
    "wants a password": HELLO + bytes([1, 2]),
    "a reason of 4,294,967,295 bytes": HELLO + b"\0" + b"\xff" * 4,
    "a screen of 65535x65535": LET_IN + struct.pack(">HH16xI", 65535, 65535, 0),
    "a name of 2,000,000,000 bytes": LET_IN + struct.pack(">HH16xI", 8, 4, 2_000_000_000),
    "closed the connection": START + WHOLE[:-9],
    "outside its screen": START + update((0, 0, 60000, 60000, 0, b"")),
    "a copy from outside": START + update((0, 0, 4, 4, 1, b"\0\7\0\0")),
    "which we did not ask for": START + update((0, 0, 4, 4, 7, b"")),
    "a compressed rectangle of": START + update((0, 0, 4, 4, 16, b"\x7f\0\0\0")),
    "a damaged rectangle": START + update((0, 0, 4, 4, 16, struct.pack(">I", 900) + BOMB[:900])),
    "a cursor of": START + update((0, 0, 60000, 60000, -239, b"")),
    "a clipboard of 2,147,483,647": START + b"\3\0\0\0\x7f\xff\xff\xff",
    "damaged, or over 8 MB": START
    + clipboard(1 << 28 | 1, zlib.compress(b"\x7f\0\0\0" + bytes(50 << 20))),
    "unknown type 9": START + b"\x09",
}


@pytest.mark.parametrize("words", FAULTS)
def test_each_fault_is_named_quickly_in_bounded_memory(meet, words):
    import ok_worker.devices.vnc.device  # noqa: F401

    began = time.monotonic()
    tracemalloc.start()
    try:
        with pytest.raises(DisplayError, match=words):
            meet(FAULTS[words])
        assert tracemalloc.get_traced_memory()[1] < 32 << 20 and time.monotonic() - began < 5
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("script", [b"", START, START + WHOLE[:-9]])
def test_a_server_that_falls_silent_is_an_error(meet, script):
    with pytest.raises(DisplayError, match=r"has not answered for 0\.3 s"):
        meet(script, silent=True)


def test_a_refused_port_and_a_downgrade_from_tls(meet):
    with pytest.raises(DisplayError, match=r"Cannot connect.*correct vnc\.address"):
        meet(b"", address=f"127.0.0.1:{free_port()}")
    with pytest.raises(DisplayError, match="offers no TLS"):
        meet(START + WHOLE, tls=True)


def test_plain_text_stays_on_loopback(meet, monkeypatch):
    dialled = []

    def dial(*place):
        dialled.append(place)
        raise OSError("no packet leaves this test")

    monkeypatch.setattr(socket, "create_connection", dial)
    with pytest.raises(DisplayError, match=r"ssh -N -L 5901:127\.0\.0\.1:5902 USER@192\.0\.2\.1"):
        meet(b"", address="192.0.2.1:2")
    assert dialled == []
    with pytest.raises(DisplayError, match="Cannot connect"):
        meet(b"", address="192.0.2.1:2", allow_unencrypted=True)
    assert len(dialled) == 1


def test_addresses_and_the_config():
    places = {
        ":1": ("127.0.0.1", 5901),
        "vm": ("vm", 5900),
        "vm::22": ("vm", 22),
        "[::1]:6000": ("::1", 6000),
    }
    assert {text: Vnc(address=text).host_and_port for text in places} == places
    settings, unused = parse_config(
        {"vnc": {"address": ":1"}, "targets": {"b": {"vnc": {"address": ":2"}}}}
    )
    assert (settings.target("b").describe(), settings.windows.device, unused) == (
        "VNC at :2",
        "vnc",
        [],
    )
    assert type(settings).model_validate_json(settings.model_dump_json()) == settings
    for wrong in (
        {"vnc": {}},
        {"vnc": {"address": ":1", "password": "x"}},
        {"vnc": {"address": ":1"}, "windows": {"title": "x"}},
    ):
        with pytest.raises(Refusal):
            parse_config(wrong)


def test_no_damage_to_a_session_gives_anything_but_a_frame_or_our_error(meet):
    seeded = random.Random(6143)
    tile = zlib.compress(encoded(np.zeros((4, 8, 3), np.uint8), seeded))
    session = (
        START
        + clipboard(1 << 24 | 1, bytes(4))
        + clipboard(1 << 28 | 1, zlib.compress(b"\0\0\0\2a\0"))
    )
    session += (
        update(
            (0, 0, 8, 4, 16, struct.pack(">I", len(tile)) + tile),
            (1, 1, 2, 2, 1, bytes(4)),
            (0, 0, 1, 1, -239, bytes(5)),
        )
        + WHOLE
    )
    for _ in range(300):
        damaged = bytearray(session)
        for _ in range(seeded.randint(1, 3)):
            damaged[seeded.randrange(len(damaged))] = seeded.choice(
                [0, 1, 128, 255, seeded.randrange(256)]
            )
        with contextlib.suppress(DisplayError):
            meet(bytes(damaged))


def encoded(picture, seeded):
    """ZRLE written from the RFC, in any form that suits each tile."""
    out = b""
    for top in range(0, len(picture), 64):
        for left in range(0, picture.shape[1], 64):
            tile = picture[top : top + 64, left : left + 64]
            pixels = [bytes(pixel) for pixel in tile.reshape(-1, 3)]
            palette = sorted(set(pixels))
            runs = [(pixel, len(list(same))) for pixel, same in itertools.groupby(pixels)]
            length = lambda n: b"\xff" * ((n - 1) // 255) + bytes([(n - 1) % 255])
            forms = [b"\0" + b"".join(pixels), b"\x80" + b"".join(p + length(n) for p, n in runs)]
            if len(palette) == 1:
                forms.append(b"\1" + palette[0])
            if 1 < len(palette) < 128:
                indexed = (
                    bytes([palette.index(p) | 128]) + length(n)
                    if n > 1
                    else bytes([palette.index(p)])
                    for p, n in runs
                )
                forms.append(bytes([128 + len(palette)]) + b"".join([*palette, *indexed]))
            if 1 < len(palette) <= 16:
                bits = 1 if len(palette) == 2 else 2 if len(palette) <= 4 else 4
                rows = ("".join(f"{palette.index(bytes(p)):0{bits}b}" for p in row) for row in tile)
                packed = (np.packbits([int(bit) for bit in row]).tobytes() for row in rows)
                forms.append(bytes([len(palette)]) + b"".join([*palette, *packed]))
            out += seeded.choice(forms)
    return out


@pytest.mark.parametrize("seed", range(40))
def test_zrle_gives_back_any_picture_and_refuses_any_part_of_one(seed):
    seeded, numbers = random.Random(seed), np.random.default_rng(seed)
    height, width = seeded.randint(1, 80), seeded.randint(1, 80)
    colours = numbers.integers(
        0, 256, (seeded.choice([1, 2, 3, 4, 9, 16, 17, 127, 500]), 3), np.uint8
    )
    indices = np.repeat(
        numbers.integers(0, len(colours), height * width), seeded.choice([1, 7, 600])
    )
    picture = colours[indices[: height * width]].reshape(height, width, 3)
    data, decoded = encoded(picture, seeded), np.zeros_like(picture)
    zrle.decode(data, decoded)
    assert (decoded == picture).all() and len(data) <= zrle.longest(width, height)
    for wrong in (data[: seeded.randrange(len(data))], data + b"\0"):
        with pytest.raises(ValueError):
            zrle.decode(wrong, decoded)
    for _ in range(20):
        with contextlib.suppress(ValueError):
            zrle.decode(seeded.randbytes(seeded.randrange(300)), decoded)
