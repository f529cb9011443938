"""MaaFramework's recognition on its own, with our two OCR models."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from maa.controller import CustomController
from maa.pipeline import JOCR, JRecognitionType, JTemplateMatch
from maa.resource import Resource
from maa.tasker import Tasker

from ok_worker.vision.ocr import networks


class Idle(CustomController):
    def connect(self):
        return True

    def request_uuid(self):
        return "bench"

    def screencap(self):
        return np.zeros((720, 1280, 3), np.uint8)


class Maa:
    def __init__(self):
        self._controller = Idle()
        self._controller.post_connection().wait()
        self._resource, self._tasker = Resource(), Tasker()
        self._resource.use_cpu()
        self._folder = tempfile.TemporaryDirectory()
        for kind in ("det", "rec"):
            shutil.copy(networks.bundled(kind), Path(self._folder.name, f"{kind}.onnx"))
        letters = networks.recogniser(None, None)._classes[1:-1]
        Path(self._folder.name, "keys.txt").write_text("\n".join(letters) + "\n", "utf-8")
        self._resource.post_ocr_model(self._folder.name).wait()
        self._tasker.bind(self._resource, self._controller)

    def ocr(self, image):
        return self._recognise(JRecognitionType.OCR, JOCR(), image).all_results

    def searcher(self, template, threshold):
        """A function from a frame to whether the template is in it."""
        self._resource.override_image("template.png", template)
        search = JTemplateMatch(["template.png"], threshold=[threshold])
        return lambda image: self._recognise(JRecognitionType.TemplateMatch, search, image).hit

    def _recognise(self, kind, options, image):
        return self._tasker.post_recognition(kind, options, image).wait().get().nodes[0].recognition
