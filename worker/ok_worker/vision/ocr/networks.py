"""The two networks: one finds lines of text, the other reads a line."""

import ctypes
import functools
import importlib.util
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ok_worker.box import Image

LINE_HEIGHT = 48
_STEP = 8  # pixels of a resized line for each output of the reader
# Each input shape costs a compilation, and 4 MB for its code, so there are few.
_WIDTHS = sorted({_STEP * round(4 * 1.12**n) for n in range(54)})
_BATCH_WIDTH = 290  # short lines are read several at a time, as each call has a fixed cost
_LONG = 1200  # a wider line leaves tens of MB of buffers behind
_OPTIONS = {"ENABLE_CPU_PINNING": False}
_CROWDED, _CROWDED_IF_UNSURE = 0.62, 0.5  # characters to a step
# The bundled model lists Greek, but has learnt only the letters that serve as symbols.
_GREEK_WORDS = set(map(chr, range(0x370, 0x400))) - set("αβγδλμπΔΣΩ")


@dataclass(frozen=True)
class Reading:
    """What the recogniser made of one line. The tuples have an item for each character."""

    text: str
    centres: tuple[float, ...]  # in pixels from the line's left edge
    scores: tuple[float, ...]

    @property
    def score(self) -> float:
        letters = [s for s, c in zip(self.scores, self.text, strict=True) if c != " "]
        return sum(letters) / max(len(letters), 1)


def bundled(kind: str) -> Path:
    package = importlib.util.find_spec("rapidocr")  # found and not imported, which is slow
    assert package and package.origin
    return Path(package.origin).with_name("models") / f"PP-OCRv6_{kind}_small.onnx"


def _load(path: Path) -> tuple[Any, Any]:
    # OpenVINO's package imports its model converter if it can, and that sends telemetry.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    try:
        import openvino
        from openvino.preprocess import PrePostProcessor
    except ImportError as error:
        on_windows = (
            "Install Microsoft's Visual C++ runtime, vc_redist.x64.exe. On an ARM PC, use Python "
            "for x64, as OpenVINO has no ARM64 build."
        )
        fix = on_windows if sys.platform == "win32" else "Reinstall openvino."
        raise ValueError(f"OCR cannot start, as OpenVINO did not load: {error}. {fix}") from None

    core = openvino.Core()
    steps = PrePostProcessor(core.read_model(path))
    steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    steps.input().model().set_layout(openvino.Layout("NCHW"))
    steps.input().preprocess().convert_element_type(openvino.Type.f32).mean(127.5).scale(127.5)
    return core, steps.build()


def _compile_model(core: Any, model: Any, **options: object) -> Any:
    try:
        return core.compile_model(model, "CPU", _OPTIONS | options)
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[-1]
        raise ValueError(
            f"OCR cannot start, as OpenVINO did not compile its model: {cause}. On x86, OpenVINO "
            "needs a CPU with AVX2. In a virtual machine, pass the host's CPU type through."
        ) from error


@functools.cache
def _detector() -> Any:
    core, model = _load(bundled("det"))
    import openvino
    import openvino.opset13 as ops

    # The last two layers each double the size, and take a fifth of the time. The same sums, as
    # channels of the small picture that are spread out at the end, take next to none.
    layers, plain = model.get_ordered_ops(), ([1, 1], [0, 0], [0, 0], [1, 1])
    first = next(op for op in layers if op.get_type_name() == "ConvolutionBackpropData")
    constants = [op for op in layers if op.get_type_name() == "Constant"]
    wide, wide_bias, narrow, narrow_bias = (op.data.copy() for op in constants[-4:])
    wide = wide.transpose(2, 3, 1, 0).reshape(-1, len(wide), 1, 1)
    narrow = np.kron(np.eye(4, dtype=np.float32), narrow.reshape(-1, 4).T)[..., None, None]
    hidden = ops.convolution(first.input_value(0), wide.copy(), *plain)
    hidden = ops.relu(ops.add(hidden, np.tile(wide_bias, (1, 4, 1, 1))))
    by_row = np.arange(16).reshape(2, 2, 2, 2).swapaxes(1, 2).ravel()
    logits = ops.add(ops.convolution(hidden, narrow[by_row], *plain), narrow_bias)
    levels = ops.multiply(ops.sigmoid(ops.clamp(logits, -9, 9)), np.float32(255))
    model = openvino.Model([ops.convert(levels, "u8")], model.get_parameters())
    return _compile_model(core, model).create_infer_request()


def text_map(image: Image) -> Image:
    """For each pixel, how likely it is to be in the core of a line of text, from 0 to 255.

    The picture's sides must be multiples of 32.
    """
    levels: Image = _detector().infer([image[None]], share_inputs=True)[0][0]
    return levels.reshape(4, 4, *levels.shape[1:]).transpose(2, 0, 3, 1).reshape(image.shape[:2])


