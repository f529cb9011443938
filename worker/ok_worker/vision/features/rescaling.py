"""The scale that each window is drawn at, worked out once, and the features' looks at that scale."""

from collections.abc import Sequence

from cachetools import LRUCache

from ok_worker.box import Box, whole
from ok_worker.vision.features.feature_set import Feature, FeatureSet
from ok_worker.vision.features.zoom import ZOOMS, Locator, Read, look_at
from ok_worker.vision.frame import Frame, Size

_IN_PLACE = 0.9  # surroundings that score this where they were show that nothing is rescaled


class Rescaling:
    """Owns what is known of the scales. A scale is relative to the screenshot of an annotation."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._zooms: dict[tuple[object, ...], float] = {}
        self._locators: LRUCache[Feature, Locator] = LRUCache(256)

    def forget(self) -> None:
        """Someone may have zoomed the window since it was last looked at."""
        self._zooms.clear()

    def is_ruled_out(self, features: FeatureSet, frame: Frame, names: Sequence[str]) -> bool:
        originals = (each for name in names for each in features.exported(name))
        return all(self._zooms.get(_key(frame, annotated)) == 1 for _, annotated in originals)

    def note_found(self, features: FeatureSet, frame: Frame, name: str) -> None:
        """It was found as usual, so the usual guesses suit this window."""
        if len(originals := features.exported(name)) == 1:  # a variant may be for another scale
            self._zooms.setdefault(_key(frame, originals[0][1]), 1)

    def looks(
        self, features: FeatureSet, frame: Frame, name: str, box: Box | None
    ) -> list[Feature]:
        """The feature at its places in a rescaled window; none if the window is not one."""
        found = []
        for original, annotated in features.exported(name):
            known = self._zooms.get(key := _key(frame, annotated))
            around = original.surroundings
            if not known and around and around.score(frame.pixels, original.box) >= _IN_PLACE:
                known = self._zooms[key] = 1
            if known == 1 or original.needle.flat:
                continue
            if original not in self._locators:
                self._locators[original] = Locator(original, annotated, self._read)
            within = box or (whole(frame.pixels) if original.anywhere else None)
            zooms = [z for z in ZOOMS[1:] if abs(z / known - 1) < 0.13] if known else ZOOMS
            if sightings := self._locators[original].sightings(frame, zooms, within):
                if not within or sightings[0].zoom == 1:  # an icon may come in several sizes
                    self._zooms.setdefault(key, sightings[0].zoom)
                states = [
                    f for n in features.sharing_its_place(name) for f, _ in features.exported(n)
                ]
                found += [
                    look_at(original, states, each.place) for each in sightings if each.zoom != 1
                ]
        return found


def _key(frame: Frame, annotated: Size) -> tuple[object, ...]:
    return frame.layers[0].window if frame.layers else None, frame.client, annotated
