"""Putting text that was read into rows and columns."""

from collections.abc import Sequence

from ok_worker.box import Box


def rows_of(lines: Sequence[Box]) -> list[list[Box]]:
    rows: list[list[Box]] = []
    for line in sorted(lines, key=lambda each: each.center()[1]):
        if rows and line.center()[1] - rows[-1][0].center()[1] < 0.5 * line.height:
            rows[-1].append(line)
        else:
            rows.append([line])
    return [sorted(row, key=lambda each: each.x) for row in rows]


def under(header: Sequence[Box], row: Sequence[Box]) -> list[str]:
    """A row's texts, each in the column of the heading that it is nearest to."""
    cells = [""] * len(header)
    for line in row:
        gaps = [max(head.x - line.right, line.x - head.right) for head in header]
        column = gaps.index(min(gaps))
        cells[column] = f"{cells[column]} {line.name}".strip()
    return cells


def joined(earlier: list[list[str]], later: list[list[str]]) -> list[list[str]] | None:
    """Two views of a list, made one. None unless they overlap in exactly one way."""
    sizes = range(1, min(len(earlier), len(later)) + 1)
    overlaps = [size for size in sizes if earlier[-size:] == later[:size]]
    return earlier + later[overlaps[0] :] if len(overlaps) == 1 else None
