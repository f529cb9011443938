"""Source code as records quote it: without the text that it types."""

import ast
import contextlib
import importlib.util
import re
from collections.abc import Iterator

from ok_protocol.masking import TYPED, is_secret_name

_LITERAL = re.compile(r""""(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?""")
_TYPING = {"input_text": 0, "paste_text": 0, "fill_field": 1}  # and which argument is the text

_WAITS = ("expect_text", "expect_element")
Span = tuple[int, int, int, int]  # first line and column, last line and column


def quotable_lines(source: bytes) -> list[str]:
    """A file's lines, with each literal that is typed, or named like a password, left out."""
    text = importlib.util.decode_source(source)
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    if _is_private(text):
        with contextlib.suppress(SyntaxError, ValueError):
            spans = _outermost({_span(each) for each in _private_literals(ast.parse(source))})
            for first, start, last, end in sorted(spans, reverse=True):
                before, after = lines[first].encode()[:start], lines[last].encode()[end:]
                hidden = f'{before.decode()}"{TYPED}"{after.decode()}'
                lines[first : last + 1] = [hidden, *["\n"] * (last - first)]
    return lines


def quotable_line(line: str) -> str:
    """The same for one line that does not parse."""
    return _LITERAL.sub(f'"{TYPED}"', line) if _is_private(line) else line


def _is_private(source: str) -> bool:
    return any(name in source for name in _TYPING) or any(
        map(is_secret_name, set(re.findall(r"\w+(?: key)?", source)))
    )


def _span(node: ast.expr) -> Span:
    return node.lineno - 1, node.col_offset, (node.end_lineno or 1) - 1, node.end_col_offset or 0


def _outermost(spans: set[Span]) -> list[Span]:
    """An f-string has literals inside it."""
    return [
        s for s in spans if not any(o != s and o[:2] <= s[:2] and s[2:] <= o[2:] for o in spans)
    ]


def _private_literals(tree: ast.AST) -> Iterator[ast.expr]:
    typed: list[ast.expr] = []
    named: list[tuple[str, ast.expr | None]] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and _name_of(node.func) in _TYPING:
            typed += node.args[_TYPING[_name_of(node.func)] :][:1]
            typed += [keyword.value for keyword in node.keywords if keyword.arg == "text"]
        elif isinstance(node, ast.Assign):
            named += [pair for target in node.targets for pair in _assigned(target, node.value)]
        elif isinstance(node, ast.AnnAssign | ast.NamedExpr):
            named.append((_name_of(node.target), node.value))
        elif isinstance(node, ast.keyword):
            named.append((node.arg or "", node.value))
        elif isinstance(node, ast.Dict):
            named += zip(map(_name_of, node.keys), node.values, strict=True)
    variables = {_name_of(each) for each in typed if isinstance(each, ast.Name | ast.Attribute)}
    typed += [
        value for name, value in named if value and (name in variables or is_secret_name(name))
    ]
    literals = [literal for each in typed for literal in _literals_in(each)]
    texts = {text for each in literals if len(text := _text_of(each)) > 3}
    yield from literals
    # A text that the task waits to see is no password, unless it is stored in a variable too.
    stored_texts = {_text_of(value) for _, value in named if value}
    labels = {
        argument
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and _name_of(node.func) in _WAITS
        for argument in node.args
        if _text_of(argument) not in stored_texts
    }
    yield from (
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and _text_of(node) in texts and node not in labels
    )


def _text_of(node: ast.expr) -> str:
    return (
        node.value.strip() if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
    )


def _assigned(target: ast.expr, value: ast.expr) -> list[tuple[str, ast.expr | None]]:
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        return list(zip(map(_name_of, target.elts), value.elts, strict=False))
    return [(_name_of(target), value)]


def _name_of(node: ast.expr | None) -> str:
    return str(
        getattr(node, "attr", None) or getattr(node, "id", None) or getattr(node, "value", "")
    )


def _literals_in(node: ast.expr) -> list[ast.expr]:
    """Those that become part of the value, and so not the key in `self.config["Name"]`."""
    match node:
        case ast.JoinedStr() | ast.Constant(value=str() | int()):
            return [node]
        case ast.BinOp(left=one, right=other) | ast.IfExp(body=one, orelse=other):
            return _literals_in(one) + _literals_in(other)
        case ast.BoolOp(values=values):
            return [literal for value in values for literal in _literals_in(value)]
        case ast.Call(func=ast.Attribute(value=receiver)):
            return _literals_in(receiver)
    return []
