"""Matching features with no task, as ok-script's tests do."""

from collections.abc import Callable, Iterator, MutableMapping
from pathlib import Path
from typing import Any

import cv2

from ok_protocol.settings import Settings, TemplateMatching
from ok_worker.box import Box, Image
from ok_worker.context.clock import PretendClock
from ok_worker.context.control import RunControl
from ok_worker.context.executor import Executor
from ok_worker.devices.device import Capture
from ok_worker.devices.images import ImageDevice, Still
from ok_worker.task.features import FeatureMethods, Features
from ok_worker.vision.features.feature_set import Feature
from ok_worker.vision.features.search import RegionTooSmall
from ok_worker.vision.images import bgr

__all__ = ["FeatureSet"]


class _FeatureDict(MutableMapping[str, Feature]):
    """The features by name, at the size of the last picture."""

    def __init__(self, owner: StandaloneFeatures) -> None:
        self._owner, self._features = owner, owner.finder.executor.features

    def __getitem__(self, name: str) -> Feature:
        if name not in self._features:
            raise KeyError(name)
        return self._features.looks(name, (self._owner.width, self._owner.height)).scaled[0]

    def __setitem__(self, name: str, feature: Feature) -> None:
        feature.name = name
        self._features.given[name] = feature

    def __delitem__(self, name: str) -> None:
        del self._features.given[name]

    def __iter__(self) -> Iterator[str]:
        return iter({**self._features.labels, **self._features.given})

    def __len__(self) -> int:
        return len(list(iter(self)))


class StandaloneFeatures:
    """`FeatureSet(False, "assets/coco_annotations.json", 0.002, 0.002).find_feature(frame, "save")`"""

    def __init__(
        self,
        debug: bool,
        coco_json: str,
        default_horizontal_variance: float,
        default_vertical_variance: float,
        default_threshold: float = 0.95,
        feature_processor: Callable[[str, Any], object] | None = None,
        hcenter_features: list[str] | None = None,
        vcenter_features: list[str] | None = None,
    ) -> None:
        matching = TemplateMatching(
            coco_feature_json=str(coco_json),
            default_horizontal_variance=default_horizontal_variance,
            default_vertical_variance=default_vertical_variance,
            default_threshold=default_threshold,
            feature_processor=feature_processor,
            hcenter_features=hcenter_features or [],
            vcenter_features=vcenter_features or [],
        )
        clock = PretendClock()
        self._device = ImageDevice(clock.now, clock.sleep)
        self.finder = FeatureMethods()
        self.finder.executor = Executor(
            Path.cwd(),
            Settings(template_matching=matching),
            clock,
            RunControl(),
            lambda: self._device,
        )
        self.width, self.height = 1920, 1080
        self.feature_dict = _FeatureDict(self)

    def find_feature(
        self, mat: Image, category_name: Features, *args: Any, **named: Any
    ) -> list[Box]:
        """Every match in a picture. The other arguments are those of a task's `find_feature`."""
        self.check_size(mat)
        try:
            return self.finder.find_feature(category_name, *args, **named)
        except RegionTooSmall as error:
            raise cv2.error(str(error)) from None

    find_one_feature = find_feature

    def get_feature_by_name(self, mat: Image, name: str) -> Feature | None:
        self.check_size(mat)
        return self.feature_dict.get(name)

    def get_box_by_name(self, mat: Image, category_name: str) -> Box | None:
        return feature.box if (feature := self.get_feature_by_name(mat, category_name)) else None

    def feature_exists(self, feature_name: str) -> bool:
        return self.finder.feature_exists(feature_name)

    def check_size(self, frame: Image) -> None:
        """Work on this picture from now on."""
        self.height, self.width = frame.shape[:2]
        self._device.show([Still(Capture(bgr(frame).copy(), (self.width, self.height)))])
        self.finder.executor.frames.expire()


FeatureSet = StandaloneFeatures
