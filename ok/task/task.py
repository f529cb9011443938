"""`BaseTask`, where ok-script has it."""

from ok_worker.task.base import BaseTask, TriggerTask
from ok_worker.task.features import FeatureMethods as FindFeature
from ok_worker.task.text import TextMethods as OCR

__all__ = ["OCR", "BaseTask", "FindFeature", "TriggerTask"]
