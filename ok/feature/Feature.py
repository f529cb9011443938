"""`Feature`, where ok-script has it."""

from ok_worker.vision.features.feature_set import Feature

__all__ = ["Feature"]
