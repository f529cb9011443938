"""The steps of `act`, and the line of task code that each stands for."""

import json
import keyword
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, WithJsonSchema, model_validator

from ok_protocol.locator import RELATIONS, Locator


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # a JSON string is also a Python one


class _Strict(BaseModel, extra="forbid", allow_inf_nan=False, defer_build=True):
    pass


Pair = Annotated[list[int], Field(min_length=2, max_length=2)]
Quad = Annotated[list[int], Field(min_length=4, max_length=4)]

# What `do` may call, with the least and the most arguments.
VERBS = {
    "fill_field": (2, 3),
    "read_field": (1, 1),
    "set_checked": (1, 2),
    "is_checked": (1, 1),
    "select_option": (2, 2),
    "choose_menu": (1, 8),
    "choose_file": (1, 1),
    "scroll_to": (1, 1),
    "read_table": (0, 0),
    "copy_text": (0, 0),
    "paste_text": (1, 1),
    "clipboard": (0, 0),
    "restart_target": (0, 0),
}


def _describe_object(description: str) -> WithJsonSchema:
    """Replace a repeated schema, since some clients refuse one of over 5,000 characters."""
    return WithJsonSchema({"type": "object", "description": description})


class CellName(_Strict):
    row: str
    column: str


class Thing(_Strict):
    """A text, an element by `role` and `text`, a feature, a field's label, or a table's cell.

    `box` may be {"in_row": "Bob"}.
    """

    text: Annotated[str, Field(min_length=1)] | None = None
    role: str | None = None
    contains: bool = False
    feature: str | None = None
    label: str | None = None
    cell: Annotated[CellName, _describe_object('{"row": ..., "column": ...}')] | None = None
    box: Quad | str | dict[str, str] | None = None

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        keys = [
            k for k in ("text", "feature", "label", "cell", "at") if k in type(self).model_fields
        ]
        count = sum(getattr(self, key) is not None for key in keys) + bool(
            self.role and not self.text
        )
        if count > 1 or not (count or isinstance(self, Scroll)):
            raise ValueError(f"give exactly one of {', '.join(keys)}")
        if self.contains and (self.text is None or self.role):
            raise ValueError("contains goes with text, and not with a role")
        if isinstance(self.box, dict) and (len(self.box) != 1 or self.box.keys() - set(RELATIONS)):
            raise ValueError(f"such a box has one of the keys {', '.join(RELATIONS)}")
        if self.cell and self.box:
            raise ValueError("a cell takes no box")
        return self

    def format_locator(self) -> str:
        """Return the code of a `Locator`, or of the lookup of a cell."""
        if self.cell:
            return self.lookup()
        text_key = "name" if self.role else "text"
        values = {
            "role": self.role,
            text_key: self.text,
            "feature": self.feature,
            "label": self.label,
        }
        arguments = [f"{key}={_literal(value)}" for key, value in values.items() if value]
        arguments += ["contains=True"] if self.contains else []
        return f"{Locator.__name__}({', '.join(arguments)}{self._format_box()})"

    def lookup(self, method: str | None = None) -> str:
        box = self._format_box()
        if self.cell:
            return f"self.expect_cell(row={_literal(self.cell.row)}, column={_literal(self.cell.column)})"
        if self.label:
            return f"self.expect_any(field={self.format_locator()})[1]"
        if self.role:
            name = f", {_literal(self.text)}" if self.text else ""
            if method:
                gone = f"lambda: not self.find_element({_literal(self.role)}{name}{box})"
                return f"self.wait_until({gone}, 5, raise_if_not_found=True)"
            return f"self.expect_element({_literal(self.role)}{name}{box})"
        if self.text is None:
            return f"self.{method or 'expect_feature'}({_literal(self.feature or '')}{box})"
        if method:  # expect_gone always takes part of a label
            return f"self.{method}(text={_literal(self.text)}{box})"
        return f"self.expect_text({_literal(self.text)}{box}{', contains=True' * self.contains})"

    def _format_box(self) -> str:
        if isinstance(self.box, dict):
            ((relation, anchor),) = self.box.items()
            return f", box={relation}({_literal(anchor)})"
        return f", box={json.dumps(self.box, ensure_ascii=False)}" if self.box else ""


