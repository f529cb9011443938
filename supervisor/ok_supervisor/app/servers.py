"""The servers in front of the core: the operator API with the console, and MCP."""

import contextlib
import logging
import secrets
import threading
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

import anyio
from anyio.abc import TaskGroup

from ok_protocol.errors import Refusal
from ok_supervisor.api.http import HttpServer, listen
from ok_supervisor.api.records import Record, describe_server, write_private
from ok_supervisor.app.options import ServeOptions
from ok_supervisor.console.access import Access
from ok_supervisor.console.app import build_app
from ok_supervisor.console.editors import ScheduleEditor, TemplateEditor
from ok_supervisor.console.history import RunHistory
from ok_supervisor.console.live import LiveView
from ok_supervisor.console.operations import Console
from ok_supervisor.core.core import Core
from ok_supervisor.mcp.switch import McpSwitch
from ok_supervisor.operations import preferences
from ok_supervisor.operations.calls import dispatcher
from ok_supervisor.operations.operator import Operator
from ok_supervisor.operations.tools import Tools

log = logging.getLogger(__name__)

_KEEP_EVERY = 0.5


@dataclass(frozen=True)
class Servers:
    record: Record
    mcp: McpSwitch


@contextlib.asynccontextmanager
async def open_servers(
    core: Core,
    servers: TaskGroup,
    options: ServeOptions,
    mcp_token: str,
    stop_wanted: threading.Event,
) -> AsyncIterator[Servers]:
    project = core.project
    mcp = McpSwitch(core, servers, mcp_token, options.port)
    access = Access(project)
    try:
        listener = listen(access.port)
    except Refusal:
        listener = listen(0)
    access.settle_on(listener.getsockname()[1])
    token = secrets.token_urlsafe(32)
    services = [Tools(core), Operator(core, mcp, stop_wanted.set), Console(core, mcp, access)]
    services += [RunHistory(core), LiveView(core), TemplateEditor(core), ScheduleEditor(core)]
    api = HttpServer(build_app(core, dispatcher(services, core.note_call), token, access), listener)
    with contextlib.ExitStack() as stack:
        await servers.start(api.host)
        stack.callback(api.close)
        stack.callback(access.keep_fresh)
        stack.callback(mcp.turn_off)
        wants_mcp = preferences.chosen(core, preferences.MCP)
        if options.mode != "gui" and options.mcp:
            if not (options.for_bridge and wants_mcp is False):
                await mcp.turn_on()
        elif options.mode == "gui":
            paused = preferences.chosen(core, preferences.PAUSED)
            core.set_scheduler(not paused, "A person left it paused." if paused else None)
            if options.mcp or (core.state.settings.mcp.enabled if wants_mcp is None else wants_mcp):
                with contextlib.suppress(Refusal):  # the console shows it beside the switch
                    await mcp.turn_on()
        if options.mode != "command":
            from ok_supervisor.app.schedule_keeper import ScheduleKeeper  # a command needs none

            stack.callback(core.tasks.start_soon(ScheduleKeeper(core).run).cancel)
        if options.idle_exit:
            core.tasks.start_soon(_stop_when_idle, core, options.idle_exit, stop_wanted)
        record = describe_server(f"http://127.0.0.1:{access.port}", token, project.root)
        record |= {"mode": options.mode, "config": core.state.config}
        record["project_identity"] = project.identity
        write_private(project.supervisor_record, record)
        stack.callback(core.tasks.start_soon(_keep_records, core, mcp, record).cancel)
        stack.callback(project.supervisor_record.unlink, missing_ok=True)
        yield Servers(record, mcp)


async def _keep_records(core: Core, mcp: McpSwitch, record: Record) -> None:
    """Commands and agents find us by our records, so those come back if `logs/` is deleted."""
    project, missing = core.project, False
    while True:
        await anyio.sleep(_KEEP_EVERY)
        if not project.in_place:
            core.halt("Stopped, as the project's folder was moved or deleted.")
            continue
        # Only at the second look, so as not to get in the way of whatever is deleting it.
        was_missing, missing = missing, not project.supervisor_record.exists()
        with contextlib.suppress(OSError, Refusal):
            if was_missing and missing:
                core.restore_folders()
                write_private(project.supervisor_record, record, project.root)
            if not missing:
                mcp.keep_records()


async def _stop_when_idle(core: Core, seconds: float, stop_wanted: threading.Event) -> None:
    core.note_call()
    while time.monotonic() - core.last_call < seconds:
        await anyio.sleep(seconds / 8)
        if core.open_runs or core.scheduler_on:
            core.note_call()
    log.info("Stopping after %g s with no client and no run", seconds)
    stop_wanted.set()
