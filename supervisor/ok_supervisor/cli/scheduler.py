"""`ok scheduler`."""

import contextlib
import sys
from datetime import datetime
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from ok_protocol.errors import Code, Refusal
from ok_supervisor.api.client import Client
from ok_supervisor.cli.common import Config, Folder, Json, Timeout, print_json, project_in
from ok_supervisor.cli.operate import run_line
from ok_supervisor.cli.run import Params, parse_params
from ok_supervisor.cli.session import Session, open_session
from ok_supervisor.project import Project
from ok_supervisor.schedules import login
from ok_supervisor.schedules.store import ScheduleStore, local_now

Action = Literal["add", "list", "remove", "start", "pause", "install", "uninstall"]


def scheduler(
    action: Action,
    task: str | None = None,
    /,
    *,
    at: Annotated[
        str | None, Parameter(help="Every day at this local time, such as 07:00.")
    ] = None,
    cron: Annotated[str | None, Parameter(help="Such as '0 7 * * mon-fri'.")] = None,
    retries: Annotated[int, Parameter(help="How many more tries a failed run gets.")] = 0,
    timeout: Timeout = None,
    params: Params = None,
    json: Json = False,
    config: Config = None,
    project: Folder = None,
) -> None:
    """Run tasks at set times, and start or pause those and the triggers.

    `add TASK` with neither --at nor --cron queues one run. `remove` takes a schedule's id or task.
    `install` has the supervisor started at log-in.
    """
    chosen, when = project_in(project, config), at or cron
    if (action in ("add", "remove")) != bool(task):
        raise Refusal(Code.BAD_ARGUMENT, "`add` and `remove` take a task, and the others none.")
    if (at and (cron or ":" not in at)) or (retries and not when) or (when and action != "add"):
        raise Refusal(Code.BAD_ARGUMENT, "Use `add TASK` with either --at HH:MM or --cron EXPR.")
    store, values = ScheduleStore(chosen), parse_params(params)
    if task and when:
        with open_session(chosen) as session:  # so that a mistake shows now, and not at 07:00
            task = session.call("check_task", name=task, params=values)
            public_options = session.call("list_public_options")
        added = store.save(
            local_now(), when, task=task, retries=retries, timeout=timeout, params=values
        )
        schedules = store.describe(local_now(), public_options)
        _list(chosen, [schedule for schedule in schedules if schedule["id"] == added.id], json)
    elif task and action == "add":
        session = Session(Client.require(chosen))
        print(run_line(session.start_task(task, scheduled=True, params=values, timeout=timeout)))
    elif task:
        print(f"Removed the schedule {store.remove(task).id}.")
    elif action == "list":
        _list(chosen, store.describe(local_now(), _fetch_public_options(chosen, store)), json)
    elif action == "install":
        print(login.install(chosen))
    elif action == "uninstall":
        login.uninstall(chosen)
        print("The supervisor no longer starts at log-in. The schedules are kept.")
    else:
        Client.require(chosen).call("set_scheduler", running=action == "start")
        print(f"The scheduler is {'running' if action == 'start' else 'paused'}.")


def _fetch_public_options(project: Project, store: ScheduleStore) -> dict[str, list[str]]:
    """Only the project's code says which params are secret. If it cannot be asked, all are."""
    if any(schedule.params for schedule in store.schedules()):
        with contextlib.suppress(Refusal), open_session(project) as session:
            return dict(session.call("list_public_options"))
    return {}


def _list(project: Project, schedules: list[dict[str, Any]], as_json: bool) -> None:
    def local(moment: str | None) -> str:
        return (
            f"{datetime.fromisoformat(moment).astimezone():%a %Y-%m-%d %H:%M}"
            if moment
            else "never"
        )

    if as_json:
        print_json(schedules)
    elif not schedules:
        print("No schedules. Add one with `ok scheduler add TASK --at 07:00`.")
    for each in [] if as_json else schedules:
        given = "".join(f"  {name}={value}" for name, value in each["params"].items())
        print(f"{each['id']}  {each['task']}{given}\n  {each['when']}; next: {local(each['next'])}")
        if last := each["last"]:
            error = f"\n  {last['error'].splitlines()[0][:200]}" if last["error"] else ""
            run = f", run {last['run_id']}" if last["run_id"] else ""
            print(f"  last: {last['outcome']}, {local(last['handled'])}{run}{error}")
    live = Client.serving(project, patience=0)
    if schedules and not (live and live.call("status")["scheduler"] == "running"):
        fix = "`ok scheduler start`" if live else "`ok scheduler install`, or keep `ok gui` open"
        print(f"ok: Nothing fires, as the scheduler is not on. Run {fix}.", file=sys.stderr)