class Place(Thing):
    """A thing, or the pixel `at`. `offset` moves from a thing's centre, say to the field beside it."""

    at: Pair | None = None
    offset: Pair | None = None

    def position(self) -> str:
        across, down = self.offset or (0, 0)
        if self.at:
            return f"{self.at[0] + across}, {self.at[1] + down}"
        if self.label and not self.offset:
            return self.format_locator()
        return self.lookup() + (f".copy({across}, {down})" if self.offset else "")

    def pixel(self) -> str:
        return (
            self.position()
            if self.at
            else f"*{self.lookup() if self.label and not self.offset else self.position()}.center()"
        )


class Click(Place):
    button: Literal["left", "right", "middle"] = "left"


class Scroll(Place):
    count: Annotated[int, Field(ge=-200, le=200, description="Notches; negative is down.")]


class Drag(_Strict):
    start: Place = Field(alias="from")
    to: Place


class Secret(_Strict):
    secret: Annotated[str, Field(min_length=1)]


def _argument(value: str | bool | Secret | Thing) -> str:
    if isinstance(value, Thing):
        return value.format_locator()
    if isinstance(value, Secret):
        return f"self.secret({_literal(value.secret)})"
    return _literal(value) if isinstance(value, str) else repr(value)


_LikeClick = Annotated[Place, _describe_object("As for click.")]
_LikeExpect = Annotated[Thing, _describe_object("As for expect.")]


class ActStep(_Strict):
    """One key, such as {"click": {"text": "Save"}} or {"key": "ctrl+s"}."""

    click: Click | None = None
    double_click: _LikeClick | None = None
    move: _LikeClick | None = None
    type: str | Secret | None = None
    key: str | None = None
    scroll: Scroll | None = None
    drag: Drag | None = None
    expect: Thing | None = None
    expect_gone: _LikeExpect | None = None
    expect_any: Annotated[dict[str, _LikeExpect], Field(min_length=1)] | None = None
    do: Annotated[list[str | bool | Secret | _LikeExpect], Field(min_length=1)] | None = None
    sleep: Annotated[float, Field(gt=0, le=30)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_key(cls, value: Any) -> Any:
        if isinstance(value, dict) and (
            len(value) != 1 or value.keys() - cls.model_fields.keys() or None in value.values()
        ):
            raise ValueError(f"a step has exactly one of the keys {', '.join(cls.model_fields)}")
        return value

    @model_validator(mode="after")
    def _check_arguments(self) -> Self:
        if self.expect_gone and (self.expect_gone.label or self.expect_gone.cell):
            raise ValueError("expect_gone takes a text, a role or a feature")
        for name, outcome in (self.expect_any or {}).items():
            if (
                outcome.cell
                or not name.isidentifier()
                or keyword.iskeyword(name)
                or name in ("timeout", "self")
            ):
                raise ValueError(
                    f"expect_any needs a Python keyword argument and no cell, not {name!r}"
                )
        if self.do:
            if not (counts := VERBS.get(str(self.do[0]))):
                raise ValueError(f"do starts with one of {', '.join(VERBS)}")
            if not counts[0] <= len(self.do) - 1 <= counts[1]:
                raise ValueError(
                    f"{self.do[0]} takes {' to '.join(map(str, sorted(set(counts))))} arguments"
                )
        return self

    def code(self) -> str:
        if self.do:
            arguments = list(map(_argument, self.do[1:]))
            if self.do[0] == "fill_field" and len(arguments) == 3:
                arguments[2] = f"expected={arguments[2]}"
            return f"self.{self.do[0]}({', '.join(arguments)})"
        if self.expect_any:
            outcomes = (f"{name}={item.format_locator()}" for name, item in self.expect_any.items())
            return f"self.expect_any({', '.join(outcomes)})"
        if self.click:
            method = "click" if self.click.button == "left" else f"{self.click.button}_click"
            return f"self.{method}({self.click.position()})"
        if place := self.double_click or self.move:
            return f"self.{'move' if self.move else 'double_click'}({place.position()})"
        if self.type is not None:
            return f"self.input_text({_argument(self.type)})"
        if self.key is not None:
            return f"self.send_key({_literal(self.key)})"
        if scroll := self.scroll:
            if (
                scroll.at
                or scroll.text
                or scroll.feature
                or scroll.role
                or scroll.label
                or scroll.cell
            ):
                return f"self.scroll({scroll.pixel()}, {scroll.count})"
            return f"self.scroll_relative(0.5, 0.5, {scroll.count})"
        if self.drag:
            return f"self.swipe({self.drag.start.pixel()}, {self.drag.to.pixel()})"
        if self.expect:
            return self.expect.lookup()
        if self.expect_gone:
            return self.expect_gone.lookup("expect_gone")
        return f"self.sleep({self.sleep:g})"
