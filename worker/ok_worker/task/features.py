"""The part of the task API that finds named pictures."""

from collections.abc import Callable, Sequence

import cv2

from ok_protocol.locator import Locator
from ok_worker.box import Box, Image, find_highest_confidence_box
from ok_worker.locators.geometry import Region, client_size
from ok_worker.locators.lookups import FeatureLookup
from ok_worker.locators.resolver import build_where, expect_locator
from ok_worker.locators.waits import Action, WaitOptions, wait_for
from ok_worker.task.reports import save_matches
from ok_worker.task.timing import TimeMethods
from ok_worker.vision.features.feature_set import Feature
from ok_worker.vision.features.search import Search

Features = str | Sequence[str]
Filter = Callable[[Image], Image] | None


def feature_names(features: Features | None) -> tuple[str, ...]:
    names = [features] if isinstance(features, str) else features or []
    return tuple(getattr(name, "value", name) for name in names)  # members of a str enum, too


class FeatureMethods(TimeMethods):
    """Finding features by their templates, and waiting for them."""

    def expect_feature(
        self,
        feature: Features,
        time_out: float = 0,
        box: Region | None = None,
        threshold: float = 0,
    ) -> Box:
        """Wait for a feature to appear and stop moving, and return its box.

            self.click(self.expect_feature("save_button"))

        If it is in several places, input aimed at the result raises; choose one with `box`. After
        `time_out` seconds (default 10) it raises `ExpectationFailed`, which says why.
        """
        locator = Locator(feature=feature, threshold=threshold, box=box)
        return expect_locator(self.executor, locator, time_out)

    def find_feature(
        self,
        feature_name: Features | None = None,
        horizontal_variance: float = 0,
        vertical_variance: float = 0,
        threshold: float = 0,
        use_gray_scale: bool = False,
        x: float = -1,
        y: float = -1,
        to_x: float = -1,
        to_y: float = -1,
        width: float = -1,
        height: float = -1,
        box: Region | None = None,
        canny_lower: float = 0,
        canny_higher: float = 0,
        frame_processor: Filter = None,
        template: Image | None = None,
        match_method: int = cv2.TM_CCOEFF_NORMED,
        screenshot: bool = False,
        mask_function: Filter = None,
        frame: Image | None = None,
        limit: int = 0,
        target_height: int = 0,
    ) -> list[Box]:
        """Every match in the current frame, in reading order; the best `limit`, if that is set.

            stars = self.find_feature("star", box="top")

        It searches where the feature was annotated, give or take the variances (fractions of the
        target); or in `box`; or between the fractions `x`, `y` and `to_x`, `to_y`. By default a
        match must also look the same, so a dimmed button or an unticked box is none. Passing
        `threshold` (0 to 1) makes the correlation score the only test.

        `use_gray_scale` and the Canny limits compare brightness or edges. `frame_processor` changes
        the searched pixels, and `mask_function` gives the template's pixels that count. `template`
        and `frame` replace the feature's picture and the capture. `target_height` first shrinks
        both to a frame of that height. `screenshot` saves the frame with the matches outlined.
        """
        search = Search(
            feature_names(feature_name),
            horizontal_variance=horizontal_variance,
            vertical_variance=vertical_variance,
            threshold=threshold,
            grey=use_gray_scale,
            canny=(canny_lower, canny_higher),
            frame_processor=frame_processor,
            mask_function=mask_function,
            template=template,
            method=match_method,
            target_height=target_height,
            limit=limit,
        )
        fractions = None
        if max(x, y, to_x, to_y, width, height) >= 0:
            x, y, to_x, to_y = (
                max(x, 0),
                max(y, 0),
                1 if to_x < 0 else to_x,
                1 if to_y < 0 else to_y,
            )
            fractions = x, y, width if width > 0 else to_x - x, height if height > 0 else to_y - y
            box = box or ("full_screen" if fractions == (0, 0, 1, 1) else None)
        found = FeatureLookup(
            self.executor, search, build_where(self.executor, box, fractions), frame
        ).once()
        if screenshot:
            save_matches(self, "_".join(search.names) or "template", frame, found)
        return found

    def find_one(
        self,
        feature_name: Features | None = None,
        horizontal_variance: float = 0,
        vertical_variance: float = 0,
        threshold: float = 0,
        use_gray_scale: bool = False,
        box: Region | None = None,
        canny_lower: float = 0,
        canny_higher: float = 0,
        frame_processor: Filter = None,
        template: Image | None = None,
        mask_function: Filter = None,
        frame: Image | None = None,
        match_method: int = cv2.TM_CCOEFF_NORMED,
        screenshot: bool = False,
        limit: int = 1,
        target_height: int = 0,
    ) -> Box | None:
        """The best match in the current frame, or None. It does not wait. See `find_feature`.

        `if self.find_one("dialog_title"): self.send_key("esc")`
        """
        return find_highest_confidence_box(
            self.find_feature(
                feature_name,
                horizontal_variance,
                vertical_variance,
                threshold,
                use_gray_scale,
                box=box,
                canny_lower=canny_lower,
                canny_higher=canny_higher,
                frame_processor=frame_processor,
                template=template,
                match_method=match_method,
                screenshot=screenshot,
                mask_function=mask_function,
                frame=frame,
                limit=limit,
                target_height=target_height,
            )
        )

    def wait_feature(
        self,
        feature: Features,
        horizontal_variance: float = 0,
        vertical_variance: float = 0,
        threshold: float = 0,
        time_out: float = 0,
        pre_action: Action = None,
        post_action: Action = None,
        use_gray_scale: bool = False,
        box: Region | None = None,
        raise_if_not_found: bool = False,
        canny_lower: float = 0,
        canny_higher: float = 0,
        settle_time: float = -1,
        frame_processor: Filter = None,
        target_height: int = 0,
    ) -> Box | None:
        """Wait for a feature; None after `time_out` seconds. See `find_feature` and `wait_until`."""
        search = Search(
            feature_names(feature),
            horizontal_variance=horizontal_variance,
            vertical_variance=vertical_variance,
            threshold=threshold,
            grey=use_gray_scale,
            canny=(canny_lower, canny_higher),
            frame_processor=frame_processor,
            target_height=target_height,
            limit=1,
        )
        wait = WaitOptions(time_out, settle_time, pre_action, post_action, raise_if_not_found)
        found = wait_for(
            self.executor,
            FeatureLookup(self.executor, search, build_where(self.executor, box)),
            wait,
        )
        return found[0] if found else None

    def find_best_match_in_box(
        self,
        box: Region,
        to_find: Features,
        threshold: float,
        use_gray_scale: bool = False,
        canny_lower: float = 0,
        canny_higher: float = 0,
        frame_processor: Filter = None,
        mask_function: Filter = None,
    ) -> Box | None:
        """Whichever of the features scores best in the box, or None. Its `name` tells which."""
        options = threshold, use_gray_scale, box, canny_lower, canny_higher, frame_processor
        return (
            self.find_one(to_find, 0, 0, *options, mask_function=mask_function) if to_find else None
        )

    def find_first_match_in_box(
        self,
        box: Region,
        to_find: Features,
        threshold: float,
        use_gray_scale: bool = False,
        canny_lower: float = 0,
        canny_higher: float = 0,
        frame_processor: Filter = None,
        mask_function: Filter = None,
    ) -> Box | None:
        """The earliest of the features that is in the box, or None."""
        options = (
            threshold,
            use_gray_scale,
            canny_lower,
            canny_higher,
            frame_processor,
            mask_function,
        )
        found = (
            self.find_best_match_in_box(box, name, *options) for name in feature_names(to_find)
        )
        return next(filter(None, found), None)

    def find_feature_and_set(
        self,
        features: Features,
        horizontal_variance: float = 0,
        vertical_variance: float = 0,
        threshold: float = 0,
    ) -> bool:
        """Set an attribute, named like each feature, to its box or None. True if all are found."""
        found = {
            name: self.find_one(name, horizontal_variance, vertical_variance, threshold)
            for name in feature_names(features)
        }
        vars(self).update(found)
        return all(found.values())

    def feature_exists(self, feature_name: str) -> bool:
        """Whether the project has a feature of this name. It does not look at the screen."""
        return feature_names(feature_name)[0] in self.executor.features

    def get_feature_by_name(self, name: str) -> Feature | None:
        """A feature at the target's size, with `mat` (its pixels), `x` and `y`; or None."""
        if not self.feature_exists(name):
            return None
        return self.executor.features.looks(
            feature_names(name)[0], client_size(self.executor)
        ).scaled[0]
