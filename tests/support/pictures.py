"""Drawn screens whose contents the tests know, and projects that have features cut from them."""

import json
import struct

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ok_protocol.png import png


class Screen:
    def __init__(self, size=(640, 400), colour="#f0f0f0"):
        self._picture = Image.new("RGB", size, colour)
        self.pen = ImageDraw.Draw(self._picture)

    @property
    def pixels(self):
        return cv2.cvtColor(np.array(self._picture), cv2.COLOR_RGB2BGR)

    def text(self, x, y, text, size=16, ink="#202020", font=None):
        font = ImageFont.truetype(font, size) if font else ImageFont.load_default(size)
        self.pen.text((x, y), text, ink, font)
        return self

    def checkbox(self, x, y, ticked, label=""):
        self.pen.rectangle((x, y, x + 19, y + 19), "white", "#303030", 2)
        if ticked:
            self.pen.line((x + 5, y + 10, x + 8, y + 14, x + 14, y + 5), "#707070", 2)
        return self.text(x + 28, y, label)

    def button(self, x, y, label="Save", ink="#202020", fill="#dddddd", edge="#606060"):
        self.pen.rounded_rectangle((x, y, x + 95, y + 31), 4, fill, edge)
        return self.text(x + 28, y + 6, label, ink=ink)

    def icon(self, x, y, colour="#c03020"):
        self.pen.ellipse((x, y, x + 23, y + 23), colour)
        self.pen.polygon([(x + 8, y + 5), (x + 19, y + 12), (x + 8, y + 18)], "white")
        return self


def write_coco(path, *shots, stem="图"):
    """Each shot is a picture and its boxes by name. Returns the document."""
    document = {"images": [], "categories": [], "annotations": []}
    path.parent.mkdir(parents=True, exist_ok=True)
    names = {}
    for number, (pixels, boxes) in enumerate(shots, 1):
        (path.parent / f"{stem} {number}.png").write_bytes(png(pixels))
        size = {"width": pixels.shape[1], "height": pixels.shape[0]}
        document["images"].append({"id": number, "file_name": f"{stem} {number}.png", **size})
        for name, bbox in boxes.items():
            ids = {"image_id": number, "category_id": names.setdefault(name, len(names) + 1)}
            document["annotations"].append(
                {"id": len(document["annotations"]) + 1, "bbox": bbox, **ids}
            )
    document["categories"] = [{"id": number, "name": name} for name, number in names.items()]
    path.write_text(json.dumps(document))
    return document


def write_catalogue(root, language, domain, translations):
    """A compiled gettext catalogue, where a project keeps one."""
    pairs = sorted({"": "Content-Type: text/plain; charset=UTF-8\n", **translations}.items())
    texts = [pair[side].encode() for side in (0, 1) for pair in pairs]
    start, table = 28 + 8 * len(texts), b""
    for text in texts:
        table += struct.pack("<II", len(text), start)
        start += len(text) + 1
    header = struct.pack("<7I", 0x950412DE, 0, len(pairs), 28, 28 + 8 * len(pairs), 0, 0)
    path = root / "i18n" / language / "LC_MESSAGES" / f"{domain}.mo"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(header + table + b"\0".join(texts) + b"\0")
