"""Where something annotated in a window of one size is to be found in a window of another."""

from ok_worker.box import Box
from ok_worker.vision.frame import Size


def scale_between(annotated: Size, client: Size) -> float:
    return min(client[0] / annotated[0], client[1] / annotated[1])


def scaled_place(box: Box, annotated: Size, client: Size, hcenter: bool, vcenter: bool) -> Box:
    """For content that scales: it keeps its scaled distance from the centre, or else from the edge
    that its top-left corner is nearer to."""
    scale = scale_between(annotated, client)

    def along(start: int, old: int, new: int, centred: bool) -> float:
        anchor = 0.5 if centred else float(2 * start > old)
        return anchor * new + (start - anchor * old) * scale

    x = along(box.x, annotated[0], client[0], hcenter)
    y = along(box.y, annotated[1], client[1], vcenter)
    return Box(x, y, box.width * scale, box.height * scale, box.confidence, box.name)


def unscaled_places(box: Box, annotated: Size, client: Size) -> list[Box]:
    """For controls that keep their size: tied to an edge or the centre, or spread evenly."""

    def shifts(start: int, length: int, old: int, new: int) -> list[int]:
        anchors = (0, 1, 0.5, (start + length / 2) / old)
        return list(dict.fromkeys(round((new - old) * anchor) for anchor in anchors))

    return [
        box.copy(across, down)
        for down in shifts(box.y, box.height, annotated[1], client[1])
        for across in shifts(box.x, box.width, annotated[0], client[0])
    ]
