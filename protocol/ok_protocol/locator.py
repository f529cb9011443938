"""`Locator`: a description of a target, which is resolved each time that it is used."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

Name = str | re.Pattern[str]
RELATIONS = ("right_of", "left_of", "above", "below", "in_row")


@dataclass(frozen=True, repr=False)
class Relative:
    """A region next to `anchor`, which is a text, a pattern, a `Locator` or a `Box`."""

    relation: str
    anchor: Any

    def __repr__(self) -> str:
        return f"{self.relation}({'a box' if hasattr(self.anchor, 'bbox') else repr(self.anchor)})"


@dataclass(frozen=True)
class Cell:
    """The region of the cell in the row that holds `row`, under the header `column`."""

    row: Any
    column: Name
    table: Name | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Locator:
    """A target, by exactly one of `text`, `role` (with an optional `name`), `label` or `feature`.

        self.click(Locator(role="button", name="Delete", box=in_row("Bob")))
        self.click(Locator(text="Save"))

    `text` is read by OCR; `contains` and `exact` are as for `expect_text`. `label` is the label of
    a field, checkbox or drop-down. `threshold` is as for `expect_feature`. `box` is any region.
    """

    text: Name | Sequence[Name] | None = None
    role: str | None = None
    name: Name | Sequence[Name] | None = None
    label: Name | None = None
    feature: str | Sequence[str] | None = None
    box: Any = None
    contains: bool = False
    exact: bool = False
    threshold: float = 0

    def __post_init__(self) -> None:
        for key, value in vars(self).items():
            if isinstance(value, list):
                object.__setattr__(self, key, tuple(value))
            if key in ("text", "role", "label", "feature") and value is not None and not value:
                raise ValueError(f"Locator({key}={value!r}) is empty. Give a string.")
        kinds = [key for key in ("text", "role", "label", "feature") if getattr(self, key)]
        if len(kinds) != 1:
            raise ValueError(
                "A Locator needs exactly one of text=, role=, label= and feature=, "
                f"but got {' and '.join(kinds) or 'none'}."
            )
        for option, kind in (
            ("name", "role"),
            ("contains", "text"),
            ("exact", "text"),
            ("threshold", "feature"),
        ):
            if getattr(self, option) and kind not in kinds:
                raise ValueError(f"Locator({option}=...) applies only with {kind}=.")

    def __repr__(self) -> str:
        arguments = (f"{key}={value!r}" for key, value in self._get_arguments().items())
        return f"Locator({', '.join(arguments)})"

    def to_dict(self) -> dict[str, Any]:
        """Return the locator as JSON values. A `Box` in it becomes `[x, y, width, height]`."""
        return {key: _encode_value(value) for key, value in self._get_arguments().items()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Return the locator that `to_dict` described."""
        return cls(**{key: _decode_value(value) for key, value in data.items()})

    def _get_arguments(self) -> dict[str, Any]:
        return {f.name: value for f in fields(self) if (value := getattr(self, f.name))}


def _encode_value(value: Any) -> Any:
    match value:
        case re.Pattern():
            return {"pattern": value.pattern, "flags": value.flags}
        case Locator():
            return {"locator": value.to_dict()}
        case Relative():
            return {value.relation: _encode_value(value.anchor)}
        case Cell():
            return {"cell": _encode_value((value.row, value.column, value.table))}
        case tuple():
            return [_encode_value(item) for item in value]
    return getattr(value, "bbox", value)


def _decode_value(value: Any) -> Any:
    match value:
        case {"pattern": pattern, "flags": flags}:
            return re.compile(pattern, flags)
        case {"locator": data}:
            return Locator.from_dict(data)
        case {"cell": arguments}:
            return Cell(*_decode_value(arguments))
        case dict():
            ((relation, anchor),) = value.items()
            return Relative(relation, _decode_value(anchor))
        case list():
            return tuple(_decode_value(item) for item in value)
    return value
