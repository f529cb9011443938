"""The checks of `ok doctor` that need the project and its display."""

import sys
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from ok_protocol.settings import NO_EFFECT, parse_config
from ok_worker.errors import CaptureException, TemplateError
from ok_worker.jobs.census import lacking_uses
from ok_worker.loading.descriptions import describe_groups
from ok_worker.loading.failures import brief
from ok_worker.loading.project import LoadedProject
from ok_worker.locators.element_lookups import query_controls
from ok_worker.vision.authoring import export
from ok_worker.vision.features import coco

_FOR_WINDOWS = ("windows.capture_method", "windows.interaction", "windows.top_hwnd_class")


class Caution(str):
    """A finding that does not fail its check, and that someone should read."""


class Diagnosis:
    """Each check returns what it found, or raises an error that gives the fix."""

    def __init__(self, project: LoadedProject) -> None:
        self._project, self._context = project, project.context

    def run(self) -> list[dict[str, Any]]:
        results = []
        chains = [
            [self.config],
            [self.keys],
            [self.source],
            [self.tasks],
            [self.display, self.target, self.capture, self.input, self.elements],
            [self.ocr],
            [self.templates],
        ]
        for chain in chains:
            failed = None
            for check in chain:
                name = check.__name__
                try:
                    ok, detail = (None, f"needs the {failed}") if failed else (True, check())
                except Exception as error:  # noqa: BLE001 (whatever it is, it is the finding)
                    ours = type(error).__module__.startswith("ok_") or isinstance(
                        error, LookupError
                    )
                    ok, detail, failed = False, str(error) if ours else brief(error), name
                warning = {"warning": True} if isinstance(detail, Caution) else {}
                results.append({"check": name, "ok": ok, "detail": str(detail), **warning})
        return results

    def config(self) -> str:
        return self._project.reference or "none, so the defaults apply; `ok init` makes one"

    def keys(self) -> str:
        config = self._context.config
        unused = parse_config(config)[1]
        if sys.platform != "win32":
            unused += [
                key
                for key in _FOR_WINDOWS
                if key.partition(".")[2] in (config.get("windows") or {})
            ]
        engines = {f"ocr.{k}" for k, v in (config.get("ocr") or {}).items() if isinstance(v, dict)}
        harmless = [k for k in unused if NO_EFFECT.fullmatch(k) or k in (*engines, *_FOR_WINDOWS)]
        lines = [f"no effect here: {', '.join(harmless)}"] if harmless else []
        warnings = [
            f"{key} is not known. Whatever it did in ok-script does not happen here."
            for key in unused
            if key not in harmless
        ]
        warnings += [
            f"{path.relative_to(self._context.root)} has no .mo file beside it. Compile it with msgfmt."
            for path in self._context.root.glob("i18n/*/LC_MESSAGES/*.po")
            if not path.with_suffix(".mo").exists()
        ]
        detail = "\n".join(warnings + lines) or "all have an effect"
        return Caution(detail) if warnings else detail

    def source(self) -> str:
        if not (uses := lacking_uses(self._context)):
            return "it uses nothing that ok-runtime lacks"
        return Caution("\n".join(["ok-runtime lacks these:", *map(str, uses)]))

    def tasks(self) -> str:
        registry = self._project.registry
        registry.retry_broken()
        described = [*map(registry.describe, registry.entries), *describe_groups(self._context.app)]
        broken = [f"Fix {each.task_id}: {each.error}" for each in described if each.error]
        if broken := broken + [problem for problem in [self._context.app.problem] if problem]:
            raise LookupError("\n".join(broken))
        return f"{len(registry.entries)} registered"

    def display(self) -> str:
        private = "a private display, " * self._project.settings.windows.private_display
        return f"{private}{len(self._project.session.device().windows())} windows open"

    def target(self) -> str:
        self._project.session.prepare(patient=False)
        return str(self._context.device.attach() or "the whole screen")

    def capture(self) -> str:
        frame = self._context.frames.take()
        if not frame.pixels.any():
            raise CaptureException(
                "The picture is all black. Check that the target is drawing; "
                "on Windows, try another windows.capture_method."
            )
        size = f"{frame.client[0]}x{frame.client[1]}"
        passed_over = self._context.device.describe().get("passed over")
        return (
            Caution(f"{size}, but not by the first method: {passed_over}") if passed_over else size
        )

    def input(self) -> str:
        """Moves the pointer and puts it back; it presses nothing."""
        device, (width, height) = self._context.device, self._context.frames.current.client
        origin, centre = device.pointer(), (width // 2, height // 2)
        device.bring_forward()
        device.move(*centre)
        arrived = device.pointer()
        if origin:
            device.put_pointer_back(*origin)
        if arrived != centre:
            raise LookupError(
                f"The pointer went to {arrived}, not {centre}. Leave the mouse, and try again."
            )
        found = "the target takes the focus, and the pointer lands where it is sent"
        if device.describe().get("IME") == "open":
            return Caution(
                f"{found}\nIts input method is open. A run closes it while it sends keys, but some, "
                "such as Sogou's, ignore that. Switch the target to an English keyboard."
            )
        return found

    def elements(self) -> str:
        """Their absence is no fault: pixels still work."""
        answer = query_controls(self._context)
        if "problem" in answer:
            return f"none, so only pixels can be used: {answer['problem']}"
        return f"{len(answer['found'])} controls are showing"

    def ocr(self) -> str:
        picture = PIL.Image.new("RGB", (300, 100), "white")
        PIL.ImageDraw.Draw(picture).text(
            (30, 30), "Ready 42", "black", PIL.ImageFont.load_default(22)
        )
        try:
            lines = [line.reading.text for line in self._context.reader.read(np.array(picture))]
        except ValueError as error:
            raise LookupError(str(error)) from None
        except Exception as error:
            raise LookupError(f"{brief(error)}. Reinstall openvino and rapidocr.") from error
        if "".join(lines).replace(" ", "") != "Ready42":
            raise LookupError(f"'Ready 42' was read as {lines}. Reinstall openvino and rapidocr.")
        return "reads a sample"

    def templates(self) -> str:
        self._project.registry.refresh_features()
        features, source = self._context.features, self._context.root / export.SOURCE
        for name in features.labels:
            features.looks(name, (1920, 1080))
        if source.exists():
            planned = export.Export(coco.read_document(source), source, features.files[""])
            planned.require_sound()
            if planned.pending:
                raise TemplateError(
                    f"{source} has changed since its export. Run `ok generate_templates`."
                )
        return f"{len(features.labels)} features"
