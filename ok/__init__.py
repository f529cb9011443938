"""The public names of ok-runtime. Each is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ok.core.icons import Icon as Icon
    from ok.feature.FeatureSet import FeatureSet as FeatureSet
    from ok.globals import og as og
    from ok.gui import WebCustomTab as WebCustomTab
    from ok.gui import WebTabConfig as WebTabConfig
    from ok.gui import task_tab_action as task_tab_action
    from ok.gui import task_tab_query as task_tab_query
    from ok.task.DiagnosisTask import DiagnosisTask as DiagnosisTask
    from ok.task.task import OCR as OCR
    from ok.task.task import FindFeature as FindFeature
    from ok.util.collection import safe_get as safe_get
    from ok.util.config import Config as Config
    from ok.util.file import get_path_relative_to_exe as get_path_relative_to_exe
    from ok.util.file import get_relative_path as get_relative_path
    from ok.util.process import is_admin as is_admin
    from ok_protocol.locator import Locator as Locator
    from ok_supervisor.cli.entry import OK as OK
    from ok_supervisor.cli.entry import run_task as run_task
    from ok_worker.box import Box as Box
    from ok_worker.box import average_width as average_width
    from ok_worker.box import box_intersect as box_intersect
    from ok_worker.box import compare_boxes as compare_boxes
    from ok_worker.box import crop_image as crop_image
    from ok_worker.box import find_box_by_name as find_box_by_name
    from ok_worker.box import find_boxes_by_name as find_boxes_by_name
    from ok_worker.box import find_boxes_within_boundary as find_boxes_within_boundary
    from ok_worker.box import find_highest_confidence_box as find_highest_confidence_box
    from ok_worker.box import get_bounding_box as get_bounding_box
    from ok_worker.box import relative_box as relative_box
    from ok_worker.box import sort_boxes as sort_boxes
    from ok_worker.context.application import BaseScene as BaseScene
    from ok_worker.context.global_options import ConfigOption as ConfigOption
    from ok_worker.context.global_options import create_basic_options as create_basic_options
    from ok_worker.context.interaction import BaseInteraction as BaseInteraction
    from ok_worker.context.interaction import BrowserInteraction as BrowserInteraction
    from ok_worker.context.interaction import (
        ForegroundPostMessageInteraction as ForegroundPostMessageInteraction,
    )
    from ok_worker.context.interaction import GenshinInteraction as GenshinInteraction
    from ok_worker.context.interaction import PostMessageInteraction as PostMessageInteraction
    from ok_worker.context.interaction import PyDirectInteraction as PyDirectInteraction
    from ok_worker.context.interaction import PynputInteraction as PynputInteraction
    from ok_worker.elements.element import Element as Element
    from ok_worker.errors import BackgroundError as BackgroundError
    from ok_worker.errors import CannotFindException as CannotFindException
    from ok_worker.errors import CaptureException as CaptureException
    from ok_worker.errors import ExpectationFailed as ExpectationFailed
    from ok_worker.errors import FinishedException as FinishedException
    from ok_worker.errors import InputError as InputError
    from ok_worker.errors import SecretError as SecretError
    from ok_worker.errors import TaskDisabledException as TaskDisabledException
    from ok_worker.errors import TemplateError as TemplateError
    from ok_worker.errors import WaitFailedException as WaitFailedException
    from ok_worker.locators.regions import above as above
    from ok_worker.locators.regions import below as below
    from ok_worker.locators.regions import in_row as in_row
    from ok_worker.locators.regions import left_of as left_of
    from ok_worker.locators.regions import right_of as right_of
    from ok_worker.task.base import BaseTask as BaseTask
    from ok_worker.task.base import TriggerTask as TriggerTask
    from ok_worker.task.handler import Handler as Handler
    from ok_worker.task.logger import Logger as Logger
    from ok_worker.vision.authoring.export import generate_templates as generate_templates
    from ok_worker.vision.colour import calculate_color_percentage as calculate_color_percentage
    from ok_worker.vision.colour import color_range_to_bound as color_range_to_bound
    from ok_worker.vision.colour import find_color_rectangles as find_color_rectangles
    from ok_worker.vision.colour import get_mask_in_color_range as get_mask_in_color_range
    from ok_worker.vision.colour import is_pure_black as is_pure_black
    from ok_worker.vision.colour import mask_white as mask_white
    from ok_worker.vision.features.feature_set import Feature as Feature

_NAMES = {
    "ok.core.icons": ["Icon"],
    "ok.feature.FeatureSet": ["FeatureSet"],
    "ok.globals": ["og"],
    "ok.gui": ["WebCustomTab", "WebTabConfig", "task_tab_action", "task_tab_query"],
    "ok.task.DiagnosisTask": ["DiagnosisTask"],
    "ok.task.task": ["FindFeature", "OCR"],
    "ok.util.collection": ["safe_get"],
    "ok.util.config": ["Config"],
    "ok.util.file": ["get_path_relative_to_exe", "get_relative_path"],
    "ok.util.process": ["is_admin"],
    "ok_worker.context.application": ["BaseScene"],
    "ok_worker.context.global_options": ["ConfigOption", "create_basic_options"],
    "ok_worker.task.handler": ["Handler"],
    "ok_supervisor.cli.entry": ["OK", "run_task"],
    "ok_worker.context.interaction": [
        "BaseInteraction",
        "BrowserInteraction",
        "ForegroundPostMessageInteraction",
        "GenshinInteraction",
        "PostMessageInteraction",
        "PyDirectInteraction",
        "PynputInteraction",
    ],
    "ok_worker.box": [
        "Box",
        "average_width",
        "box_intersect",
        "compare_boxes",
        "crop_image",
        "find_box_by_name",
        "find_boxes_by_name",
        "find_boxes_within_boundary",
        "find_highest_confidence_box",
        "get_bounding_box",
        "relative_box",
        "sort_boxes",
    ],
    "ok_worker.errors": [
        "CannotFindException",
        "CaptureException",
        "ExpectationFailed",
        "FinishedException",
        "BackgroundError",
        "InputError",
        "SecretError",
        "TaskDisabledException",
        "TemplateError",
        "WaitFailedException",
    ],
    "ok_worker.task.base": ["BaseTask", "TriggerTask"],
    "ok_worker.elements.element": ["Element"],
    "ok_worker.locators.regions": ["above", "below", "in_row", "left_of", "right_of"],
    "ok_protocol.locator": ["Locator"],
    "ok_worker.task.logger": ["Logger"],
    "ok_worker.vision.colour": [
        "calculate_color_percentage",
        "color_range_to_bound",
        "find_color_rectangles",
        "get_mask_in_color_range",
        "is_pure_black",
        "mask_white",
    ],
    "ok_worker.vision.authoring.export": ["generate_templates"],
    "ok_worker.vision.features.feature_set": ["Feature"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}

if not TYPE_CHECKING:  # so that a type checker still reports a name that does not exist
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'ok' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
