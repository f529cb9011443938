"""Answering the queries that list and edit a project's features."""

import contextlib
from functools import partial
from pathlib import Path
from typing import Any

from ok_protocol import queries as q
from ok_protocol.errors import Code, Refusal
from ok_protocol.files import EXPORT_PROGRESS
from ok_worker.context.task_context import TaskContext
from ok_worker.vision.authoring import export
from ok_worker.vision.authoring.templates import Templates
from ok_worker.vision.authoring.undo import History
from ok_worker.vision.features.coco import client_of
from ok_worker.vision.images import read_image


def answer(
    question: q.GenerateTemplates | q.ListTemplates | q.AddTemplate | q.TemplateEdit,
    context: TaskContext,
) -> Any:
    files = context.root / export.SOURCE, context.features.files[""]
    history = History(context.root / "logs/runtime/template-undo", *files)
    if isinstance(question, q.TemplateEdit):
        history.require(question.version)
    match question:
        case q.GenerateTemplates():
            return export.generate_templates(*files, partial(_show_progress, context))
        case q.ListTemplates():
            return {"version": history.version, "can_undo": history.can_undo} | Templates(
                *files
            ).describe()
        case q.UndoTemplates():
            history.undo()
            return Templates(*files).restore_crops()
    with history.editing():
        templates = Templates(*files)
        match question:
            case q.AddTemplate():
                return _add(templates, question)
            case q.CorrectTemplate():
                templates.correct(question.number, question.bbox, anywhere=question.anywhere)
            case q.RenameTemplate():
                templates.rename(question.feature, question.to)
            case q.DeleteTemplate():
                templates.delete(question.number)
    return None


def _show_progress(context: TaskContext, done: int, of: int) -> None:
    context.control.beat()
    with contextlib.suppress(OSError):
        (context.root / EXPORT_PROGRESS).write_bytes(b"Compared %d of %d screenshots." % (done, of))


def _add(templates: Templates, new: q.AddTemplate) -> dict[str, Any]:
    try:
        pixels = read_image(path := Path(new.image))
    except ValueError as error:
        raise Refusal(Code.BAD_ARGUMENT, str(error)) from None
    how = {"anywhere": new.anywhere, "variant": new.variant}
    return templates.add(new.feature, new.bbox, pixels, client_of(path), origin=path, **how)
