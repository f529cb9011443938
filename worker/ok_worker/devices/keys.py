"""The names of keys and buttons, and what each platform calls them."""

from typing import NamedTuple

from ok_protocol.text import suggest

BUTTONS = ("left", "middle", "right")


class Key(NamedTuple):
    keysym: int  # X11
    virtual_key: int  # Windows
    scan_code: int  # set 1; 0xE0 in the high byte marks an extended key


KEYS = {
    "esc": Key(0xFF1B, 0x1B, 0x01),
    "backspace": Key(0xFF08, 0x08, 0x0E),
    "tab": Key(0xFF09, 0x09, 0x0F),
    "enter": Key(0xFF0D, 0x0D, 0x1C),
    "space": Key(0x20, 0x20, 0x39),
    "shift": Key(0xFFE1, 0xA0, 0x2A),
    "rshift": Key(0xFFE2, 0xA1, 0x36),
    "ctrl": Key(0xFFE3, 0xA2, 0x1D),
    "rctrl": Key(0xFFE4, 0xA3, 0xE01D),
    "alt": Key(0xFFE9, 0xA4, 0x38),
    "ralt": Key(0xFFEA, 0xA5, 0xE038),
    "win": Key(0xFFEB, 0x5B, 0xE05B),
    "rwin": Key(0xFFEC, 0x5C, 0xE05C),
    "menu": Key(0xFF67, 0x5D, 0xE05D),
    "capslock": Key(0xFFE5, 0x14, 0x3A),
    "numlock": Key(0xFF7F, 0x90, 0x45),
    "scrolllock": Key(0xFF14, 0x91, 0x46),
    "printscreen": Key(0xFF61, 0x2C, 0xE037),
    "insert": Key(0xFF63, 0x2D, 0xE052),
    "delete": Key(0xFFFF, 0x2E, 0xE053),
    "home": Key(0xFF50, 0x24, 0xE047),
    "end": Key(0xFF57, 0x23, 0xE04F),
    "pageup": Key(0xFF55, 0x21, 0xE049),
    "pagedown": Key(0xFF56, 0x22, 0xE051),
    "left": Key(0xFF51, 0x25, 0xE04B),
    "up": Key(0xFF52, 0x26, 0xE048),
    "right": Key(0xFF53, 0x27, 0xE04D),
    "down": Key(0xFF54, 0x28, 0xE050),
    **{
        f"f{n + 1}": Key(0xFFBE + n, 0x70 + n, scan)
        for n, scan in enumerate([*range(0x3B, 0x45), 0x57, 0x58])
    },
    **{
        f"num{n}": Key(0xFFB0 + n, 0x60 + n, scan)
        for n, scan in enumerate([0x52, 0x4F, 0x50, 0x51, 0x4B, 0x4C, 0x4D, 0x47, 0x48, 0x49])
    },
}

_OTHER_NAMES = {
    "esc": "escape",
    "enter": "return",
    "shift": "lshift shiftleft shiftl",
    "rshift": "shiftright shiftr",
    "ctrl": "control lctrl lcontrol ctrlleft ctrll",
    "rctrl": "rcontrol ctrlright ctrlr",
    "alt": "lalt altleft altl",
    "ralt": "altright altr altgr",
    "win": "windows winleft lwin super meta cmd command cmdl",
    "rwin": "winright cmdr",
    "menu": "apps",
    "delete": "del",
    "insert": "ins",
    "pageup": "pgup",
    "pagedown": "pgdn",
    "+": "plus",
    "-": "minus",
    **{f"num{n}": f"numpad{n}" for n in range(10)},
}
_ALIASES = {alias: name for name, others in _OTHER_NAMES.items() for alias in others.split()}
_ROWS = {0x02: "1234567890-=", 0x10: "qwertyuiop[]", 0x1E: "asdfghjkl;'`", 0x2B: "\\zxcvbnm,./"}
_PUNCTUATION = dict(zip(";=,-./`[\\]'", [*range(0xBA, 0xC1), *range(0xDB, 0xDF)], strict=True))
TYPED_AS_KEYS = {" ": "space", "\n": "enter", "\t": "tab"}


def canonical(key: str | int) -> str:
    """A name in `KEYS`, or one character in lower case."""
    text = str(key)
    if len(text) == 1:
        return TYPED_AS_KEYS.get(text) or (text.lower() if len(text.lower()) == 1 else text)
    name = text.lower().replace("_", "").replace(" ", "")
    name = _ALIASES.get(name, name)
    if name not in KEYS and len(name) != 1:
        raise ValueError(
            f"Unknown key {key!r}. {suggest(name, KEYS)} To type words, use input_text."
        )
    return name


def chord(keys: str | int) -> list[str]:
    """The keys of "ctrl+shift+s", or the one key of any other name."""
    text = str(keys)
    if text == "+" or text.endswith("++"):
        text = text[:-1] + "plus"
    return [canonical(part) for part in text.split("+")]


def keysym_of(name: str) -> int:
    """What X11, and so VNC, calls a key or a character."""
    if name in KEYS:
        return KEYS[name].keysym
    return ord(name) if ord(name) < 0x100 else 0x01000000 | ord(name)


def virtual_key(name: str) -> int:
    """The code that a posted message has for a key, on a US keyboard."""
    code = KEYS[name].virtual_key if name in KEYS else _PUNCTUATION.get(name) or ord(name.upper())
    return either_side(code)


def either_side(code: int) -> int:
    """Messages do not tell the left Shift, Ctrl or Alt from the right."""
    return 0x10 + (code - 0xA0) // 2 if 0xA0 <= code <= 0xA5 else code


def scan_code(code: int) -> int:
    """The scan code of a virtual key, on a US keyboard; 0 if it has none."""
    named = (
        key.scan_code
        for key in KEYS.values()
        if code in (key.virtual_key, either_side(key.virtual_key))
    )
    typed = (
        first + n
        for first, row in _ROWS.items()
        for n, c in enumerate(row)
        if virtual_key(c) == code
    )
    return next(named, 0) or next(typed, 0)


def key_lparam(scan: int, up: bool) -> int:
    return 1 | (scan & 0xFF) << 16 | (scan > 0xFF) << 24 | (3 << 30) * up


def button(name: str) -> str:
    if name not in BUTTONS:
        raise ValueError(f"Unknown mouse button {name!r}. Use one of {', '.join(BUTTONS)}.")
    return name
