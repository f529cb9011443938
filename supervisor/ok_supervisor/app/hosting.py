"""Running the core behind its servers, on a thread of its own, as a project's only supervisor."""

import asyncio
import contextlib
import logging
import sys
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from dataclasses import dataclass

import anyio
import anyio.from_thread

from ok_protocol import given_config
from ok_protocol.errors import Code, Refusal
from ok_protocol.logs import MaskedLog
from ok_supervisor.api.client import Client
from ok_supervisor.api.records import write_private
from ok_supervisor.app.options import ServeOptions
from ok_supervisor.background import Shutdown
from ok_supervisor.core.core import Core, open_core
from ok_supervisor.project import Project
from ok_supervisor.workers.process import HeadStart

# Windows' default loop can watch ZeroMQ's socket only through another thread.
_LOOP = {"loop_factory": asyncio.SelectorEventLoop}


@dataclass(frozen=True)
class Supervisor:
    core: Core
    client: Client
    mcp_url: str | None
    stop_wanted: Shutdown

    def report_boot(self) -> None:
        """A config that is broken can be fixed while we wait; one that is not there was mistyped."""
        if error := self.core.boot_error:
            if error.code is Code.NO_CONFIG:
                raise error
            print(f"ok: {error.message}\nThe next call after a fix will work.", file=sys.stderr)

    def wait(self) -> None:
        while not self.stop_wanted.wait(0.5):  # on Windows, Ctrl-C cannot end an endless wait
            pass


@contextlib.contextmanager
def host(
    project: Project, options: ServeOptions, start: HeadStart, mcp_token: str
) -> Iterator[Supervisor]:
    with (
        _only_one(project),
        _logging_to(project),
        anyio.from_thread.start_blocking_portal(backend_options=_LOOP) as portal,
    ):
        # Not cancelled from here, even by Ctrl-C as it starts: its tasks must live to tidy up.
        leaving = portal.call(anyio.Event)
        started: Future[Supervisor] = Future()
        shutdown = Shutdown()

        async def keep_serving() -> None:
            try:
                async with _serve(
                    project, options, start, mcp_token, leaving, shutdown
                ) as supervisor:
                    started.set_result(supervisor)
                    await leaving.wait()
            except Exception as error:  # noqa: BLE001 (it ends the supervisor, either way)
                if started.done():
                    shutdown.after_fault(error)
                else:
                    started.set_exception(_only_cause(error))

        hosting = portal.start_task_soon(keep_serving)
        try:
            yield started.result()
        finally:
            portal.call(leaving.set)
            hosting.result()
            if shutdown.fault:
                message = f"The supervisor failed with {shutdown.fault!r}, and has stopped."
                raise Refusal(Code.INTERNAL, f"{message} See logs/supervisor.log.")


@contextlib.asynccontextmanager
async def _serve(
    project: Project,
    options: ServeOptions,
    start: HeadStart,
    mcp_token: str,
    leaving: anyio.Event,
    shutdown: Shutdown,
) -> AsyncIterator[Supervisor]:
    async with contextlib.AsyncExitStack() as stack:
        if options.config:
            write_private(project.root / given_config.PATH, options.config)
            stack.callback((project.root / given_config.PATH).unlink, missing_ok=True)
        servers = await stack.enter_async_context(anyio.create_task_group())
        servers.start_soon(anyio.to_thread.run_sync, _import_servers, options.mcp)
        core = await stack.enter_async_context(open_core(project, start, leaving, shutdown))

        from ok_supervisor.app.servers import open_servers

        served = await stack.enter_async_context(
            open_servers(core, servers, options, mcp_token, shutdown)
        )
        if options.mode != "command":
            core.keep_a_spare()
        yield Supervisor(core, Client(project, served.record), served.mcp.url, shutdown)
        await core.wind_down()  # while those who wait for a run can still be told how it ended


def _import_servers(mcp: bool) -> None:
    """Do the slow imports while the first worker boots."""
    import ok_supervisor.app.servers  # noqa: F401
    from ok_supervisor.mcp.switch import import_server

    if mcp:
        with contextlib.suppress(ImportError):  # reported when MCP is turned on
            import_server()


@contextlib.contextmanager
def _only_one(project: Project) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        try:
            project.prepare()
            stack.enter_context(
                project.locked(0.2)
            )  # another may hold it just to see if it is held
        except TimeoutError:
            raise _taken(project) from None
        except OSError as error:
            raise Refusal(
                Code.STORAGE,
                f"Cannot write to {project.logs}: {error}. Run from a folder of your own.",
            ) from None
        yield


def _taken(project: Project) -> Refusal:
    other = Client.find(project, patience=0)
    if not other:
        return Refusal(
            Code.BUSY, "Another supervisor of this project is starting or stopping. Try again."
        )
    pid = other.record["pid"]
    return Refusal(
        Code.BUSY,
        {
            "mcp": f"This project already has a supervisor (pid {pid}). Use that one, which "
            "`ok status` shows, or end it with `ok stop`.",
            "gui": f"This project's console is open (pid {pid}), and two supervisors would fight "
            "over the target. Enable MCP in the console's settings, or close it with `ok stop`.",
            "command": f"Another command is running this project's tasks (pid {pid}). Wait for it, "
            "or end it with `ok stop`.",
        }[other.record["mode"]],
    )


@contextlib.contextmanager
def _logging_to(project: Project) -> Iterator[None]:
    handler = MaskedLog(project.logs / "supervisor.log", 5 << 20, backups=1)
    logging.raiseExceptions = False  # a full disk is reported by the call that meets it
    logging.getLogger("ok_supervisor").setLevel(logging.INFO)
    logging.getLogger().addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
        with contextlib.suppress(OSError):
            handler.close()


def _only_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error
