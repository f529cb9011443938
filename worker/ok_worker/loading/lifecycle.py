"""A task's life, the same for registered tasks, task files, tests and replays.

`construct` and `initialise` make it; `post_init` follows once all its fellows exist. `perform` is
one attempt. Its owner calls `finish` in the end.
"""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any

from ok_protocol.states import Phase, RetryBlocker
from ok_protocol.text import shorten, suggest
from ok_worker.actions import pending
from ok_worker.context.executor import Executor
from ok_worker.context.options import TaskOptions
from ok_worker.errors import ContractError
from ok_worker.task.base import BaseTask
from ok_worker.task.handler import Handler
from ok_worker.task.hooks import RESET_HOOKS, call_action_hook, call_hook, call_run_hook


def construct[Task: BaseTask](cls: type[Task], context: Executor) -> Task:
    """Make a task whether its `__init__` takes the executor and the application, or nothing."""
    task = cls.__new__(cls)
    task.executor = context
    task.scene = context.scene
    BaseTask.__init__(task, context, context.app)  # in case its own __init__ does not call ours
    init: Callable[..., None] = task.__init__  # type: ignore[misc]
    # Its annotations may name what is imported only for a type checker.
    signature = inspect.signature(init, annotation_format=Format.FORWARDREF)
    kinds = [parameter.kind for parameter in signature.parameters.values()]
    takes_any = inspect.Parameter.VAR_POSITIONAL in kinds
    init(
        *(context, context.app)[
            : 2 if takes_any else kinds.count(inspect.Parameter.POSITIONAL_OR_KEYWORD)
        ]
    )
    if context.scene is not None:  # an __init__ may have cleared it
        task.scene = context.scene
    return task


def make_current(context: Executor, task: BaseTask | None) -> None:
    """Give a task its turn, or with None end the last one's."""
    before, context.current_task = context.current_task, task
    for each, running in ((before, False), (task, True)):
        if isinstance(each, BaseTask):
            vars(each)["_enabled"] = running


def finish(task: BaseTask) -> None:
    try:
        call_hook(task.on_destroy, "on_destroy")
    finally:
        stop_handler(task)


def stop_handler(task: BaseTask) -> None:
    if isinstance(handler := vars(task).get("handler"), Handler):
        handler.stop()


def initialise(task: BaseTask, give_options: Callable[[TaskOptions], object] | None = None) -> None:
    """Load its options, let the caller override some, and then call `after_init`."""
    task.load_config()
    if give_options:
        give_options(task.config)
    call_hook(task.after_init, "after_init")


def task_class(namespace: dict[str, Any]) -> type[BaseTask]:
    """A task file's `Task`, checked."""
    cls = namespace.get("Task")
    if cls is None:
        classes = [n for n, v in namespace.items() if isinstance(v, type) and v is not BaseTask]
        raise ContractError(
            "The file has no class named Task. Define `class Task(BaseTask)`, or run a registered "
            f"task by its task_id. {suggest('Task', classes) if classes else ''}"
        )
    if not (isinstance(cls, type) and issubclass(cls, BaseTask)):
        raise ContractError("Task must be a subclass of BaseTask: `from ok import BaseTask`.")
    missing = [name for name in RESET_HOOKS if not callable(getattr(cls, name, None))]
    missing += ["run"] if cls.run is BaseTask.run else []
    if missing:
        raise ContractError(
            f"Task has no {' and no '.join(f'{name}(self)' for name in missing)}. A task file defines "
            "reset_to_start, verify_start_state and run; the first two may just `pass`."
        )
    return cls


def perform(context: Executor, task: BaseTask, *, hooks: bool) -> Any:
    """Reset and verify, if `hooks` and the task has them, and then run. Returns the result."""

    def enter_phase(phase: Phase) -> None:
        context.control.enter(phase)
        context.check()

    reset, verify = (getattr(task, name, None) if hooks else None for name in RESET_HOOKS)
    if reset:
        enter_phase(Phase.RESETTING)
        call_action_hook(reset, "reset_to_start")
    if verify:
        enter_phase(Phase.VERIFYING_START)
        verdict = call_hook(verify, "verify_start_state")
        if verdict is not None and verdict is not True:
            raise ContractError(
                f"verify_start_state returned {shorten(repr(verdict), 80)}, so run was not called. "
                "It must return True or None; check that reset_to_start reaches the starting state.",
                verify,
            )
    enter_phase(Phase.RUNNING)
    result = call_run_hook(task.run)
    pending.submit_values(context)
    context.block_retry(RetryBlocker.RUN_COMPLETED)
    context.activity.raise_background_error()
    return result
