"""Saying why a feature was not found."""

from dataclasses import replace

from ok_worker.box import Box, whole
from ok_worker.errors import Miss
from ok_worker.vision.features.feature_set import FeatureSet
from ok_worker.vision.features.search import Finder, Probe, Search
from ok_worker.vision.frame import Frame
from ok_worker.vision.images import resized
from ok_worker.vision.matching import appearance

_OTHER_SCALES = (0.5, 2 / 3, 0.8, 1.25, 1.5, 2)  # the usual steps of display scaling


def explain(finder: Finder, *, thorough: bool) -> Miss:
    """The best score where we looked and, if `thorough`, elsewhere and at other sizes."""
    if not finder.probes:
        return Miss(["its annotated place is outside this frame: the reason is position"])
    probe, best = max(((p, finder.best(p)) for p in finder.probes), key=lambda x: x[1].confidence)
    if probe.feature.needle.flat:
        return Miss([f"its annotated place, {best.bbox}, has another colour"], probe.region, [best])
    where = "in the box" if finder.search.box else "where annotated"
    where = "anywhere" if probe.region == whole(finder.frame.pixels) else where
    seen = [f"best match {where}: {best.confidence:.2f} at {best.bbox} (needs {probe.needed:.2f})"]
    nearest = [best]
    if other := _other_state(finder, probe):
        seen.append(f'"{other.name}" matches there: the reason is that it is in that state')
    elif best.confidence >= probe.needed - 0.1 and (odd := finder.difference(probe, best)):
        seen.append(f"the reason is {odd.kind}: {odd.text}")
        seen.append("if this look should count, add_template it with variant=true")
    elif thorough:
        line, boxes = _elsewhere(finder, replace(probe, region=whole(finder.frame.pixels)), best)
        seen.append(line)
        nearest += boxes
    return Miss(seen, probe.region, nearest)


def doubt(finder: Finder, pointer: tuple[int, int] | None) -> Miss | None:
    """Why a feature that was not found might still be there, or None if it has really gone."""
    if not finder.probes:
        return Miss(["cannot tell: its annotated place is outside this frame. Pass box="])
    for probe in (each for each in finder.probes if not each.feature.needle.flat):
        width, height = probe.feature.width, probe.feature.height
        under = (
            Box(*pointer).copy(-width, -height, 2 * width, 2 * height) if pointer else probe.region
        )
        near = probe.region.intersection(under)
        if not (near and near.width >= width and near.height >= height):
            continue
        place = appearance.same_outline(probe.feature.mat, near.crop_frame(finder.frame.pixels))
        if place and not _other_state(finder, probe):
            box = Box(near.x + place[0], near.y + place[1], width, height)
            cause = (
                f"cannot tell: the same shape is at {box.bbox} in other colours, as a control is "
                "under the pointer. Move the pointer away first, or expect what should come next"
            )
            return Miss([cause], probe.region, [box], "other colours")
    return None


def other_state(features: FeatureSet, frame: Frame, name: str) -> Box | None:
    """Another feature that was annotated in the same place, and matches there now."""
    states = tuple(features.sharing_its_place(name))
    found = Finder(features, frame, Search(states, limit=1)).find() if states else []
    return found[0] if found else None


def _other_state(finder: Finder, probe: Probe) -> Box | None:
    if finder.search.box:  # then its annotated place says nothing
        return None
    return other_state(finder.features, finder.frame, probe.feature.name)


def _elsewhere(finder: Finder, probe: Probe, here: Box) -> tuple[str, list[Box]]:
    """Look in other places, in grey and at other sizes. Return a reason, and the boxes to mark."""
    best = next(finder.accepted(probe), None) or finder.best(probe)
    place = f"best match anywhere: {best.confidence:.2f} at {best.bbox}"
    if best.confidence >= probe.needed:
        if odd := finder.difference(probe, best):
            return f"{place}, but {odd.text}: the reason is position and {odd.kind}", [best]
        if best.bbox in probe.feature.twins:
            return f"{place}, which is a known lookalike and not this one moved", [best]
        return f"{place}; the reason is position: pass box=, or annotate it again", [best]
    if finder.search.plain:
        in_grey = Finder(finder.features, finder.frame, replace(finder.search, grey=True))
        for box in (here, best):
            shape = in_grey.best(replace(probe, region=box)).confidence
            if shape >= probe.needed and not finder.search.grey:
                return f"in grey it scores {shape:.2f} at {box.bbox}: the reason is colour", [box]
        for scale in (1 / probe.feature.scaling, *_OTHER_SCALES):
            other = replace(probe.feature, mat=resized(probe.feature.mat, scale), rivals=[])
            fits = other.width <= probe.region.width and other.height <= probe.region.height
            if (
                scale != 1
                and fits
                and min(other.width, other.height) >= 8
                and not other.needle.flat
            ):
                for box in finder.accepted(Probe(other, probe.region, 0.85, careful=False)):
                    return (
                        f"at {scale:.0%} of its size it scores {box.confidence:.2f} at "
                        f"{box.bbox}; the reason is scale: annotate it again at this size"
                    ), [box]
    return f"{place}; it is not on this screen at any usual size", [best]
