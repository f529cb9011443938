"""Plain text in Firefox, which publishes it only as the content of the block that it is in."""

import re
from dataclasses import replace

from ok_worker.elements.atspi_tree import Tree, parse_bounds, parse_ref
from ok_worker.elements.bus import Ref, method
from ok_worker.elements.source import ElementQuery, Node

TEXT_BLOCKS = {73, 85}  # the AtspiRole of a paragraph, and of a section
_RUN = re.compile(r"[^\s\ufffc](?:[^\ufffc\n]*[^\s\ufffc])?")  # U+FFFC stands for a child


def read_blocks(tree: Tree, refs: list[Ref], query: ElementQuery) -> dict[Ref, str]:
    """Return the text of each block that has a run which `query` could match."""
    texts = tree.bus.all([method(ref, "Text.GetText", "ii", 0, -1) for ref in refs])
    return {
        ref: text
        for ref, text in zip(refs, texts, strict=True)
        if any(map(query.matches_name, _RUN.findall(text or "")))
    }


def split_into_runs(tree: Tree, blocks: list[Node], query: ElementQuery) -> list[Node]:
    """Return a node for each run of text between the children of `blocks`, named by their text."""
    runs = [
        (replace(block, ref=f"{block.ref}#{index}", name=match[0]), match.span())
        for block in blocks
        for index, match in enumerate(_RUN.finditer(block.name))
        if query.matches_name(match[0]) and query.ref in (None, f"{block.ref}#{index}")
    ]
    calls = [
        method(parse_ref(run.ref), "Text.GetRangeExtents", "iiu", *span, 0) for run, span in runs
    ]
    extents = map(parse_bounds, tree.bus.all(calls))
    return [
        replace(run, bounds=bounds)
        for (run, _), bounds in zip(runs, extents, strict=True)
        if bounds
    ]
