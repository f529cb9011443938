"""Answering the short jobs that have no run record."""

import itertools
from typing import Any, assert_never

from ok_protocol import queries as q
from ok_protocol.errors import Code, Refusal
from ok_protocol.masking import MASK, mask_line
from ok_protocol.messages import GLOBAL_PREFIX
from ok_protocol.settings import MAIN
from ok_protocol.text import shorten
from ok_worker.box import Box, from_bbox, whole
from ok_worker.context.answers import map_texts
from ok_worker.context.language import LanguageChoice, Translations
from ok_worker.context.redaction import apply_config_redaction
from ok_worker.context.task_context import TaskContext
from ok_worker.jobs.triggers import TriggerRunner
from ok_worker.loading.project import LoadedProject
from ok_worker.loading.results import plain
from ok_worker.locators.element_lookups import query_controls
from ok_worker.locators.geometry import is_in_region
from ok_worker.locators.lookups import TextLookup, TextQuery
from ok_worker.vision.frame import Frame

_MAX_LINES = 400
_MAX_ELEMENTS = 150
_MAX_TEXT_BYTES = 24_000  # with their boxes, well within the 25,000 tokens that some clients allow


def answer(question: q.Question, project: LoadedProject, triggers: TriggerRunner) -> Any:
    match question:
        case q.CheckSources():
            pass
        case q.RetryTasks():
            project.registry.retry_broken()
        case q.ListWindows():
            found = project.session.device().windows()[:50]
            return [{"title": w.title, "exe": w.exe, "hwnd_class": w.window_class} for w in found]
        case q.Look():
            project.context.aim_at_target(question.target)
            try:
                return _look(project, question)
            finally:
                project.context.aim_at_target(MAIN)
        case q.Glance():
            _glance(project, to_keep=question.to_keep)
            return [plain(step) for step in triggers.latest_steps]
        case q.Diagnose():
            from ok_worker.jobs.diagnosis import Diagnosis  # which few workers need

            return Diagnosis(project).run()
        case q.GenerateTemplates() | q.ListTemplates() | q.AddTemplate() | q.TemplateEdit():
            from ok_worker.jobs import templates

            return templates.answer(question, project.context)
        case q.SetOptions():
            _set_options(project, question.task_id, question.values)
        case q.SetLanguage():
            context = project.context
            (choice := LanguageChoice(context.root, context.settings)).choose(question.language)
            context.app.language = Translations(context.root, context.settings, choice.in_use)
        case _:
            assert_never(question)
    return None


def _look(project: LoadedProject, look: q.Look) -> dict[str, Any]:
    context, region = project.context, look.region
    project.session.prepare(patient=False)
    context.publish_redacted_frame(
        context.frames.take(patience=3 if project.settings.targets else 1)
    )
    box = from_bbox(region) if region and min(region[2:]) > 0 else None
    if region and not (box and box.intersection(whole(context.frames.current.pixels))):
        return {}  # the supervisor refuses that region, and gives the frame's size
    return (_text(context, box) if look.text else {}) | (
        _elements(context, box) if look.elements else {}
    )


def _elements(context: TaskContext, box: Box | None) -> dict[str, Any]:
    answer = query_controls(context)
    if "problem" in answer:
        return {"no_elements": f"Only pixels can be used: {answer['problem']}."}
    listed = [
        {key: value for key, value in each.items() if key not in ("ref", "level")}
        for each in answer["found"]
        if is_in_region(box, from_bbox(each["bbox"]))
    ]
    shown = map_texts(listed[:_MAX_ELEMENTS], lambda text: shorten(mask_line(text), 200))
    more = len(listed) - len(shown)
    return {"elements": shown} | ({"more_elements": f"{more}. Ask for a region."} if more else {})


def _text(context: TaskContext, box: Box | None) -> dict[str, Any]:
    frame = context.frames.current
    shown_pixels = apply_config_redaction(context.settings, frame.pixels, frame.client)
    if shown_pixels is not frame.pixels:
        frame = Frame(shown_pixels, frame.client, frame.layers)  # what is hidden is not read out
    lines = TextLookup(context, TextQuery(), lambda frame: box).find(frame)
    totals = itertools.accumulate(len((line.name or "").encode()) for line in lines[:_MAX_LINES])
    shown = [
        {"text": mask_line(line.name or ""), "bbox": line.bbox}
        for line, total in zip(lines, totals, strict=False)
        if total <= _MAX_TEXT_BYTES
    ]
    if more := len(lines) - len(shown):
        return {"text": shown, "note": f"{more} more lines. Ask for a region."}
    return {"text": shown}


def _glance(project: LoadedProject, *, to_keep: bool) -> None:
    with project.session.device().undisturbed():
        frame = project.context.frames.take(patience=0)
    if to_keep:
        project.context.publish_redacted_frame(frame)


def _set_options(project: LoadedProject, task_id: str, values: dict[str, Any]) -> None:
    if task_id.startswith(GLOBAL_PREFIX):
        options = project.context.global_config.get_config(task_id.removeprefix(GLOBAL_PREFIX))
    elif task := (entry := project.registry.get(task_id)).task:
        options = task.config
    else:
        raise Refusal(Code.BAD_ARGUMENT, f"{task_id} did not load: {entry.error}")
    edited = {k: v for k, v in values.items() if not (k in options.secret and v == MASK)}
    options.update(options.declared(edited))
