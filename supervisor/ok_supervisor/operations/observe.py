"""Saving an observation: a fresh frame when the executor is free, else its latest one."""

import contextlib
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import anyio

from ok_protocol.errors import Code, Refusal
from ok_protocol.files import elements_file, saving, write_atomically
from ok_protocol.queries import Look
from ok_protocol.runs import now
from ok_protocol.settings import MAIN
from ok_protocol.shared_state import Snapshot
from ok_supervisor import pictures
from ok_supervisor.core.core import Core

CROP = "-crop"


async def observe(core: Core, asked: Look, *, inline: bool) -> Any:
    look, region = await core.look(asked), asked.region
    snapshot = await core.get_redacted_frame()
    if snapshot is None:
        raise Refusal(
            Code.NO_FRAME,
            "No image is available: the executor is busy and has captured no frame yet. "
            "Ask again when the run has begun, or has ended.",
        )
    core.last_observed = snapshot
    path = _new_path(core, CROP if region else "")
    result = await anyio.to_thread.run_sync(_save, snapshot, region, path, inline)
    result["cached"] = look is None
    if (asked.text or asked.elements or asked.target != MAIN) and look is None:
        result["note"] = (
            "This is the run's latest frame. Text, elements and other targets are read only "
            "while the executor is free. Ask again after the run."
        )
    if look and "elements" in look and not region:  # for tests that are shown this picture
        with contextlib.suppress(OSError):
            elements_file(path).write_text(json.dumps(look["elements"]), encoding="utf-8")
    return result | (look or {})


async def template_source(core: Core, image: str | None, target: str | None) -> Path:
    """The picture to annotate."""
    if image is not None:
        path = core.project.root / image
        if path.stem.endswith(CROP) and path.parent == core.observations:
            raise Refusal(
                Code.BAD_TEMPLATE,
                "That screenshot is only a region, so it cannot say where the feature is. "
                "Leave image out to use the whole of the latest screenshot.",
            )
        return path
    if target is not None:
        core.last_observed = None
        if (await observe(core, Look(target=target), inline=False))["cached"]:
            raise Refusal(Code.BUSY, "A run has the screen. Ask again when it has ended.")
    elif core.last_observed is None:
        await observe(core, Look(), inline=False)
    assert core.last_observed
    snapshot, path = core.last_observed, _new_path(core, "")
    await anyio.to_thread.run_sync(_save, snapshot, None, path, False)
    return path


def _new_path(core: Core, suffix: str) -> Path:
    return core.observations / f"{now():%Y%m%d-%H%M%S-%f}{suffix}.png"


def _save(snapshot: Snapshot, region: list[int] | None, path: Path, inline: bool) -> dict[str, Any]:
    image = pictures.pixels(snapshot)
    x, y, width, height = region or (0, 0, snapshot.width, snapshot.height)
    if not (0 <= x < x + width <= snapshot.width and 0 <= y < y + height <= snapshot.height):
        raise Refusal(
            Code.BAD_ARGUMENT,
            f"region {region} is not inside the {snapshot.width}x{snapshot.height} target. "
            "Give [x, y, width, height].",
        )
    image = image[y : y + height, x : x + width]
    png = pictures.encode(image, None if region else snapshot.client)
    with saving(path, "Free some disk space."):
        write_atomically(path, png, within=path.parent)
    result: dict[str, Any] = {
        "path": str(path),
        "width": width,
        "height": height,
        "captured_at": datetime.fromtimestamp(snapshot.captured_at, UTC),
    }
    if region:
        result["region"] = region
    if inline:
        result["image"], scale = pictures.inline(image, png)
        if scale != 1 or x or y:
            result["scale"] = scale
            result["to_target"] = (
                f"target x = {x} + picture x * {scale:g}; target y = {y} + picture y * {scale:g}"
                + (". For exact pixels, ask again with a region." if scale != 1 else "")
            )
    return result
