"""Pieces of the messages that both sides write for people."""

import difflib
from collections.abc import Iterable

from pydantic import ValidationError

from ok_protocol.masking import mask


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that names the closest known names, or the first few when none is close."""
    names = sorted(known)
    if close := difflib.get_close_matches(name, names):
        return f"Did you mean {' or '.join(map(repr, close))}?"
    if not names:
        return "There are none."
    more = f" and {len(names) - 12} more" if len(names) > 12 else ""
    return f"Known: {', '.join(names[:12])}{more}."


def shorten(text: str, limit: int) -> str:
    """At most about `limit` characters, keeping both ends, and all such that JSON can carry."""
    text = mask(text)  # first, or the cut could leave half of a secret
    if len(text) > limit:
        text = f"{text[: limit // 2]} … {text[-limit // 2 :]}"
    return text.encode(errors="backslashreplace").decode()


def problems(error: ValidationError) -> str:
    """Each validation problem as `dotted.key: what is wrong`."""
    found: dict[str, str] = {}
    for item in error.errors(include_url=False):
        # A union reports once per member, with the member's type appended to the location.
        parts = [str(part) for part in item["loc"]]
        key = ".".join(p for p in parts if "[" not in p and p not in _UNION_MEMBERS)
        message = item["msg"].removeprefix("Value error, ")
        if item["type"] == "extra_forbidden":
            message = "unknown key. Correct its spelling, or remove it"
        elif item["type"] not in ("missing", "value_error", "json_invalid"):
            message += f" (got {shorten(repr(item['input']), 60)})"
        found.setdefault(key, message)
    return "; ".join(f"{key}: {text}" if key else text for key, text in list(found.items())[:5])


_UNION_MEMBERS = {"str", "int", "float", "constrained-str", "Regex", "Secret"}
