"""The short jobs that have no run record. The worker answers each with JSON values."""

from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, Field, JsonValue

from ok_protocol.settings import MAIN


class _Question(BaseModel, defer_build=True):
    on_screen: ClassVar[bool] = False  # whether the private display must be running for it


class CheckSources(_Question):
    """Nothing. Like every job, though, it is done only by a worker whose code is up to date."""

    name: Literal["check_sources"] = "check_sources"


class RetryTasks(_Question):
    """Try again to load the registered tasks that did not."""

    name: Literal["retry_tasks"] = "retry_tasks"


class ListWindows(_Question):
    name: Literal["list_windows"] = "list_windows"
    on_screen = True


class Look(_Question):
    """Post a fresh frame in the shared state, and read its text if asked."""

    name: Literal["look"] = "look"
    on_screen = True
    region: list[int] | None = None
    text: bool = False
    elements: bool = False
    target: str = MAIN


class Glance(_Question):
    """Post a frame for someone who is only watching: launch nothing, and raise no window.

    The answer is the triggers' latest steps, which no trace holds.
    """

    name: Literal["glance"] = "glance"
    on_screen = True
    to_keep: bool = False  # it will be saved, so it is searched for secrets


class Diagnose(_Question):
    name: Literal["diagnose"] = "diagnose"
    on_screen = True


class GenerateTemplates(_Question):
    name: Literal["generate_templates"] = "generate_templates"


class AddTemplate(_Question):
    name: Literal["add_template"] = "add_template"
    feature: str
    bbox: list[int]
    image: str
    anywhere: bool
    variant: bool


class ListTemplates(_Question):
    name: Literal["list_templates"] = "list_templates"


class TemplateEdit(_Question):
    version: str  # of the list that the edit was chosen from


class CorrectTemplate(TemplateEdit):
    name: Literal["correct_template"] = "correct_template"
    number: int
    bbox: list[int]
    anywhere: bool


class RenameTemplate(TemplateEdit):
    name: Literal["rename_template"] = "rename_template"
    feature: str
    to: str


class DeleteTemplate(TemplateEdit):
    name: Literal["delete_template"] = "delete_template"
    number: int


class UndoTemplates(TemplateEdit):
    name: Literal["undo_templates"] = "undo_templates"


class SetOptions(_Question):
    name: Literal["set_options"] = "set_options"
    task_id: str
    values: dict[str, JsonValue]


class SetLanguage(_Question):
    name: Literal["set_language"] = "set_language"
    language: str


Question = Annotated[
    CheckSources
    | RetryTasks
    | ListWindows
    | Look
    | Glance
    | Diagnose
    | GenerateTemplates
    | AddTemplate
    | ListTemplates
    | CorrectTemplate
    | UndoTemplates
    | RenameTemplate
    | DeleteTemplate
    | SetOptions
    | SetLanguage,
    Field(discriminator="name"),
]