class Recogniser:
    """A loaded PP-OCR recognition model, and the characters that it can read."""

    def __init__(self, model_path: Path | None, alphabet_path: Path | None) -> None:
        path = model_path or bundled("rec")
        try:
            core, model = _load(path)
        except RuntimeError as error:
            raise ValueError(
                f"The OCR model {path} {'did not load' if path.exists() else 'does not exist'}. "
                "Set ocr.recognition_model to a PP-OCR recognition model's ONNX file."
            ) from error
        import openvino
        import openvino.opset13 as ops

        self._classes = ["", *_alphabet(model, path, alphabet_path), " "]
        outputs = model.output(0).get_partial_shape()[-1]
        if outputs.is_static and outputs.get_length() != len(self._classes):
            raise ValueError(
                f"The OCR model {path} reads {outputs.get_length() - 2} characters, and its "
                f"alphabet has {len(self._classes) - 2}. Set ocr.recognition_alphabet to the "
                "list that came with that model."
            )
        self.alphabet = frozenset("".join(self._classes)) - (set() if model_path else _GREEK_WORDS)
        # Only each step's best character leaves the network, not 18,000 probabilities.
        best = ops.topk(model.get_results()[0].input_value(0), 1, 2, "max", "none")
        model = openvino.Model(best.outputs(), model.get_parameters())
        # Short lines cannot keep several cores busy, so two are read at once. Each stream compiles
        # its own code, and more requests than streams keep both fed.
        compiled = _compile_model(core, model, NUM_STREAMS=2)
        self._queue = openvino.AsyncInferQueue(compiled, 4)

    def read(self, crops: Sequence[Image]) -> list[Reading]:
        widths = [_input_width(crop, 1) for crop in crops]
        readings = self._read(crops, widths)
        # Small text in a loose box has too few steps for its letters, and some are dropped.
        crowded = [n for n, each in enumerate(readings) if _is_crowded(each, widths[n])]
        wider = [_input_width(crops[n], 1.4) for n in crowded]
        again = self._read([crops[n] for n in crowded], wider)
        for index, reading in zip(crowded, again, strict=True):
            readings[index] = reading
        return readings

    def _read(self, crops: Sequence[Image], widths: list[int]) -> list[Reading]:
        outputs: dict[int, tuple[Image, Image]] = {}

        # Not by a callback, whose thread can abort the process as Python exits.
        busy: dict[int, list[int]] = {}

        def collect(request: int) -> None:
            if batch := busy.pop(request, None):
                tensors = self._queue[request].output_tensors
                scores, letters = (tensor.data[:, :, 0].copy() for tensor in tensors)
                outputs.update(zip(batch, zip(scores, letters, strict=True), strict=False))

        for width in sorted(set(widths), reverse=True):
            alike = [index for index, each in enumerate(widths) if each == width]
            at_once = max(_BATCH_WIDTH // width, 1)
            for start in range(0, len(alike), at_once):
                batch = alike[start : start + at_once]
                lines = np.zeros((at_once, LINE_HEIGHT, width, 3), np.uint8)
                for line, n in zip(lines, batch, strict=False):
                    cv2.resize(crops[n], (width, LINE_HEIGHT), line, interpolation=cv2.INTER_CUBIC)
                collect(idle := self._queue.get_idle_request_id())
                busy[idle] = batch
                self._queue.start_async([lines])
        self._queue.wait_all()
        for request in list(busy):
            collect(request)
        if max(widths, default=0) > _LONG:
            self._queue[0].get_compiled_model().release_memory()
            if sys.platform == "linux":  # where the allocator would keep them, in pieces
                ctypes.CDLL(None).malloc_trim(0)
        return [
            self._decode(*outputs[n], _STEP * crop.shape[1] / widths[n])
            for n, crop in enumerate(crops)
        ]

    def _decode(self, scores: Image, letters: Image, pixels_per_step: float) -> Reading:
        steps = np.flatnonzero((letters != 0) & (np.diff(letters, prepend=0) != 0))
        found = [(c, step) for step in steps.tolist() for c in self._classes[letters[step]]]
        text = "".join(character for character, _ in found)
        kept = [step for _, step in found[len(text) - len(text.lstrip()) : len(text.rstrip())]]
        centres = tuple((step + 0.5) * pixels_per_step for step in kept)
        return Reading(text.strip(), centres, tuple(scores[kept].tolist()))


recogniser = functools.cache(Recogniser)


def _alphabet(model: Any, path: Path, listed: Path | None) -> list[str]:
    if listed:
        try:
            text = listed.read_text("utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise ValueError(
                f"Cannot read {listed}: {error}. Set ocr.recognition_alphabet to a UTF-8 file "
                "with one character on each line."
            ) from None
    elif model.has_rt_info(["framework", "character"]):
        text = model.get_rt_info(["framework", "character"]).astype(str)
    else:
        raise ValueError(
            f"The OCR model {path} does not list its characters. Set ocr.recognition_alphabet "
            "to the text file that came with it."
        )
    return text.rstrip("\n").split("\n")


def _is_crowded(reading: Reading, width: int) -> bool:
    limit = _CROWDED_IF_UNSURE if reading.score < 0.95 else _CROWDED
    return len(reading.text) * _STEP > max(limit * width, 32)


def _input_width(crop: Image, stretch: float) -> int:
    """Time goes with the width, so lines are fitted to one and not padded."""
    natural = crop.shape[1] * LINE_HEIGHT / crop.shape[0] * stretch
    return min(_WIDTHS, key=lambda width: abs(math.log(width / natural)))
