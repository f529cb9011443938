"""Connecting to a VNC server: its version, TLS and the password."""

import contextlib
import hashlib
import ipaddress
import re
import socket
import ssl
from collections.abc import Callable

from ok_protocol.settings import Vnc
from ok_worker.devices.vnc.wire import Wire
from ok_worker.errors import DisplayError

_NONE, _PASSWORD, _VENCRYPT = 1, 2, 19
_TLS_NONE, _TLS_PASSWORD, _TLS_PLAIN = 260, 261, 262  # with an X.509 certificate
_NAMES = {
    5: "RSA-AES",
    6: "RSA-AES",
    16: "Tight",
    18: "anonymous TLS",
    20: "SASL",
    30: "Apple's",
    129: "RSA-AES",
}
_MAX_TEXT = 4096


def connect(vnc: Vnc, password: str | None, check: Callable[[], None]) -> Wire:
    """A connection that has passed security, and is ready for its `ClientInit`."""
    with contextlib.ExitStack() as undo:
        wire = undo.enter_context(
            contextlib.closing(Wire(_open(vnc), vnc.address, vnc.timeout, check))
        )
        _secure(wire, vnc, password)
        undo.pop_all()
    return wire


def _open(vnc: Vnc) -> socket.socket:
    host, port = vnc.host_and_port
    try:
        places = [
            str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        ]
        local = all(ipaddress.ip_address(place).is_loopback for place in places)
        if not (local or vnc.encrypted or vnc.allow_unencrypted):
            raise DisplayError(
                f"A connection to {vnc.address} would show your screen and keys to the network. "
                f"Run `ssh -N -L 5901:127.0.0.1:{port} USER@{host}`, and use the address "
                "127.0.0.1:5901. Or set vnc.tls, or on a network that you trust vnc.allow_unencrypted."
            )
        for place in places[:-1]:  # those very ones, and not what the name may mean by now
            with contextlib.suppress(OSError):
                return _dial(place, port, vnc.timeout)
        return _dial(places[-1], port, vnc.timeout)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise DisplayError(
            f"Cannot connect to the VNC server at {vnc.address}: {cause}. "
            "Start it, or correct vnc.address."
        ) from None


def _dial(place: str, port: int, timeout: float) -> socket.socket:
    link = socket.create_connection((place, port), timeout)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return link


def _secure(wire: Wire, vnc: Vnc, password: str | None) -> None:
    if not (version := re.fullmatch(rb"RFB (\d{3})\.(\d{3})\n", wire.read(12))):
        wire.garbled("no VNC greeting")
    offered = int(version[1]), int(version[2])
    minor = 8 if offered >= (3, 8) else 7 if offered == (3, 7) else 3
    wire.send("", then=b"RFB 003.%03d\n" % minor)
    kinds = [wire.number()] if minor == 3 else list(wire.read(wire.number("B")))
    if not any(kinds):
        wire.fail(f"turned us away: {_reason(wire)}")
    kind = _choose(wire, kinds, [_VENCRYPT] if vnc.encrypted else [_NONE, _PASSWORD])
    if minor > 3:
        wire.send("B", kind)
    if kind == _VENCRYPT:
        kind = _start_tls(wire, vnc)
    if kind not in (_NONE, _TLS_NONE):
        if password is None:
            wire.fail(
                "wants a password. Name a secret as vnc.password_secret, and `ok secret set` it."
            )
        if kind == _TLS_PLAIN:
            user, secret = (vnc.username or "").encode(), password.encode()
            wire.send("II", len(user), len(secret), then=user + secret)
        else:
            wire.send("", then=_answer(wire.read(16), password))
    if (kind != _NONE or minor == 8) and wire.number():
        said = f" ({_reason(wire)})" if minor == 8 else ""
        wire.fail(f"refused the password{said}. Correct the secret {vnc.password_secret}.")


def _choose(wire: Wire, offered: list[int], wanted: list[int]) -> int:
    if not any(kind in offered for kind in wanted):
        _refuse(wire, offered, wanted)
    return next(kind for kind in wanted if kind in offered)


def _refuse(wire: Wire, offered: list[int], wanted: list[int]) -> None:
    if wanted[0] != _NONE:
        wire.fail(
            "offers no TLS with a certificate that we can use. Give it one, or use an SSH tunnel."
        )
    if _VENCRYPT in offered:
        wire.fail("insists on TLS. Set vnc.tls, with vnc.ca_file or vnc.fingerprint if need be.")
    names = ", ".join(f"{_NAMES.get(kind, 'type')} {kind}" for kind in offered)
    wire.fail(
        f"offers only unsupported security: {names}. Have it offer a VNC password, or X.509 TLS."
    )


def _start_tls(wire: Wire, vnc: Vnc) -> int:
    wire.read(2)
    wire.send("BB", 0, 2)
    if wire.number("B"):
        wire.garbled("a refusal of VeNCrypt 0.2")
    offered = list(wire.unpack(f"{wire.number('B')}I"))
    kind = _choose(
        wire, offered, [_TLS_PLAIN] * bool(vnc.username) + [_TLS_PASSWORD, _TLS_NONE, _TLS_PLAIN]
    )
    wire.send("I", kind)
    if wire.number("B") != 1:
        wire.fail("could not start TLS. Check its certificate and key.")
    try:
        context = ssl.create_default_context(cafile=vnc.ca_file)
        if vnc.fingerprint:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        certificate = wire.encrypt(context, vnc.host_and_port[0])
    except ssl.SSLCertVerificationError as error:
        wire.fail(
            f"has a certificate that is not trusted ({error.verify_message}). Set vnc.ca_file, or "
            "vnc.fingerprint to what `openssl x509 -noout -sha256 -fingerprint` prints for it."
        )
    except OSError as error:
        wire.fail(f"did not start TLS: {error}. Check vnc.ca_file, and the server's certificate.")
    if vnc.fingerprint and (seen := hashlib.sha256(certificate).hexdigest()) != vnc.fingerprint:
        wire.fail(f"has another certificate, {seen}. If you renewed it, update vnc.fingerprint.")
    return kind


def _answer(challenge: bytes, password: str) -> bytes:
    """DES, with the first 8 bytes of the password as the key, and each one's bits reversed."""
    from cryptography.hazmat.decrepit.ciphers.algorithms import TripleDES
    from cryptography.hazmat.primitives.ciphers import Cipher, modes

    key = bytes(int(f"{byte:08b}"[::-1], 2) for byte in password.encode()[:8].ljust(8, b"\0"))
    return Cipher(TripleDES(key * 3), modes.ECB()).encryptor().update(challenge)


def _reason(wire: Wire) -> str:
    return repr(wire.block(_MAX_TEXT, "a reason").decode(errors="replace").strip("\0")[:200])
